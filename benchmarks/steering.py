"""How often the steering finding is right, on simulated runs whose truth is known.

    python benchmarks/steering.py [--runs 50] [--first-seed 7000]

Every run is written in the real formats and loaded back. Exits with 1 if a line misses its goal.
The car is a kinematic bicycle with a lagging servo, under pure pursuit, on the demo's circuit. So
unlike the demo's, its path follows from its steering, and it must correct what exploration does.
"""

import argparse
import json
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

import analysis_helpers as ah
from analysis_helpers.demo import formats
from analysis_helpers.demo.circuit import WIDTH, WORLD_NAME, circuit
from analysis_helpers.demo.driving import OFF_TRACK, STATUSES, WHEELBASE
from analysis_helpers.run.steps import STEP_SECONDS
from analysis_helpers.topics.finding import ask
from analysis_helpers.topics.steering.finding import steering_finding

FOUND, FALSE_ALARMS = (0.8, 1.0), (0.0, 0.1)
LOCK = 30.0  # Degrees.
SERVO = 0.5  # The share of the way to its command that the steering goes in a step.
LOOK_AHEAD = 0.75  # Metres to the point that it steers for.


@dataclass(frozen=True)
class Driver:
    """The same driver always gives the same files."""

    seed: int = 0
    speed: float = 1.5
    weave: tuple[float, float] = (0.0, 0.0)  # Peak degrees, in the first and the last iteration.
    period: float = 12.0  # Steps for a swing there and back.
    noise: float = 0.0  # Degrees of normal noise while it explores,
    random_share: float = 0.0  # and the share of steps on which it takes any angle at all.
    angles: int = 0  # How many it can choose from. 0 is continuous.
    iterations: int = 6
    episodes_per_iteration: int = 10
    evaluation_laps: int = 0


