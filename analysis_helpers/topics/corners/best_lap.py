"""The best lap that the car has shown it can drive, stitched from its own good passes."""

from itertools import pairwise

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

PIECE = 2.5  # Metres: about a corner. Shorter pieces would string lucky moments together.
MIN_PIECES = 3
LUCKY = 0.05  # This share of each piece's fastest passes is left out.
CANDIDATES = 80  # For each piece. The search takes time by the cube of this.
NEAR = 0.3  # Metres. An episode begins just past its start point, and may stop a little short.
STAYS_ON = 1.0  # Metres after a piece. A pass that goes off sooner was quick at too high a price.
# Two passes join if they differ by no more than this at the line between them.
JOIN_OFFSET, JOIN_SPEED, JOIN_HEADING = 0.1, 0.25, 10  # Metres, m/s and degrees.
MIN_JOINED = 0.5  # With a smaller share of true joins, no car could drive the lap.
NOTABLE_START = 0.05  # Seconds. A standing start that costs less is within the clock's step.


@per_run
def best_lap(run: Run) -> pd.DataFrame:
    """A row per piece of the lap: the recent pass chosen, such that each joins on to the next.

    `time` sums to the best possible lap, and `usual` is the piece's median, in seconds. The
    fastest recent lap is always a candidate, so the first piece begins where that did. `start` and
    `end` are metres, and `first_row` to `last_row` are rows of `run.steps`. `joins` is False if no
    pass matched the next one's line, heading and speed, and `flying` is False where the car was
    not yet up to speed. Raises NoDataError unless every piece has been driven and most join.
    """
    stints = recent_stints(run)
    fastest, lap_start = _fastest(run, stints)
    count = max(round(stints.length / PIECE), MIN_PIECES)
    starts = (lap_start + stints.length / count * np.arange(count)) % stints.length
    passes = _clean_passes(run, stints, starts, fastest)
    pieces = [_candidates(own) for _, own in passes.groupby("stretch")]
    if len(pieces) < count:
        raise NoDataError(
            f"Only {len(pieces)} of the lap's {count} pieces have a recent clean pass, "
            "so no lap can be stitched together."
        )
    lap = _stitch(pieces)
    if lap["joins"].mean() < MIN_JOINED:
        raise NoDataError("Its passes differ too much in line and speed to be joined into a lap.")
    return lap.assign(
        start=starts,
        end=np.roll(starts, -1),
        first_row=stints.rows(lap["enter"]),
        last_row=stints.rows(np.ceil(lap["leave"].round(3))),
    )[["start", "end", "episode", "time", "usual", "joins", "flying", "first_row", "last_row"]]


def _fastest(run: Run, stints: Stints) -> tuple[int | None, float]:
    """The fastest recent clean lap, and the metres to its start. With none, the start line."""
    laps = clean_laps(run)
    laps = laps[laps["episode"].isin(stints.steps["episode"])]
    if laps.empty:
        return None, 0.0
    episode = laps.loc[laps["time"].idxmin(), "episode"]
    first = (stints.steps["episode"] == episode).argmax()
    driven = run.steps["progress"].iloc[stints.rows(first)] / 100 * stints.length
    return episode, stints.along[first] - driven


def _clean_passes(
    run: Run, stints: Stints, starts: np.ndarray, fastest: int | None
) -> pd.DataFrame:
    """The whole passes of each piece that stayed on, and how the car entered and left."""
    length = stints.length / len(starts)
    passes = passes_of(stints, starts, np.full(len(starts), length))
    passes["of_fastest"] = passes["episode"] == fastest
    whole = (1 - passes["covered"]) * length < NEAR
    clean = ~passes["stalled"] & (passes["clear"] > STAYS_ON)
    passes = passes[whole & (clean | passes["of_fastest"])]

    entry = run.steps.iloc[stints.rows(passes["enter"])].set_axis(passes.index)
    sets_off = ~passes["flying"] & (entry["progress"] / 100 * stints.length < NEAR)
    # The official clock is already running when the car sets off, a little past its start point.
    clock_start = entry["episode"].map(run.episodes.set_index("episode")["start"])
    waited = entry["time"] - clock_start + STEP_SECONDS
    heading = np.unwrap(run.steps["heading"].to_numpy()[stints.steps["row"]], period=360)
    return passes.assign(
        time=(passes["time"] / passes["covered"]).mask(sets_off, passes["time"] + waited),
        starts_lap=sets_off & (passes["stretch"] == 0),
        entry_heading=stints.at(passes["enter"], heading),
        exit_heading=stints.at(passes["leave"], heading),
        exit_offset=stints.at(passes["leave"], stints.steps["offset"]),
        exit_speed=stints.at(passes["leave"], stints.steps["speed"]),
    )


