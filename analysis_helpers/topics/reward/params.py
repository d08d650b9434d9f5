"""The `params` that the simulator passed to the reward function, rebuilt from trace and track."""

from collections.abc import Iterable, Iterator
from itertools import compress, repeat
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.wording import listed, numbered
from analysis_helpers.run.obstacles import Layout, layouts
from analysis_helpers.run.run import Run, driving
from analysis_helpers.run.selection import one_episode
from analysis_helpers.topics.reward.objects import box_params, no_objects
from analysis_helpers.track.geometry import Track
from analysis_helpers.track.polyline import Polyline

FROM_TRACK = (
    "distance_from_center", "projection_distance", "track_width", "is_left_of_center",
    "closest_waypoints", "waypoints", "track_length", "is_reversed",
)  # fmt: skip
USUAL_ERA = 2021  # Assumed where the logs do not tell. Its params held until 2026.
# The most by which two decimals are off: of the value itself, or in 2019 of steering in radians.
ROUNDING, RADIAN_ROUNDING = 0.00501, 0.8
ORDER_STEPS = 1000  # Plenty to tell which way the waypoints were numbered.


class UnknownUsed(BaseException):
    """Not an Exception, so that a reward function's own `except Exception` cannot hide it."""


class Unknown:
    """Stands for a value that the logs cannot supply. Any use of it stops the replay."""

    def __init__(self, key: str, reason: str) -> None:
        self.key, self.reason = key, reason

    def __repr__(self) -> str:
        return "<unknown>"

    def copy(self) -> "Unknown":
        return self

    def _used(self, *_: Any, **__: Any) -> NoReturn:
        raise UnknownUsed(f"params[{self.key!r}], which cannot be rebuilt: {self.reason}")

    __bool__ = __len__ = __iter__ = __getitem__ = __contains__ = __array__ = _used
    __float__ = __index__ = __abs__ = __neg__ = __round__ = __lt__ = __le__ = __gt__ = _used
    __ge__ = __eq__ = __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _used
    __truediv__ = __rtruediv__ = __pow__ = __rpow__ = __mod__ = __floordiv__ = _used
    __rfloordiv__ = __rmod__ = __setitem__ = _used
    __hash__ = object.__hash__

    def __getattr__(self, name: str) -> NoReturn:
        if not hasattr([], name):  # Libraries probe for attributes, which is no use of the value.
            raise AttributeError(name)
        self._used()


def called(run: Run) -> np.ndarray:
    """Mask of the rows on which the simulator called the reward function."""
    if run.settings.era == 2019:  # Called at the reset, and skipped off the track.
        return (run.steps["status"] != "off_track").to_numpy()
    return driving(run.steps)


def reward_params(run: Run, episode: int, step: int) -> dict[str, Any]:
    """The `params` that the reward function got at this step, numbered as in `run.steps`.

    A value that logs cannot supply shows as <unknown>.
    """
    chosen = one_episode(run, episode)
    rows = chosen["first_row"] + np.arange(chosen["steps"])
    rows = rows[called(run)[rows]]
    numbers = run.steps["step"].to_numpy()[rows]
    if step not in numbers.tolist():
        calls = numbered("step", numbers[0], numbers[-1]) if len(rows) else "no step"
        raise PitwallError(
            f"The reward function was not called on step {step!r} of episode {episode}. It was "
            f"called on {calls}, except while the car was held."
        )
    return next(Params(run).each(rows[numbers == step]))