def write_driver(driver: Driver, folder: Path) -> Path:
    """Write a model's folder, as DeepRacer-for-Cloud lays it out."""
    rng, each = np.random.default_rng(driver.seed), driver.episodes_per_iteration
    weave = np.linspace(*driver.weave, driver.iterations).repeat(each)
    training = _drive(driver, rng, 0.05 * np.arange(len(weave)) % 1, weave, exploring=True)
    traces = {
        f"training-simtrace/{iteration}-iteration.csv": steps
        for iteration, steps in training.groupby(training["episode"] // each)
    }
    if laps := driver.evaluation_laps:
        steps = _drive(driver, rng, np.zeros(laps), np.full(laps, weave[-1]), exploring=False)
        traces["evaluation-20260301000000/evaluation-simtrace/0-iteration.csv"] = steps
    for name, steps in traces.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(formats.trace_csv(formats.trace_rows(steps)))
    (folder / "training_params.yaml").write_text(f"WORLD_NAME: {json.dumps(WORLD_NAME)}\n")
    circuit().save(folder / f"{WORLD_NAME}.npy")
    return folder


def _drive(
    driver: Driver, rng: np.random.Generator, start: np.ndarray, weave: np.ndarray, exploring: bool
) -> pd.DataFrame:
    """An episode from each `start`, a share of the lap, until it ends the lap or goes off."""
    track, count = circuit(), len(start)
    along, covered, wheels = start * track.length, np.zeros(count), np.zeros(count)
    point = track.point_at(along) @ [1, 1j]
    heading = np.angle(track.point_at(along + 0.1) @ [1, 1j] - point)
    phase, going = rng.uniform(0, 2 * np.pi, count), np.full(count, True)
    rows: list[dict[str, np.ndarray]] = []
    while going.any():
        aim = (track.point_at(along + LOOK_AHEAD) @ [1, 1j] - point) * np.exp(-1j * heading)
        steering = np.degrees(np.arctan(2 * WHEELBASE * aim.imag / abs(aim) ** 2))
        phase += 2 * np.pi / driver.period * rng.uniform(0.8, 1.2, count)
        steering = _command(driver, rng, steering + weave * np.sin(phase), exploring)
        wheels += SERVO * (steering - wheels)
        metres = min(driver.speed, 0.15 * len(rows)) * STEP_SECONDS
        heading += metres * np.tan(np.radians(wheels)) / WHEELBASE
        point = point + metres * np.exp(1j * heading)
        found = track.project(point.real, point.imag)
        covered += ((found.distance - along) / track.length + 0.5) % 1 - 0.5
        along = found.distance
        status = np.select([covered >= 1, abs(found.offset) > OFF_TRACK], [2, 3], int(bool(rows)))
        row = {
            "episode": np.arange(count), "step": np.full(count, len(rows) + 1), "x": point.real,
            "y": point.imag, "heading": np.degrees(np.angle(np.exp(1j * heading))),
            "steering": steering, "progress": 100 * covered.clip(0, 1), "status": status,
            "on_track": abs(found.offset) < WIDTH / 2 - 0.1, "waypoint": found.waypoint,
        }  # fmt: skip
        rows.append({name: values[going] for name, values in row.items()})
        going &= status < 2
    steps = pd.DataFrame({name: np.concatenate([row[name] for row in rows]) for name in rows[0]})
    steps = steps.sort_values(["episode", "step"], ignore_index=True)
    return steps.assign(
        time=(10 + steps.index * STEP_SECONDS + steps["episode"]).round(3),
        done=steps["status"] >= 2,
        status=pd.Categorical.from_codes(steps["status"], STATUSES),
        throttle=driver.speed,
        reward=1.0,
        pause=0.0,
        length=track.length,
    )


def _command(
    driver: Driver, rng: np.random.Generator, wanted: np.ndarray, exploring: bool
) -> np.ndarray:
    if exploring:
        wanted = wanted + rng.normal(0, driver.noise, len(wanted))
        at_random = rng.random(len(wanted)) < driver.random_share
        wanted = np.where(at_random, rng.uniform(-LOCK, LOCK, len(wanted)), wanted)
    if driver.angles:
        gap = 2 * LOCK / (driver.angles - 1)
        wanted = np.round((wanted + LOCK) / gap) * gap - LOCK
    return wanted.clip(-LOCK, LOCK)


def drivers(seed: int) -> dict[str, tuple[Driver, str, tuple[float, float]]]:
    """For each line: the driver, the words that count as a hit, and the goal for their share."""
    rng = np.random.default_rng([seed, 1])
    smooth = Driver(
        seed,
        speed=rng.uniform(1, 2.5),
        period=rng.uniform(2, 20),
        noise=rng.uniform(0, 20),
        random_share=rng.choice([0, 0.2, 0.5]),
        angles=rng.choice([0, 5, 7]),
    )
    peak = rng.uniform(15, 30)
    weaves = replace(smooth, weave=(peak, peak), noise=smooth.noise / 2)
    weaves = replace(weaves, random_share=min(weaves.random_share, 0.2))
    evaluated = {"evaluation_laps": 3}
    return {
        "weaving found, with an evaluation": (replace(weaves, **evaluated), "It weaves", FOUND),
        "weaving found, training only": (weaves, "It weaves", FOUND),
        "false alarms, with an evaluation": (
            replace(smooth, **evaluated),
            "It weaves",
            FALSE_ALARMS,
        ),
        "false alarms, training only": (smooth, "It weaves", FALSE_ALARMS),
        "a fall to a third found": (replace(weaves, weave=(peak, peak / 3)), "is falling", FOUND),
        "steady weaving called falling": (weaves, "is falling", FALSE_ALARMS),
    }


def text_of(driver: Driver) -> str:
    with tempfile.TemporaryDirectory() as folder:
        run = ah.load_run(write_driver(driver, Path(folder)), cache=False)
        return ask({"steering": steering_finding}, run)["text"].item()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--first-seed", type=int, default=7000)
    options = parser.parse_args()
    cases = [drivers(seed) for seed in range(options.first_seed, options.first_seed + options.runs)]
    texts = {
        driver: text_of(driver) for driver in {case[0] for one in cases for case in one.values()}
    }
    missed = False
    for name, (_, words, (least, most)) in cases[0].items():
        share = np.mean([words in texts[one[name][0]] for one in cases])
        holds = least <= share <= most
        missed |= not holds
        print(f"{name:36} {share:4.0%} of {len(cases)}{'' if holds else '  MISSED'}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
