"""Take apart a trace CSV that was made by joining several, with or without their headers."""

from bisect import bisect_right
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from analysis_helpers.sources.cache import Columns

MAX_CARS = 200


class _Episode(NamedTuple):
    number: int
    first: int
    stop: int
    start: float
    end: float


def take_apart(rows: Columns, headers: list[int]) -> list[tuple[int, np.ndarray]]:
    """Each original file's car and rows. `headers` are the rows that follow a repeated header.

    Empty if it is one file, or if its episodes are not each in one piece.
    """
    episode, step, time = rows["episode"], rows["step"], rows["time"]
    other = episode[1:] != episode[:-1]
    cuts = np.flatnonzero(other | (step[1:] <= step[:-1]))
    ended = rows["done"][cuts] | (rows["progress"][cuts] >= 100)
    if not (ended | (other[cuts] & (step[cuts + 1] <= 1))).all():
        return []
    first, last = np.r_[0, cuts + 1], np.r_[cuts, len(step) - 1]
    if not np.isin(headers, first).all():  # They head pages, not files.
        headers = []
    _, once = np.unique([episode[last], time[last], rows["x"][last]], axis=1, return_index=True)
    first, last = first[once], last[once]
    columns = episode[first], first, last + 1, time[first], time[last]
    cars = _cars(sorted(map(_Episode, *(column.tolist() for column in columns))))
    parts = [
        (number, np.concatenate([np.arange(one.first, one.stop) for one in own]))
        for number, car in enumerate(cars)
        for _, own in groupby(car, lambda one: bisect_right(headers, one.first))
    ]
    return parts if len(parts) > 1 else []


def _cars(episodes: list[_Episode]) -> list[list[_Episode]]:
    """Workers come in the same order each time, whether joined by worker or by iteration."""
    cars: list[list[_Episode]] = []
    for _, group in groupby(episodes, lambda one: one.number):
        rivals = list(group)
        if max(len(rivals), len(cars)) > MAX_CARS:
            return []
        tell = _neighbours_tell(cars, rivals)
        links = sorted(
            (one.number - car[-1].number, tell and car[-1].stop != one.first, at, place)
            for at, one in enumerate(rivals)
            for place, car in enumerate(cars)
            if one.start >= car[-1].end
        )
        homes: dict[int, int] = {}
        for *_, at, place in links:
            if at not in homes and cars[place][-1].number < rivals[at].number:
                homes[at] = place
                cars[place].append(rivals[at])
        cars += [[one] for at, one in enumerate(rivals) if at not in homes]
    return cars


def _neighbours_tell(cars: list[list[_Episode]], rivals: list[_Episode]) -> bool:
    """Whether an episode that comes right after another in the file is the same car's.

    Joined by iteration, the last worker's file is followed by the first worker's next one.
    """
    neighbours = {car[-1].stop for car in cars} & {one.first for one in rivals}
    by_worker = all(a[-1].stop <= b[0].first for a, b in pairwise(cars))
    return len(neighbours) > 1 or (by_worker and len(rivals) < len(cars))
