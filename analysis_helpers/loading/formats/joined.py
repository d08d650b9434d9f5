"""Take apart a trace CSV that was made by joining several, with or without their headers."""

from bisect import bisect_right
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from analysis_helpers.run.steps import FIRST_STEP
from analysis_helpers.sources.cache import Columns

MAX_CARS = 200  # Workers, or evaluations. It bounds the time that a garbled file takes.


class Part(NamedTuple):
    """One of the files that were joined."""

    car: int
    rows: np.ndarray  # Positions.


class _Episode(NamedTuple):
    number: int
    first_row: int
    stop_row: int
    start_time: float
    end_time: float


_Car = list[_Episode]


def take_apart(rows: Columns, headers: list[int]) -> list[Part]:
    """The original files. `headers` are the rows that follow a repeated header.

    Empty if it is one file, or if the rows of its episodes are mixed up.
    """
    first_rows = _first_rows(rows)
    if first_rows is None:
        return []
    if not np.isin(headers, first_rows).all():  # They head pages, not files.
        headers = []
    parts = []
    for number, car in enumerate(_cars(_episodes(rows, first_rows))):
        for _, in_file in groupby(car, lambda episode: bisect_right(headers, episode.first_row)):
            positions = [np.arange(episode.first_row, episode.stop_row) for episode in in_file]
            parts.append(Part(number, np.concatenate(positions)))
    return parts if len(parts) > 1 else []


def _first_rows(rows: Columns) -> np.ndarray | None:
    """Where each episode begins, or None if one is broken off and another goes on from midway."""
    episode, step = rows["episode"], rows["step"]
    renumbered = episode[1:] != episode[:-1]
    last = np.flatnonzero(renumbered | (step[1:] <= step[:-1]))
    ended = rows["done"][last] | (rows["progress"][last] >= 100)
    next_opens = renumbered[last] & (step[last + 1] <= FIRST_STEP)
    return np.r_[0, last + 1] if (ended | next_opens).all() else None


def _episodes(rows: Columns, first: np.ndarray) -> list[_Episode]:
    """By number, then in the file's order. One that the file holds twice comes once."""
    number, time = rows["episode"], rows["time"]
    last = np.r_[first[1:], len(number)] - 1
    _, once = np.unique([number[last], time[last], rows["x"][last]], axis=1, return_index=True)
    first, last = first[once], last[once]
    columns = number[first], first, last + 1, time[first], time[last]
    return sorted(map(_Episode, *(column.tolist() for column in columns)))


def _cars(episodes: list[_Episode]) -> list[_Car]:
    """Every car numbers its episodes from 0, so share out those of one number at a time."""
    cars: list[_Car] = []
    for _, group in groupby(episodes, lambda episode: episode.number):
        same_number = list(group)
        if max(len(same_number), len(cars)) > MAX_CARS:
            return []
        _share_out(same_number, cars)
    return cars


def _share_out(episodes: list[_Episode], cars: list[_Car]) -> None:
    """Give each episode to a car whose clock it continues, or else to a new car.

    Greedy matching. It prefers a car that skips the fewest episode numbers, then the one whose
    rows come just before in the file. Failing that the first episode goes to the first car, as
    workers come in the same order each time, whether joined by worker or by iteration.
    """
    trust_neighbours = _neighbours_are_one_car(cars, episodes)

    def preference(pair: tuple[_Episode, _Car]) -> tuple[int, bool]:
        episode, car = pair
        neighbours = trust_neighbours and car[-1].stop_row == episode.first_row
        return episode.number - car[-1].number, not neighbours

    possible = [(e, car) for e in episodes for car in cars if e.start_time >= car[-1].end_time]
    placed = set()
    for episode, car in sorted(possible, key=preference):
        if episode not in placed and car[-1].number < episode.number:
            car.append(episode)
            placed.add(episode)
    cars += [[episode] for episode in episodes if episode not in placed]


def _neighbours_are_one_car(cars: list[_Car], episodes: list[_Episode]) -> bool:
    """Whether an episode that comes right after another in the file is the same car's.

    A single such pair can mislead: joined by iteration, the last worker's file is followed by
    the first worker's next one.
    """
    pairs = {car[-1].stop_row for car in cars} & {episode.first_row for episode in episodes}
    joined_by_worker = all(a[-1].stop_row <= b[0].first_row for a, b in pairwise(cars))
    return len(pairs) > 1 or (joined_by_worker and len(episodes) < len(cars))
