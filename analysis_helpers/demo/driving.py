"""Drive many stints at once. A stint runs from a standstill until the car leaves the track or
has covered its distance.

Speed, line and the risk of an exit are drawn along the lap and then sampled at 15 Hz. There is
no physics and no learning, so the truth behind every number is known.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.demo.circuit import WIDTH, layout_track
from analysis_helpers.demo.scenario import ANGLES, SPEEDS, Scenario
from analysis_helpers.run.steps import STEP_SECONDS
from analysis_helpers.track.corners import find_sections, section_at
from analysis_helpers.track.geometry import NOSE
from analysis_helpers.track.polyline import Polyline

CELLS = 200  # Per lap.
STATUSES = ["prepare", "in_progress", "lap_complete", "off_track", "pause"]
ACCELERATION = 2.2
WHEELBASE = 0.24
OFF_TRACK = WIDTH / 2 + 0.1  # All four wheels are off.
SWERVE = 6  # Cells from losing the line to leaving the track.


class Course(NamedTuple):
    """The lap, cell by cell."""

    center: np.ndarray  # Complex.
    left: np.ndarray
    curvature: np.ndarray
    speed: np.ndarray
    section: np.ndarray
    borders: tuple[Polyline, Polyline]


def _blur(values: np.ndarray, cells: float) -> np.ndarray:
    gap = np.minimum(np.arange(CELLS), CELLS - np.arange(CELLS))
    kernel = np.exp(-0.5 * (gap / cells) ** 2)
    return np.fft.irfft(np.fft.rfft(values) * np.fft.rfft(kernel / kernel.sum()), CELLS)


@cache
def course(layout: str = "circuit") -> Course:
    track = layout_track(layout)
    along = np.arange(CELLS) * track.length / CELLS
    center = track.point_at(along) @ [1, 1j]
    ahead = np.roll(center, -1) - np.roll(center, 1)
    curvature = np.angle(np.roll(ahead, -1) / np.roll(ahead, 1)) * CELLS / track.length / 2
    speed = _blur(np.sqrt(2.0 / np.maximum(np.abs(_blur(curvature, 3)), 0.33)), 4)
    table = find_sections(track, None)
    section = table["section"].to_numpy(str)[section_at(table, along)]
    borders = Polyline(track.inner), Polyline(track.outer)
    return Course(center, 1j * ahead / np.abs(ahead), curvature, speed, section, borders)


def risk(scenario: Scenario) -> np.ndarray:
    """Each cell's share of the exits. Corners are equally risky unless one is planted."""
    section = course(scenario.layout_of(0)).section
    weight = np.full(CELLS, 0.5 / CELLS)
    for name in {name for name in section if name.startswith("T")}:
        cells = np.flatnonzero(section == name)
        late = cells[len(cells) // 3 : -1]
        weight[late] += (4 if name == scenario.dangerous_corner else 1) / len(late)
    return weight / weight.sum()


@cache
def _basis(cells: int, reach: int) -> np.ndarray:
    knots = np.arange(-reach, cells + 2 * reach, reach)
    basis = np.exp(-(((np.arange(cells) - knots[:, None]) / reach) ** 2))
    return basis / np.linalg.norm(basis, axis=0)


def _wander(rng: np.random.Generator, shape: tuple[int, ...], reach: int) -> np.ndarray:
    """Smooth noise of unit variance."""
    basis = _basis(shape[1], reach)
    return rng.standard_normal((shape[0], len(basis))) @ basis


def _paths(
    scenario: Scenario,
    rng: np.random.Generator,
    cell: np.ndarray,
    pace: np.ndarray,
    exits: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Position, time and intended speed at each cell of each stint, and its last cell."""
    lap = course(scenario.layout_of(0))
    count, size = cell.shape
    ahead, rows = np.arange(size), np.arange(count)[:, None]
    haste = _wander(rng, cell.shape, 8)
    mood = 0.01 * rng.standard_normal((count, 1))
    speed = lap.speed[cell] * pace[:, None] * np.exp(0.07 * haste + mood)
    line = 0.16 * _blur(lap.curvature, 3) - 0.14 * _blur(lap.curvature, 12)
    sloppy = 0.06 + 0.02 * np.sqrt(np.minimum(exits, 9))[:, None]
    offset = line[cell] + sloppy * _wander(rng, cell.shape, 7)
    if scenario.slow_corner:
        # The timid passes turn in from the inside.
        inside = lap.section == scenario.slow_corner
        first = np.flatnonzero(inside & ~np.roll(inside, 1))[0]
        visit = (cell[:, :1] + ahead - first + CELLS // 2) // CELLS + 1
        timid = rng.random((count, visit.max() + 1))[rows, visit]
        speed *= 1 - scenario.slow_by * timid * _blur(inside, 1)[cell]
        entry = _blur(np.arange(CELLS) == first, 4) * np.sign(lap.curvature[inside].sum())
        offset += 0.3 * (timid - 0.5) * (entry / np.abs(entry).max())[cell]
    offset = 0.34 * np.tanh(offset / 0.34) * np.minimum(ahead / 8, 1)

    # Arriving too fast makes an exit likelier.
    hazard = exits[:, None] * risk(scenario)[cell] * np.exp(0.6 * np.roll(haste, 7, axis=1) - 0.18)
    hazard[:, :SWERVE] = 0
    gone = hazard.cumsum(axis=1) > rng.exponential(size=(count, 1))
    leaves = np.where(gone[:, -1], gone.argmax(axis=1), size + SWERVE)
    bend = _blur(lap.curvature, 2)[(cell[:, 0] + leaves - 3) % CELLS]
    side = -np.sign(bend + 0.1 * rng.standard_normal(count))[:, None]
    swerve = np.clip((ahead - leaves[:, None]) / SWERVE + 1, 0, 1.5) ** 2
    offset += swerve * (side * OFF_TRACK - offset * (swerve <= 1) - (swerve > 1) * offset / 2.25)

    point = lap.center[cell] + offset * lap.left[cell]
    metres = np.abs(np.diff(point, axis=1))
    launch = np.sqrt(2 * ACCELERATION * (metres.cumsum(axis=1) - 0.75 * metres))
    time = np.zeros(cell.shape)
    time[:, 1:] = (metres / np.minimum(speed[:, 1:], launch)).cumsum(axis=1)
    return point, time, speed, np.minimum(leaves + 3, size - 1)


def drive(
    scenario: Scenario,
    rng: np.random.Generator,
    start: np.ndarray,
    pace: np.ndarray,
    exits: np.ndarray,
    laps: float = 1.0,
) -> pd.DataFrame:
    """The steps of one stint from each `start`, a share of the lap. `time` counts from 0.

    They are driven on the scenario's first layout.
    """
    track = layout_track(scenario.layout_of(0))
    first_cell = np.round((start + NOSE / track.length) * CELLS).astype(int)
    cell = (first_cell[:, None] + np.arange(int(laps * CELLS) + 12)) % CELLS
    point, clock, speed, last = _paths(scenario, rng, cell, pace, exits)

    stints = np.arange(len(start))
    sizes = (clock[stints, last] / STEP_SECONDS).astype(int) + 3
    stint = np.repeat(stints, sizes)
    firsts = sizes.cumsum() - sizes
    step = np.arange(len(stint)) - firsts[stint] + 1
    time = ((step - 1) * STEP_SECONDS + (step > 1) * rng.normal(0, 0.004, len(step))).round(3)
    # One interpolation serves all stints, laid end to end on a common clock.
    apart = clock.max() + 1
    moving = np.clip(time - STEP_SECONDS, 0, clock[stint, -1]) + stint * apart
    at = np.interp(moving, (clock + stints[:, None] * apart).ravel(), np.arange(clock.size))
    before = np.minimum(at.astype(int), clock.size - 2)

    def sample(values: np.ndarray) -> np.ndarray:
        flat = values.ravel()
        return flat[before] + (at - before) * (flat[before + 1] - flat[before])

    here, tangent = sample(point), np.gradient(point, axis=1)
    turning = sample((np.gradient(tangent, axis=1) / tangent).imag / np.abs(tangent))
    # The logged point is ahead of the axle, so it swings wider than the car is pointing.
    slip = np.arctan(NOSE * turning) + (step > 2) * rng.normal(0, 0.015, len(step))
    heading = np.degrees(np.angle(sample(tangent) * np.exp(-1j * slip)))
    found = track.project(here.real, here.imag)
    covered = (first_cell[stint] + at - stint * cell.shape[1]) / CELLS
    covered += (found.distance / track.length - covered + 0.5) % 1 - 0.5
    progress = 100 * (covered - start[stint])

    done = progress >= 100 * laps
    ends = done | (np.abs(found.offset) > OFF_TRACK) | (step == sizes[stint])
    earlier = ends.cumsum() - ends
    keep = earlier == earlier[firsts][stint]
    status = np.select([step == 1, done, ends], [0, 2, 3], 1)
    steps = {
        "stint": stint,
        "step": step,
        "time": time,
        "x": here.real,
        "y": here.imag,
        "heading": heading,
        **_commands(scenario, rng, turning, sample(speed), exits[stint]),
        "on_track": np.abs(found.offset) < WIDTH / 2 - 0.1,
        "progress": np.minimum(progress, 100 * laps),
        "waypoint": found.waypoint,
        "status": pd.Categorical.from_codes(status, STATUSES),
        "offset": found.offset,
        "near": found.x + 1j * found.y,
    }
    kept = pd.DataFrame({name: column[keep] for name, column in steps.items()})
    return kept.assign(length=track.length)


def _commands(
    scenario: Scenario,
    rng: np.random.Generator,
    turning: np.ndarray,
    speed: np.ndarray,
    exits: np.ndarray,
) -> dict[str, np.ndarray]:
    doubt = rng.standard_normal((2, len(speed))) * np.sqrt(np.clip(exits, 0.6, 6))
    steering = np.clip(np.degrees(np.arctan(WHEELBASE * turning)) + 7 * doubt[0], -30, 30)
    throttle = np.clip(1.04 * speed + 0.22 * doubt[1], 0.8, 3.0)
    if scenario.continuous:
        return {"steering": steering, "throttle": throttle}
    angle = np.digitize(steering, np.convolve(ANGLES, [0.5, 0.5], "valid"))
    gear = np.digitize(throttle, np.convolve(SPEEDS, [0.5, 0.5], "valid"))
    return {
        "steering": np.take(ANGLES, angle),
        "throttle": np.take(SPEEDS, gear),
        "action": angle * len(SPEEDS) + gear,
    }


def share_of_width(steps: pd.DataFrame, layout: str = "circuit") -> np.ndarray:
    """`distance_from_center` over `track_width`, both as the simulator defines them."""
    near = steps["near"].to_numpy()
    inner, outer = (border.project(near.real, near.imag) for border in course(layout).borders)
    return np.abs(steps["offset"].to_numpy()) / np.hypot(inner.x - outer.x, inner.y - outer.y)