class Params:
    """Hands out a new dict per step, with new lists, as the simulator does."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.era = run.settings.era or USUAL_ERA
        self.first_rows = run.episodes["first_row"].to_numpy()
        self.tracks = [_TrackParams(run, number) for number in range(len(run.placement.tracks))]
        self.layouts, self.layout_of = layouts(run), np.zeros(len(run.episodes), int)
        for number, layout in enumerate(self.layouts):
            self.layout_of[layout.episodes] = number

    def each(self, rows: np.ndarray, **changes: Any) -> Iterator[dict[str, Any]]:
        """The params of these rows of `run.steps`, which may repeat.

        `changes` replaces logged params, each with one value or one for every row. What follows
        from `x` and `y` is measured anew.
        """
        # The hot loop of a replay. Copying a full dict and assigning beats building one.
        columns = self._columns(rows, changes)
        objects = self._objects(rows, columns["projection_distance"])
        template = dict.fromkeys(columns) | next(no_objects())
        clock = iter(columns.pop("sim_time")) if "sim_time" in columns else None
        params = template.copy()
        for (
            params["x"], params["y"], params["heading"], params["progress"], params["steps"],
            params["speed"], params["steering_angle"], params["all_wheels_on_track"],
            params["is_offtrack"], params["is_crashed"], params["distance_from_center"],
            params["projection_distance"], params["track_width"], params["is_left_of_center"],
            pair, waypoints, params["track_length"], params["is_reversed"],
        ) in zip(*columns.values(), strict=True):  # fmt: skip
            params["closest_waypoints"], params["waypoints"] = pair.copy(), waypoints.copy()
            params.update(next(objects))
            if clock:
                params["sim_time"] = next(clock)
            yield params
            params = template.copy()

    def _objects(self, rows: np.ndarray, distance: list[Any]) -> Iterator[dict[str, Any]]:
        """The boxes move between episodes if the direction alternates."""
        which = self.layout_of[np.searchsorted(self.first_rows, rows, "right") - 1]
        sources = np.empty(len(self.layouts), object)
        for number in np.unique(which):
            along = compress(distance, which == number)
            sources[number] = self._objects_in(self.layouts[number], along)
        return map(next, sources[which].tolist())

    def _objects_in(self, layout: Layout, distance: Iterable[float]) -> Iterator[dict[str, Any]]:
        if layout.unplaced:
            reason = f"logs do not say where the {listed(layout.unplaced)} were"
            return repeat({key: Unknown(key, reason) for key in next(no_objects())})
        if layout.boxes.empty:
            return no_objects()
        track = self.run.placement.tracks[self.run.placement.track_of[layout.episodes[0]]]
        in_camera = Unknown("object_in_camera", "logs do not say what the camera saw")
        return box_params(track, layout.boxes, np.fromiter(distance, float), in_camera)

    def _columns(self, rows: np.ndarray, changes: dict[str, Any]) -> dict[str, list[Any]]:
        """Plain Python values by key, in the order in which `each` unpacks them."""
        steps = self.run.steps.take(rows)
        columns = {name: steps[name].to_numpy(float) for name in ("x", "y", "heading", "progress")}
        steering = self._commanded(steps, "steering", "steering")
        columns |= {
            "steps": steps["step"].to_numpy(int if self.era < 2020 else float),
            "speed": self._commanded(steps, "throttle", "speed"),
            # In 2019 the angle went to radians and back, so 30 arrived as 29.999999999999996.
            "steering_angle": steering * np.pi / 180 * 180 / np.pi if self.era < 2020 else steering,
            "all_wheels_on_track": steps["on_track"].to_numpy(bool),
            "is_offtrack": (steps["status"] == "off_track").to_numpy(),
            "is_crashed": (steps["status"] == "crashed").to_numpy(),
            "sim_time": steps["time"].to_numpy(float),
        }
        for key, values in changes.items():
            columns[key] = np.broadcast_to(values, len(rows)).astype(columns[key].dtype)
        clock = columns.pop("sim_time")
        columns |= self._from_track(rows, columns["x"], columns["y"])
        if self.era >= 2026:
            columns["sim_time"] = clock
        return {key: values.tolist() for key, values in columns.items()}

    def _commanded(self, steps: pd.DataFrame, column: str, field: str) -> np.ndarray:
        """A log keeps two decimals of a command. A list of actions has the rest."""
        logged = steps[column].to_numpy(float)
        actions = self.run.settings.space.actions
        listed = pd.Series([getattr(action, field) for action in actions], dtype=float)
        exact = listed.reindex(steps["action"].to_numpy(int, na_value=-1)).to_numpy()
        tolerance = RADIAN_ROUNDING if self.era < 2020 and field == "steering" else ROUNDING
        was_rounded = (logged == logged.round(2)) & (abs(logged - exact) < tolerance)
        return np.where(was_rounded, exact, logged)

    def _from_track(self, rows: np.ndarray, x: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        which = self.run.placement.track_of[np.searchsorted(self.first_rows, rows, "right") - 1]
        if which.min() == which.max() >= 0:
            return self.tracks[which[0]].measure(x, y)
        reason = "no track fits this episode. Pass track= with the track's .npy file"
        columns = {key: _filled(len(rows), Unknown(key, reason)) for key in FROM_TRACK}
        for number in np.unique(which[which >= 0]):
            on_it = which == number
            for key, values in self.tracks[number].measure(x[on_it], y[on_it]).items():
                columns[key][on_it] = values
        return columns


class _TrackParams:
    """The params that come from one of a run's tracks, as the simulator presented it."""

    def __init__(self, run: Run, number: int) -> None:
        self.track = track = run.placement.tracks[number]
        self.inner, self.outer = Polyline(track.inner), Polyline(track.outer)
        order = np.arange(len(track.center))
        if track.is_reversed and _kept_file_order(run, number, track):
            order = order[::-1]
        self.waypoints: Any = [*map(tuple, track.center[order].tolist())]
        if track.partial:
            self.waypoints = Unknown("waypoints", "part of this rebuilt track was never driven")
        self.pairs = np.empty(len(order) - 1, object)
        for segment in range(len(self.pairs)):
            self.pairs[segment] = order[segment : segment + 2].tolist()

    def measure(self, x: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        center = self.track.project(x, y)
        inner, outer = (border.project(center.x, center.y) for border in (self.inner, self.outer))
        to_inner, to_outer = ((x - side.x) ** 2 + (y - side.y) ** 2 for side in (inner, outer))
        return {
            "distance_from_center": np.abs(center.offset),
            "projection_distance": center.distance,
            "track_width": np.sqrt((inner.x - outer.x) ** 2 + (inner.y - outer.y) ** 2),
            "is_left_of_center": (to_inner < to_outer) ^ self.track.clockwise,
            "closest_waypoints": self.pairs[center.segment],
            "waypoints": _filled(len(x), self.waypoints),
            "track_length": _filled(len(x), self.track.length),
            "is_reversed": _filled(len(x), self.track.is_reversed),
        }


def _kept_file_order(run: Run, number: int, track: Track) -> bool:
    """Until some time in 2020, waypoints were numbered as in the file even when driven reversed."""
    on_it = np.repeat(run.placement.track_of == number, run.episodes["steps"])
    steps = run.steps.take(np.flatnonzero(on_it)[:ORDER_STEPS])
    nearest = track.project(steps["x"].to_numpy(), steps["y"].to_numpy()).waypoint
    logged = steps["waypoint"].to_numpy()
    in_file_order = len(track.center) - 1 - nearest
    return bool((logged == in_file_order).sum() > (logged == nearest).sum())


def _filled(size: int, value: Any) -> np.ndarray:
    """An array of `size` times the same object, even if that is a list."""
    cell = np.empty(1, object)
    cell[0] = value
    return cell.repeat(size)
