"""Call the racer's function on the steps of a preview, through the same code as a replay."""

from collections.abc import Callable
from itertools import chain, repeat

import numpy as np

from analysis_helpers.run.run import Run
from analysis_helpers.run.steps import CODE
from analysis_helpers.topics.reward.function import Function, Reward, RewardError, fresh_copies
from analysis_helpers.topics.reward.params import Params
from analysis_helpers.topics.reward.preview.fleet import Row
from analysis_helpers.topics.reward.replay import Steps, check_limit, pay
from analysis_helpers.topics.reward.watchdog import PATIENCE, POLL, guarded

# Seconds a call. A preview would then take an hour and a half.
SLOWEST = 0.01


class Payer:
    """Pays steps as changes to the first row of `blank`, a run that tells the track and boxes."""

    def __init__(self, reward: Reward, blank: Run, waiting: Callable[[], None]) -> None:
        self.params, self.waiting = Params(blank), waiting
        self.fresh_copy = fresh_copies(reward)

    def copies(self, count: int) -> list[Function]:
        """One for each car, as each worker has its own, so that a function can keep state."""
        made: list[Function] = []

        def make() -> None:
            for _ in range(count):
                made.append(self.fresh_copy())

        guarded(make, made.__len__, self.waiting)
        return made

    def pay(self, copies: list[Function], rows: Row) -> np.ndarray:
        """The rewards of `rows`, whose arrays hold an equal run of steps for each copy in turn."""
        count = rows.step.size
        changes = {
            "x": rows.x, "y": rows.y, "heading": rows.heading, "progress": rows.progress,
            "steps": rows.step, "speed": rows.throttle, "steering_angle": rows.steering,
            "all_wheels_on_track": rows.on_track, "sim_time": rows.time,
            "is_offtrack": rows.status == CODE["off_track"],
            "is_crashed": rows.status == CODE["crashed"],
        }  # fmt: skip
        changes = {key: values.ravel() for key, values in changes.items()}
        steps = Steps(np.zeros(count, int), changes, "a step of the preview")
        in_turn = chain.from_iterable(repeat(copy, count // len(copies)) for copy in copies)
        seconds = 0.0

        def waiting(calls: int) -> None:
            nonlocal seconds
            self.waiting()
            seconds += POLL
            if seconds > 2 * PATIENCE and seconds > SLOWEST * calls:
                raise RewardError(
                    f"The reward function is too slow to preview, so it was stopped: "
                    f"{calls:,} calls took {seconds:.0f} s. Work out what never changes once, "
                    "outside the function."
                )

        paid = pay(lambda params: next(in_turn)(params), self.params, steps, waiting=waiting)
        check_limit(self.params, steps, paid)
        return paid.reshape(rows.step.shape)
