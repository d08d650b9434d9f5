"""Train a small driver on a reward function, race it, and say what it learnt."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.wording import counted, listed
from analysis_helpers.run.measures import discount_for, run_discount
from analysis_helpers.run.obstacles import boxes_of
from analysis_helpers.run.run import Run
from analysis_helpers.run.settings import Settings
from analysis_helpers.run.steps import CODE
from analysis_helpers.topics.car.fit import car_for
from analysis_helpers.topics.car.model import Car
from analysis_helpers.topics.reward.function import Reward
from analysis_helpers.topics.reward.preview import training
from analysis_helpers.topics.reward.preview.fleet import Fleet, Row
from analysis_helpers.topics.reward.preview.habits import find_habits
from analysis_helpers.topics.reward.preview.inputs import Commands, actions_for, track_for
from analysis_helpers.topics.reward.preview.obstacles import obstacles_for
from analysis_helpers.topics.reward.preview.payer import Payer
from analysis_helpers.topics.reward.preview.raster import raster_of
from analysis_helpers.topics.reward.preview.record import as_run, blank_run

ATTEMPTS = 40  # Laps in the race, from starts spread evenly round the track.
MOST_EFFORT = 100
ERA = 2026  # The preview is of a training still to come, so it has today's params.
DISCOUNT = 0.99  # Where no run gives one: what DeepRacer on AWS offers a new model.
ENDINGS = {
    "crashed": "crashed into a box",
    "reversed": "turned round",
    "time_up": "ran out of time",
}
ROUGH_FIT = 0.2  # Metres: about twice the miss on a steady simulator.
ROUGH = "The car fits this run's logs only roughly."
NO_FORECAST = (
    "A preview shows where a reward leads a quick learner on a simulated car. "
    "It is no forecast of the lap time that training will give."
)


@dataclass(frozen=True, eq=False, repr=False)
class Preview:
    """The race of a driver that learnt from a reward function."""

    run: Run  # An episode per attempt, which ends at the first exit or crash.
    evidence: dict[str, str]  # For each habit that shows, a sentence with its figures.
    car: Car
    note: str  # How its obstacles differ from the run's, if they do.

    @property
    def habits(self) -> tuple[str, ...]:
        """Any of "crawls", "leaves", "weaves", "edge" and "never finishes"."""
        return tuple(self.evidence)

    @property
    def completion_rate(self) -> float:
        """The share of attempts that finished the lap."""
        return float(self.run.episodes["complete"].mean())

    @property
    def lap_time(self) -> float:
        """Median seconds of the finished laps, each from a standing start. NaN if there is none."""
        laps = self.run.episodes.query("complete")["time"]
        return float(laps.median()) if len(laps) else math.nan

    @property
    def text(self) -> str:
        """The result in plain words."""
        episodes = self.run.episodes
        laps, outcomes = episodes["complete"].sum(), episodes["outcome"].value_counts()
        result = f"Trained at discount {run_discount(self.run):g}, the driver finished "
        result += f"{laps} of {counted(len(episodes), 'lap')}"
        result += f", typically in {self.lap_time:.1f} s." if laps else "."
        ends = [f"{words} in {outcomes[key]}" for key, words in ENDINGS.items() if key in outcomes]
        result += f" It {listed(ends)}." if ends else ""
        is_rough = (self.car.error or 0) > ROUGH_FIT
        shown = self.evidence.values() or ["It does not crawl, leave, weave or ride the edge."]
        return " ".join(filter(None, [result, *shown, self.note, ROUGH * is_rough, NO_FORECAST]))

    def __repr__(self) -> str:
        return f"Preview of {self.run.model} on {self.run.settings.world_name}. {self.text}"


def preview_reward(
    run_or_track: Any,
    reward: Reward,
    actions: Any = None,
    discount: float | None = None,
    seed: int = 0,
    *,
    car: Car | None = None,
    progress: Callable[[float], Any] | None = None,
    effort: float = 1.0,
    name: str | None = None,
) -> Preview:
    """Train a small driver on `reward`, a function or its file, and race it. Takes some seconds.

    A run supplies the track, car, boxes, actions and discount. A track's name or file gets the
    default ones. `actions` is a model_metadata.json, its action space, or (steering, speed) pairs.
    `effort` scales the training. `progress` is told the share done, and may raise to stop it.
    Raises PitwallError if the function fails, hangs or returns what the simulator would refuse.
    """
    if not (isinstance(seed, Integral) and seed >= 0):
        raise PitwallError(f"The seed must be a whole number from 0 up, not {seed!r}.")
    if not (isinstance(effort, Real) and 0 < effort <= MOST_EFFORT):
        raise PitwallError(f"The effort must be above 0 and at most {MOST_EFFORT}, not {effort!r}.")
    if not isinstance(car, Car | None):
        raise PitwallError(f"The car must be one that fit_car gives, not {car!r:.80}.")
    run = run_or_track if isinstance(run_or_track, Run) else None
    track, space = track_for(run_or_track), actions_for(run, actions)
    random, commands = np.random.default_rng(seed), Commands(space)
    obstacles = obstacles_for(run, track, random)
    off_track, crash = (run.settings if run else Settings()).penalties
    settings = Settings(
        hyperparameters={"discount_factor": (run and run_discount(run)) or DISCOUNT},
        action_space=space,
        continuous=commands.continuous,
        race_type=obstacles.parameters["RACE_TYPE"],
        world_name=track.name,
        parameters=obstacles.parameters,
        off_track_penalty=off_track,
        collision_penalty=crash,
        era=ERA,
    )
    blank = blank_run(track, replace(settings, parameters=settings.parameters | obstacles.absent))
    discount = discount_for(blank, discount)
    settings = replace(settings, hyperparameters={"discount_factor": discount})

    meter = _Meter(progress)
    payer = Payer(reward, blank, meter.repeat)
    car, raster, boxes = car or car_for(run), raster_of(track), boxes_of(blank)
    learners, racers = (Fleet(raster, car, boxes, n, random) for n in (training.CARS, ATTEMPTS))
    # On matrices this small, more threads took four times as long and changed the rounding.
    with threadpool_limits(1, "blas"):
        driver = training.train(learners, commands, payer, discount, effort, meter.show)
        rows, chosen = training.race(racers, commands, driver)

    rewards, moving = np.zeros(len(chosen)), rows.status != CODE["prepare"]
    rewards[moving] = payer.pay(payer.copies(1), Row(*(values[moving] for values in rows)))
    raced = as_run(rows, chosen, rewards, track, settings, name or _name_of(reward))
    evidence = find_habits(raced, car, commands.table)
    meter.show(1.0)
    return Preview(raced, evidence, car, obstacles.note)


class _Meter:
    """Tells the caller the share done, and again while a slow function runs, so it can stop."""

    def __init__(self, progress: Callable[[float], Any] | None) -> None:
        self.progress, self.share = progress, 0.0

    def show(self, share: float) -> None:
        self.share = share
        self.repeat()

    def repeat(self) -> None:
        if self.progress:
            self.progress(self.share)


def _name_of(reward: Reward) -> str:
    if isinstance(reward, str | PathLike):
        return Path(reward).stem
    name = getattr(reward, "__name__", "")
    return name if name.isidentifier() else "reward function"
