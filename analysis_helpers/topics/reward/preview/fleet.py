"""Many cars that drive episodes at once, each alone on the track, by the simulator's rules."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.run.steps import CODE, FIRST_STEP, STEP_SECONDS
from analysis_helpers.topics.car.model import MAX_STEERING, Car, State, at_rest
from analysis_helpers.topics.reward.preview.raster import SIGHT, SPACING, Raster
from analysis_helpers.track.boxes import hits
from analysis_helpers.track.car import wheels
from analysis_helpers.track.geometry import NOSE

SPEEDS = 0.1, 4.0  # m/s. The simulator clamps commands to this range.
BACKWARD_STEPS = 15  # Of falling progress, after which the simulator ends an episode.
MOST_STEPS = 10_000  # The simulator's limit on an episode.
JITTER = 0.1  # The spread of a step's length, as a share. Real logs show 0.04 to 0.25.
BOX_ROOM = 1.2  # Metres either way from a box, within which no car's first episode starts.
LOOK_AHEAD = np.array([0.3, 0.6, 1.0, 1.5, 2.1, 2.9, SIGHT])  # Metres along the centre line.
# Waves per lap, by which a driver knows where it is, as a camera does from the scenery.
LANDMARKS = np.array([1, 2, 4])
# The last columns of a view, which no camera shows: speed, throttle, progress and pace. A driver
# that knew its speed would pump the throttle, to be paid for fast commands at a slow pace.
HIDDEN = 4


class Row(NamedTuple):
    """One step of each car, named as in `run.steps`. `status` holds codes."""

    step: np.ndarray
    time: np.ndarray
    x: np.ndarray
    y: np.ndarray
    heading: np.ndarray
    steering: np.ndarray
    throttle: np.ndarray
    progress: np.ndarray
    on_track: np.ndarray
    status: np.ndarray

    @property
    def done(self) -> np.ndarray:
        return self.status > CODE["prepare"]


class Fleet:
    """Cars that stand on the centre line, spread evenly round the lap.

    Later episodes start anywhere on the road, so that a learner finds out what the edges pay,
    and that there is a way past each box.
    """

    def __init__(
        self, raster: Raster, car: Car, boxes: pd.DataFrame, size: int, random: np.random.Generator
    ) -> None:
        self.raster, self.car, self.size, self.random = raster, car, size, random
        self.boxes = boxes.sort_values("distance")
        self.box_distances = self.boxes["distance"].to_numpy()
        self.box_points = self.boxes[["x", "y"]].to_numpy() @ [1, 1j]
        self.starts = np.arange(0, raster.length if raster.closed else SPACING, SPACING)
        self.state = at_rest(np.zeros(size, complex), np.zeros(size))
        self.distance, self.offset, self.covered, self.time = np.zeros((4, size))
        self.step, self.falling = np.zeros((2, size), int)
        clear = self._clear_starts()
        self._start(np.arange(size), clear[np.arange(size) * len(clear) // size], 0)

    def standing(self) -> Row:
        """The `prepare` row, before the first step."""
        still, on_track = np.zeros(self.size), np.full(self.size, True)
        return self._row(still, still, on_track, np.full(self.size, CODE["prepare"]))

    def drive(self, commands: np.ndarray) -> Row:
        """Take a step with a row of steering and speed for each car. Those that end start anew."""
        steering, throttle = commands.T
        seconds = STEP_SECONDS * np.exp(JITTER * self.random.normal(-JITTER / 2, size=self.size))
        self.state = self.car.advance(self.state, steering, throttle.clip(*SPEEDS), seconds)
        point = self.state.point
        distance, self.offset = self.raster.locate(point)
        gained = self.raster.ahead(distance, self.distance)
        self.distance, self.covered = distance, self.covered + gained
        self.step, self.time = self.step + 1, self.time + seconds
        self.falling = (self.falling + 1) * (gained < 0)

        on_road = self.raster.on_road(wheels(point, np.exp(1j * self.state.heading)))
        status = np.full(self.size, CODE["in_progress"])
        status[self.step >= MOST_STEPS] = CODE["time_up"]
        status[self.falling >= BACKWARD_STEPS] = CODE["reversed"]
        status[~on_road.any(axis=0)] = CODE["off_track"]
        if len(self.box_points):
            status[hits(self.boxes, point.real, point.imag, self.state.degrees)] = CODE["crashed"]
        status[self.progress >= 100] = CODE["lap_complete"]
        row = self._row(steering, throttle, on_road.sum(axis=0) == len(on_road), status)
        if len(ended := np.flatnonzero(row.done)):
            offset = self.random.uniform(-0.5, 0.5, len(ended)) * self.raster.track.width
            self._start(ended, self.random.choice(self.starts, len(ended)), offset)
        return row

    @property
    def progress(self) -> np.ndarray:
        return np.minimum((100 * self.covered / self.raster.length).round(9), 100)

    def view(self) -> np.ndarray:
        """A row per car of what its driver knows, each number of about unit size."""
        state, point = self.state, self.state.point
        to_car = np.exp(-1j * state.heading)
        ahead = self.raster.center(self.distance + LOOK_AHEAD[:, None])
        bearings = (ahead - point) * to_car * 2 / LOOK_AHEAD[:, None]
        direction = (ahead[0] - self.raster.center(self.distance)) * to_car / LOOK_AHEAD[0]
        phases = (2 * np.pi / self.raster.length * LANDMARKS[:, None] * self.distance).astype("f4")
        side = self.offset * 4 / self.raster.track.width
        # Not the steps themselves: they rise with progress, and a critic would confuse the two.
        pace = self.covered / (self.step * STEP_SECONDS)
        rows = [
            *bearings.imag, *(bearings.real - 1.5), 3 * direction.imag, side, np.abs(side) - 1,
            state.yaw_rate, state.wheels * 2 / MAX_STEERING, state.steering / MAX_STEERING,
            *np.sin(phases) / 2, *np.cos(phases) / 2, *self._box_view(point, to_car),
            state.speed - 1.5, state.throttle - 1.5, self.progress / 25 - 2, pace - 1.5,
        ]  # fmt: skip
        return np.array(rows, np.float32).T

    def _box_view(self, point: np.ndarray, to_car: np.ndarray) -> list[np.ndarray]:
        """The next box, from when it comes into sight until the car's tail has passed it."""
        if not len(self.box_points):
            return []
        gaps = (self.box_distances[:, None] - self.distance + BOX_ROOM / 2) % self.raster.length
        nearest = gaps.argmin(axis=0)
        nearness = 2 * np.maximum(1 - gaps.min(axis=0) / SIGHT, 0)
        seen = (self.box_points[nearest] - point) * to_car
        lane = self.boxes["lane"].to_numpy()[nearest]
        return [nearness, nearness * lane, nearness**2 * lane, nearness * np.tanh(2 * seen.imag)]

    def _clear_starts(self) -> np.ndarray:
        """The starts that are well away from every box."""
        gaps = self.raster.ahead(self.starts, self.box_distances[:, None])
        room = np.abs(gaps).min(axis=0, initial=BOX_ROOM)
        return self.starts[room == room.max()]

    def _start(self, cars: np.ndarray, distance: np.ndarray, offset: np.ndarray | float) -> None:
        origin = self.raster.center(distance)
        heading = np.angle(self.raster.center(distance + NOSE) - origin)
        point = origin + (NOSE + 1j * offset) * np.exp(1j * heading)
        columns = [np.copy(values) for values in self.state]  # The last row shares some of them.
        for column, fresh in zip(columns, at_rest(point, heading), strict=True):
            column[cars] = fresh
        self.state = State(*columns)
        self.distance[cars], self.offset[cars] = self.raster.locate(point)
        self.covered[cars] = self.raster.ahead(self.distance[cars], distance)
        self.step[cars], self.falling[cars] = FIRST_STEP, 0

    def _row(
        self, steering: np.ndarray, throttle: np.ndarray, on_track: np.ndarray, status: np.ndarray
    ) -> Row:
        point = self.state.point
        pose = point.real, point.imag, self.state.degrees
        return Row(
            self.step.copy(), self.time, *pose, steering, throttle, self.progress, on_track, status
        )
