"""Collapses: spells in which the car gets far less of the way round than it already could.

A spell lasts while the mean progress is well under its best earlier level. It is a collapse if
one block in it, or a few together, lie deep below that level, and by more than chance and the
scatter between its iterations allow.
"""

from typing import NamedTuple

import numpy as np

from analysis_helpers.run.run import Run, per_run
from analysis_helpers.topics.training.performance import blocks_of, performance_of

LEVEL_BLOCKS = 3  # A level is the mean of so many, so that one lucky iteration does not set it.
RECOVERED = 0.75  # Of the best earlier level. Healthy runs wander down to about here.
RECOVERY_BLOCKS = 2  # After a spell of several, one good block can be luck.
# Of that level, by the blocks averaged. Bad luck can halve one, but not three.
DEPTHS = {1: 1 / 3, LEVEL_BLOCKS: 1 / 2}
SD_PER_MEDIAN_STEP = 1.05  # For independent normal values, and the median gap between two.
ERRORS = 3  # Standard errors. Strict, since every block is tested.


class Collapse(NamedTuple):
    first: int  # Iterations.
    last: int
    recovered: bool
    before: float  # Mean progress in percent: the best earlier level, and the lowest block.
    lowest: float

    def __str__(self) -> str:
        ending = f"had recovered by iteration {self.last + 1}"
        return (
            f"It collapsed at iteration {self.first}, and "
            f"{ending if self.recovered else 'has not recovered'}. Its mean progress fell from "
            f"{self.before:.0f}% of a lap to {self.lowest:.0f}%."
        )


@per_run
def collapses(run: Run) -> list[Collapse]:
    """In order. Only the last can be one that it has not recovered from."""
    performance = performance_of(run)
    blocks = blocks_of(performance, most=len(performance))
    progress = blocks["driven"] / blocks["episodes"]
    # A clone can collapse at once, so its first blocks must serve as a level.
    level = progress.rolling(LEVEL_BLOCKS, min_periods=1).mean()
    best = level.mask(level.index < LEVEL_BLOCKS - 1).cummax().fillna(level).shift()

    scatter = SD_PER_MEDIAN_STEP * progress.diff().abs().quantile(0.5, "lower")

    deep = np.zeros(len(blocks), bool)
    for size, depth in DEPTHS.items():
        mean, episodes = progress.rolling(size).mean(), blocks["episodes"].rolling(size).sum()
        chance = best * (1 - best) / episodes  # The most variance that a mean of shares can have.
        error = np.sqrt(chance + scatter**2)
        deep |= (mean < depth * best) & (best - mean > ERRORS * error)

    low = progress < RECOVERED * best
    spells = blocks.assign(progress=progress, best=best, deep=deep)[low].groupby((~low).cumsum())
    return [
        Collapse(
            first=int(spell["first"].iloc[0]),
            last=int(spell["last"].iloc[-1]),
            recovered=bool(blocks.index[-1] - spell.index[-1] >= min(len(spell), RECOVERY_BLOCKS)),
            before=100 * spell["best"].iloc[0],
            lowest=100 * spell["progress"].min(),
        )
        for _, spell in spells
        if spell["deep"].any()
    ]


def last_collapse(run: Run) -> Collapse | None:
    return next(reversed(collapses(run)), None)
