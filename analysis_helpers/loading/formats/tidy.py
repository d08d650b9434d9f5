"""Trace rows that are out of order, repeated, or from several cars at once."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from analysis_helpers.loading.formats import trace
from analysis_helpers.run.steps import FIRST_STEP
from analysis_helpers.sources.cache import Columns

MAX_CARS = 16  # More workers than one machine runs. It bounds the time that a garbled log takes.


class _Row(NamedTuple):
    episode: int
    step: int
    x: float
    y: float
    time: float
    done: bool


class _Link(IntEnum):
    """The ways in which a row can follow a car's last row, the most convincing first."""

    NEXT_STEP = 0
    NEXT_EPISODE = 1
    AFTER_LOST_ROWS = 2


def disorder(rows: Columns) -> np.ndarray:
    """Positions of the rows that do not come after the row before them."""
    episode, step = rows["episode"], rows["step"]
    back = (episode[1:] < episode[:-1]) | ((episode[1:] == episode[:-1]) & (step[1:] <= step[:-1]))
    return np.flatnonzero(back) + 1


def put_in_order(rows: Columns) -> list[Columns]:
    """The rows of each car, sorted by episode and step, each step once."""
    if not len(disorder(rows)):
        return [rows]
    rows = trace.take(rows, np.sort(_first_of_each(rows, "episode", "step", "time", "x")))
    steps = _first_of_each(rows, "episode", "step")
    if len(steps) == len(rows["step"]):  # They were only shuffled, or copied.
        return [trace.take(rows, steps)]
    # Some steps were driven twice: by one car that began an episode anew, or by several cars.
    by_time = trace.take(rows, np.lexsort((rows["step"], rows["time"], rows["episode"])))
    restarts = disorder(by_time)
    if (by_time["step"][restarts] <= FIRST_STEP).all():
        return [_last_attempts(by_time, restarts)]
    car_of_row = _follow_cars(rows)
    cars = [trace.take(rows, car_of_row == car) for car in range(car_of_row.max() + 1)]
    return [trace.take(car, _first_of_each(car, "episode", "step")) for car in cars]


def _first_of_each(rows: Columns, *key: str) -> np.ndarray:
    """Positions of the first row with each value of the key, sorted by it."""
    order = np.lexsort([rows[name] for name in reversed(key)])
    same = [rows[name][order[1:]] == rows[name][order[:-1]] for name in key]
    return order[np.r_[True, ~np.all(same, axis=0)]]


def _last_attempts(rows: Columns, restarts: np.ndarray) -> Columns:
    """A spare reset begins an episode anew. The last attempt is the one that was driven."""
    keep = np.ones(len(rows["step"]), bool)
    for restart in restarts:
        episode_start = np.searchsorted(rows["episode"], rows["episode"][restart])
        keep[episode_start:restart] = False
    return trace.take(rows, keep)


def _follow_cars(rows: Columns) -> np.ndarray:
    """Greedy nearest-neighbour tracking: each row goes to the car that it continues best."""
    last_rows: dict[int, _Row] = {}
    cars = []
    for row in map(_Row, *(rows[name].tolist() for name in _Row._fields)):
        links = {car: link for car, last in last_rows.items() if (link := _link(last, row))}
        new_car = min(len(last_rows), MAX_CARS - 1)
        car = min(links, key=links.__getitem__, default=new_car)
        last_rows[car] = row
        cars.append(car)
    return np.array(cars)


def _link(last: _Row, row: _Row) -> tuple[_Link, float] | None:
    """How `row` follows a car's last row, and a cost to break ties. None if it cannot."""
    waited = row.time - last.time
    if waited < 0 or (row.episode, row.step) <= (last.episode, last.step):
        return None
    if row.step == last.step + 1 and not last.done:
        # Metres, seconds and episodes add up, as each is near 0 for the right car.
        moved = math.hypot(row.x - last.x, row.y - last.y)
        return _Link.NEXT_STEP, moved + waited + row.episode - last.episode
    # A reset moves the car, so position tells nothing: the car that has waited longest is next.
    opens_episode = row.step <= FIRST_STEP
    if opens_episode and last.done and row.episode == last.episode + 1:
        return _Link.NEXT_EPISODE, -waited
    if opens_episode and row.episode == 0:
        return None  # Another car's first row.
    return _Link.AFTER_LOST_ROWS, -waited