def _candidates(passes: pd.DataFrame) -> pd.DataFrame:
    """One piece's quickest passes but for the lucky ones, and the fastest lap's."""
    times = passes.loc[passes["flying"], "time"] if passes["flying"].any() else passes["time"]
    good = times.sort_values(kind="stable").iloc[int(LUCKY * len(times)) :].head(CANDIDATES)
    return passes[passes["of_fastest"] | passes.index.isin(good.index)].assign(usual=times.median())


def _stitch(pieces: list[pd.DataFrame]) -> pd.DataFrame:
    """The pass of each piece that makes the quickest lap, and whether it `joins` the next."""
    charges = [_join_charges(before, after) for before, after in pairwise([*pieces, pieces[0]])]
    costs = [own[["time"]].to_numpy() + charge for own, charge in zip(pieces, charges, strict=True)]
    picks = _cheapest_loop(costs)
    joins = pairwise([*picks, picks[0]])
    chosen = [
        own.iloc[[pick]].assign(joins=charge[pick, next_pick] == 0)
        for own, charge, (pick, next_pick) in zip(pieces, charges, joins, strict=True)
    ]
    return pd.concat(chosen, ignore_index=True)


def _join_charges(before: pd.DataFrame, after: pd.DataFrame) -> np.ndarray:
    """A charge in seconds for each pair that does not join, greater the worse it fits."""
    offset, speed, turn = (
        np.abs(before[[f"exit_{name}"]].to_numpy() - after[f"entry_{name}"].to_numpy())
        for name in ("offset", "speed", "heading")
    )
    turn = np.abs((turn + 180) % 360 - 180)
    misfit = np.max([offset / JOIN_OFFSET, speed / JOIN_SPEED, turn / JOIN_HEADING], axis=0)
    # A real lap closes on itself, and a standing start follows nothing.
    really_driven = before[["of_fastest"]].to_numpy() & after["of_fastest"].to_numpy()
    return np.where((misfit <= 1) | really_driven | after["starts_lap"].to_numpy(), 0, misfit)


def _cheapest_loop(costs: list[np.ndarray]) -> list[int]:
    """One choice per stage, where `costs[k][i, j]` joins choice i to the next stage's j.

    It is the Viterbi algorithm, run from every first choice at once so that the loop can close.
    """
    total, back_pointers = costs[0], []  # total[i, j]: the cheapest way from first choice i to j.
    for cost in costs[1:]:
        through = total[:, :, None] + cost
        total = through.min(axis=1)
        back_pointers.append(through.argmin(axis=1))
    first = int(total.diagonal().argmin())
    later, pick = [], first
    for came_from in reversed(back_pointers):
        pick = int(came_from[first, pick])
        later.append(pick)
    return [first, *reversed(later)]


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
    standing = "much the same"
    if pace["start_cost"] > NOTABLE_START:
        standing = f"{pace['standing_lap']:.2f} s"
    words = (
        f"At its recent pace a clean flying lap takes {pace['flying_lap']:.2f} s "
        f"({pace['low']:.2f}-{pace['high']:.2f}), or {standing} from a standing start."
    )
    try:
        lap = best_lap(run)
    except NoDataError as error:
        return f"{words} {error}"
    total = lap["time"].sum()
    real = clean_laps(run)["time"].reindex(recent(run).index).min()  # NaN with no recent lap.
    if total >= real - STEP_SECONDS or is_one_lap(run, lap):
        return f"{words} No passes that join up beat its fastest recent lap, {real:.2f} s."
    words += f" Its good passes join into a lap of {total:.2f} s"
    if not lap["flying"].all():
        words += " from a standing start"
    if not lap["joins"].all():
        words += f", with {counted((~lap['joins']).sum(), 'rough join')}"
    if pd.notna(real):
        words += f"; its fastest recent lap took {real:.2f} s"
    return f"{words}."
