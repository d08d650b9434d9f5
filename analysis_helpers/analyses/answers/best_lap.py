"""The best lap that the car has shown it can drive, stitched from its own good passes."""

import numpy as np
import pandas as pd

from analysis_helpers.analyses.answers.passes import passes_of, recent_stints
from analysis_helpers.errors import NoDataError
from analysis_helpers.run.model import Run

PIECE = 2.5  # Metres.
LUCKY = 0.05  # This share of each piece's fastest passes is left out.
CANDIDATES = 80
# Two passes join if they differ by no more than this at the line between them.
JOIN_OFFSET, JOIN_SPEED, JOIN_HEADING = 0.1, 0.25, 10  # Metres, m/s and degrees.


def best_lap(run: Run) -> pd.DataFrame:
    """A row per piece of the lap: the recent pass chosen, such that each joins on to the next.

    `time` sums to the best possible flying lap, and `usual` is the piece's median, in seconds.
    `start` and `end` are metres, and `first_row` to `last_row` are rows of `run.steps`. `joins` is
    False if no pass matched the next one's line, heading and speed, and `flying` is False
    where the car only ever set off from rest. Raises NoDataError unless every piece has been
    driven.
    """
    stints = recent_stints(run)
    edges = np.linspace(0, stints.length, max(round(stints.length / PIECE), 3) + 1)
    passes = passes_of(stints, edges[:-1], np.diff(edges))
    # An episode from the line starts a little past it, and may stop a little short.
    whole = (1 - passes["covered"]) * edges[1] < 0.3
    passes = passes[whole & ~passes["stalled"] & (passes["clear"] > 1)]
    passes = passes.assign(time=passes["time"] / passes["covered"])
    for name in "offset", "speed":
        passes[f"exit_{name}"] = stints.at(passes["leave"], stints.steps[name])
    heading = run.steps["heading"].to_numpy()[stints.steps["row"]]
    for end, where in ("entry", "enter"), ("exit", "leave"):
        passes[f"{end}_heading"] = stints.at(passes[where], np.unwrap(heading, period=360))
    pieces = [_candidates(own) for _, own in passes.groupby("stretch")]
    if len(pieces) < len(edges) - 1:
        raise NoDataError(
            f"The car has lately driven only {len(pieces)} of the lap's {len(edges) - 1} pieces "
            "cleanly, so no lap can be stitched together."
        )
    gaps = [_mismatch(a, b) for a, b in zip(pieces, pieces[1:] + pieces[:1], strict=True)]
    picks = _cheapest_loop(
        [p["time"].to_numpy()[:, None] + g for p, g in zip(pieces, gaps, strict=True)]
    )
    lap = pd.concat(
        [piece.iloc[[i]] for piece, i in zip(pieces, picks, strict=True)], ignore_index=True
    )
    rows = stints.steps["row"].to_numpy()
    return lap.assign(
        start=edges[:-1],
        end=edges[1:],
        joins=[g[i, j] == 0 for g, i, j in zip(gaps, picks, np.roll(picks, -1), strict=True)],
        first_row=rows[lap["enter"].astype(int)],
        last_row=rows[np.ceil(lap["leave"] - 1e-3).astype(int)],
    )[["start", "end", "episode", "time", "usual", "joins", "flying", "first_row", "last_row"]]


def _candidates(passes: pd.DataFrame) -> pd.DataFrame:
    passes = passes[passes["flying"]] if passes["flying"].any() else passes
    passes = passes.sort_values("time", kind="stable").assign(usual=passes["time"].median())
    return passes.iloc[int(LUCKY * len(passes)) :].head(CANDIDATES)


def _mismatch(before: pd.DataFrame, after: pd.DataFrame) -> np.ndarray:
    """A charge in seconds for each pair that does not join, greater the worse it fits."""
    offset, speed, turn = (
        np.abs(before[f"exit_{name}"].to_numpy()[:, None] - after[f"entry_{name}"].to_numpy())
        for name in ("offset", "speed", "heading")
    )
    turn = np.abs((turn + 180) % 360 - 180)
    misfit = np.max([offset / JOIN_OFFSET, speed / JOIN_SPEED, turn / JOIN_HEADING], axis=0)
    return np.where((misfit > 1) & after["flying"].to_numpy(), misfit, 0)


def _cheapest_loop(costs: list[np.ndarray]) -> list[int]:
    """One choice per stage, where `costs[k][i, j]` joins choice i to the next stage's j."""
    total, routes = costs[0], []
    for cost in costs[1:]:
        through = total[:, :, None] + cost
        total = through.min(axis=1)
        routes.append(through.argmin(axis=1))
    first = int(total.diagonal().argmin())
    picks = [first]
    for route in routes[::-1]:
        picks.append(int(route[first, picks[-1]]))
    return [first, *picks[:0:-1]]
