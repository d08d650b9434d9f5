"""Trace rows that are out of order, repeated, or from several cars at once."""

import math

import numpy as np

from analysis_helpers.loading.formats import trace
from analysis_helpers.sources.cache import Columns

MAX_CARS = 16


def disorder(rows: Columns) -> np.ndarray:
    """Positions of the rows that do not come after the row before them."""
    episode, step = rows["episode"], rows["step"]
    back = (episode[1:] < episode[:-1]) | ((episode[1:] == episode[:-1]) & (step[1:] <= step[:-1]))
    return np.flatnonzero(back) + 1


def put_in_order(rows: Columns) -> list[Columns]:
    """The rows of each car, sorted by episode and step, each step once."""
    if not len(disorder(rows)):
        return [rows]
    order = np.lexsort((rows["x"], rows["time"], rows["step"], rows["episode"]))
    copies = _repeats(rows, order, ("episode", "step", "time", "x"))
    order = order[~copies]
    if not _repeats(rows, order, ("episode", "step")).any():
        return [trace.take(rows, order)]
    by_time = trace.take(rows, order[np.lexsort((rows["time"][order], rows["episode"][order]))])
    again = disorder(by_time)
    # A spare reset begins an episode anew. The last attempt is the one that was driven.
    if (by_time["step"][again] <= 1).all():
        keep = np.ones(len(order), bool)
        for at in again:
            keep[np.searchsorted(by_time["episode"], by_time["episode"][at]) : at] = False
        return [trace.take(by_time, keep)]
    rows = trace.take(rows, np.sort(order))
    car = _follow_cars(rows)
    cars = [trace.take(rows, car == number) for number in range(car.max() + 1)]
    return [_first_of_each_step(one) for one in cars]


def _repeats(rows: Columns, order: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
    same = [rows[name][order[1:]] == rows[name][order[:-1]] for name in names]
    return np.r_[False, np.all(same, axis=0)]


def _first_of_each_step(rows: Columns) -> Columns:
    order = np.lexsort((rows["step"], rows["episode"]))
    return trace.take(rows, order[~_repeats(rows, order, ("episode", "step"))])


def _follow_cars(rows: Columns) -> np.ndarray:
    """Give each row, in the log's order, to the car whose last row it continues best."""
    lasts: list[tuple[int, int, float, float, float, bool]] = []
    cars = []
    columns = (rows[name].tolist() for name in ("episode", "step", "x", "y", "time", "done"))
    for row in zip(*columns, strict=True):
        episode, step, x, y, time, _ = row
        best, least = len(lasts), math.inf
        for number, (was_episode, was_step, was_x, was_y, was_time, done) in enumerate(lasts):
            if (episode, step) <= (was_episode, was_step) or time < was_time:
                continue
            if step == was_step + 1 and not done:
                cost = math.hypot(x - was_x, y - was_y) + time - was_time + episode - was_episode
            else:  # A new episode, or lost rows.
                opens = step <= 1 and episode == was_episode + 1 and done
                cost = (100 if opens else 1e4) + 1 / (1 + time - was_time)  # First in, first out.
            if cost < least and (least < math.inf or cost < 1e4 or episode or step > 1):
                best, least = number, cost
        best = min(best, MAX_CARS - 1)
        lasts[best : best + 1] = [row]
        cars.append(best)
    return np.array(cars)
