"""The best lap that the car has shown it can drive, stitched from its own good passes."""

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.wording import counted
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.run.selection import clean_laps
from analysis_helpers.run.steps import STEP_SECONDS
from analysis_helpers.topics.corners.passes import passes_of
from analysis_helpers.topics.corners.stints import Stints, recent_stints
from analysis_helpers.topics.finding import recent
from analysis_helpers.topics.training.performance import check_traced, pace_estimate

PIECE = 2.5  # Metres.
LUCKY = 0.05  # This share of each piece's fastest passes is left out.
CANDIDATES = 80
NEAR = 0.3  # Metres. An episode starts a little past its mark, and may stop a little short.
# Two passes join if they differ by no more than this at the line between them.
JOIN_OFFSET, JOIN_SPEED, JOIN_HEADING = 0.1, 0.25, 10  # Metres, m/s and degrees.


def best_lap(run: Run) -> pd.DataFrame:
    """A row per piece of the lap: the recent pass chosen, such that each joins on to the next.

    `time` sums to the best possible lap, and `usual` is the piece's median, in seconds. The
    fastest recent lap is always a candidate, so the first piece begins where that did. `start` and
    `end` are metres, and `first_row` to `last_row` are rows of `run.steps`. `joins` is False if no
    pass matched the next one's line, heading and speed, and `flying` is False where the car was
    not yet up to speed. Raises NoDataError unless every piece has been driven and most join.
    """
    return _table(run).copy()


@per_run
def _table(run: Run) -> pd.DataFrame:
    stints = recent_stints(run)
    fastest, line = _fastest(run, stints)
    count = max(round(stints.length / PIECE), 3)
    length = stints.length / count
    starts = (line + length * np.arange(count)) % stints.length
    passes = passes_of(stints, starts, np.full(count, length))
    passes["fastest"] = passes["episode"] == fastest
    whole = (1 - passes["covered"]) * length < NEAR
    passes = passes[whole & (passes["fastest"] | ~passes["stalled"] & (passes["clear"] > 1))]
    first = run.steps.iloc[stints.steps["row"].to_numpy()[passes["enter"].astype(int)]]
    sets_off = ~passes["flying"] & (first["progress"].to_numpy() / 100 * stints.length < NEAR)
    # The official clock is already running when the car sets off, from a little off its mark.
    waited = first["time"] - first["episode"].map(run.episodes.set_index("episode")["start"])
    time = passes["time"] / passes["covered"]
    time = time.mask(sets_off, passes["time"] + waited.to_numpy() + STEP_SECONDS)
    passes = passes.assign(time=time, opens=sets_off & (passes["stretch"] == 0))
    for name in "offset", "speed":
        passes[f"exit_{name}"] = stints.at(passes["leave"], stints.steps[name])
    heading = run.steps["heading"].to_numpy()[stints.steps["row"]]
    for end, where in ("entry", "enter"), ("exit", "leave"):
        passes[f"{end}_heading"] = stints.at(passes[where], np.unwrap(heading, period=360))
    pieces = [_candidates(own) for _, own in passes.groupby("stretch")]
    if len(pieces) < count:
        raise NoDataError(
            f"Only {len(pieces)} of the lap's {count} pieces have a recent clean pass, "
            "so no lap can be stitched together."
        )
    gaps = [_mismatch(a, b) for a, b in zip(pieces, pieces[1:] + pieces[:1], strict=True)]
    picks = _cheapest_loop(
        [p["time"].to_numpy()[:, None] + g for p, g in zip(pieces, gaps, strict=True)]
    )
    lap = pd.concat(
        [piece.iloc[[i]] for piece, i in zip(pieces, picks, strict=True)], ignore_index=True
    )
    joins = np.array(
        [g[i, j] == 0 for g, i, j in zip(gaps, picks, np.roll(picks, -1), strict=True)]
    )
    if joins.mean() < 0.5:
        raise NoDataError("Its passes differ too much in line and speed to be joined into a lap.")
    rows = stints.steps["row"].to_numpy()
    return lap.assign(
        start=starts,
        end=np.roll(starts, -1),
        joins=joins,
        first_row=rows[lap["enter"].astype(int)],
        last_row=rows[np.ceil(lap["leave"] - 1e-3).astype(int)],
    )[["start", "end", "episode", "time", "usual", "joins", "flying", "first_row", "last_row"]]


def _fastest(run: Run, stints: Stints) -> tuple[int, float]:
    """The fastest recent clean lap, and the metres to its start. With none, -1 and 0."""
    laps = clean_laps(run)
    laps = laps[laps["episode"].isin(stints.steps["episode"])]
    if laps.empty:
        return -1, 0.0
    episode = laps.loc[laps["time"].idxmin(), "episode"]
    at = np.flatnonzero(stints.steps["episode"] == episode)[0]
    behind = run.steps["progress"].iloc[stints.steps["row"].iloc[at]] / 100 * stints.length
    return episode, stints.along[at] - behind


def _candidates(passes: pd.DataFrame) -> pd.DataFrame:
    field = passes[passes["flying"]] if passes["flying"].any() else passes
    good = field["time"].sort_values(kind="stable").iloc[int(LUCKY * len(field)) :]
    chosen = passes["fastest"] | passes.index.isin(good.index[:CANDIDATES])
    return passes[chosen].assign(usual=field["time"].median())


def _mismatch(before: pd.DataFrame, after: pd.DataFrame) -> np.ndarray:
    """A charge in seconds for each pair that does not join, greater the worse it fits."""
    offset, speed, turn = (
        np.abs(before[f"exit_{name}"].to_numpy()[:, None] - after[f"entry_{name}"].to_numpy())
        for name in ("offset", "speed", "heading")
    )
    turn = np.abs((turn + 180) % 360 - 180)
    misfit = np.max([offset / JOIN_OFFSET, speed / JOIN_SPEED, turn / JOIN_HEADING], axis=0)
    # A real lap closes on itself, and a standing start follows nothing.
    real = before["fastest"].to_numpy()[:, None] & after["fastest"].to_numpy()
    return np.where((misfit > 1) & ~real & ~after["opens"].to_numpy(), misfit, 0)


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


def is_one_lap(run: Run, lap: pd.DataFrame) -> bool:
    """Whether `best_lap` is simply a lap that the car drove."""
    driven = clean_laps(run)["episode"]
    return lap["episode"].nunique() == 1 and lap["episode"].isin(driven).all()


def lap_words(run: Run) -> str:
    """The recent pace and the best possible lap, or why they are unknown."""
    try:
        check_traced(run)
        pace = pace_estimate(run)
    except NoDataError as error:
        return str(error)
    standing = f"{pace['standing_lap']:.2f} s" if pace["start_cost"] > 0.05 else "much the same"
    words = (
        f"At its recent pace a clean flying lap takes {pace['flying_lap']:.2f} s "
        f"({pace['low']:.2f}-{pace['high']:.2f}), or {standing} from a standing start."
    )
    try:
        lap = best_lap(run)
    except NoDataError as error:
        return f"{words} {error}"
    total, real = lap["time"].sum(), clean_laps(run)["time"].reindex(recent(run).index).min()
    if total >= real - STEP_SECONDS or is_one_lap(run, lap):
        return f"{words} No passes that join up beat its fastest recent lap, {real:.2f} s."
    words += f" Its good passes join into a lap of {total:.2f} s"
    words += "" if lap["flying"].all() else " from a standing start"
    words += "" if lap["joins"].all() else f", with {counted((~lap['joins']).sum(), 'rough join')}"
    return words + (f"; its fastest recent lap took {real:.2f} s." if real > 0 else ".")
