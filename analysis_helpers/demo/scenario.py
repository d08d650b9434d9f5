"""What to simulate: a model's size, settings and planted truths."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

# Without exploration the car is a little quicker and leaves the track less often.
GREEDY_PACE = 1.02
GREEDY_EXITS = 0.6
WRECKED_EXITS = 25.0  # Per lap, which is about 5% of the way round.


@dataclass(frozen=True)
class Scenario:
    """A simulated model. The same scenario always gives the same files."""

    name: str = "simulated"
    seed: int = 0
    iterations: int = 30
    episodes_per_iteration: int = 20
    workers: int = 1
    layouts: tuple[str, ...] = ("circuit",)  # Of `layout_track`. The workers take them in turn.
    weak_layout: str | None = None  # On it the car leaves the track
    weak_by: float = 2.0  # this many times as often, for the distance.
    continuous: bool = False
    eval_episodes: int = 5  # After each iteration.
    evaluations: int = 0  # Three-lap evaluation jobs of the simulator's best checkpoint.
    first_checkpoint: int = 0
    parent: str | None = None
    reward: str = "even"  # What it pays for: "fast", "slow", or "even" for neither.
    discount: float = 0.999
    learns: bool = True  # If not, every checkpoint is as good as the next.
    learning_time: float = 1.0  # In lengths of the run: 0.3 levels off early, and 3 goes on.
    pace: float = 1.0  # 1.03 is 3% faster.
    exits: float = 0.8  # Per lap while exploring, once it has learnt.
    iteration_noise: float = 0.0  # At 1, checkpoints differ at random by 2% in pace, 30% in exits.
    slow_corner: str | None = None  # Such as "T2". Each pass of it gives up some speed,
    slow_by: float = 0.35  # at random from none to this share.
    dangerous_corner: str | None = None  # It has four times the exits of any other.
    collapse: float = 0.0  # Over this last share of the run, exits climb to four times as many.
    # In these iterations it goes off at once, after an update with a spike in KL divergence.
    wrecked: range = range(0)

    def layout_of(self, worker: int) -> str:
        return self.layouts[worker % len(self.layouts)]

    def checkpoints(self) -> pd.DataFrame:
        """The truth about each iteration's checkpoint while exploring: `pace` and `exits`."""
        rng = np.random.default_rng([self.seed, 1])
        age = np.arange(self.iterations) / max(self.iterations - 1, 1)
        learnt = age / self.learning_time
        pace = self.pace * (1 - 0.22 * self.learns * np.exp(-learnt / 0.35))
        exits = self.exits + 9.0 * self.learns * np.exp(-learnt / 0.15)
        exits[self.wrecked] = WRECKED_EXITS
        if self.collapse:
            exits *= 4 ** np.clip(2 * (age - 1 + self.collapse) / self.collapse, 0, 1)
        luck = self.iteration_noise * rng.standard_normal((2, self.iterations))
        return pd.DataFrame(
            {
                "checkpoint": self.first_checkpoint + np.arange(self.iterations),
                "pace": pace * np.exp(0.02 * luck[0]),
                "exits": exits * np.exp(0.3 * luck[1]),
            }
        )

    def action_space(self) -> Any:
        """As in model_metadata.json."""
        if self.continuous:
            return {
                "steering_angle": {"high": 30.0, "low": -30.0},
                "speed": {"high": 3.0, "low": 0.8},
            }
        pairs = [(angle, speed) for angle in ANGLES for speed in SPEEDS]
        return [{"steering_angle": a, "speed": s, "index": i} for i, (a, s) in enumerate(pairs)]


ANGLES = [-30.0, -15.0, 0.0, 15.0, 30.0]
SPEEDS = [1.2, 2.0, 2.8]
