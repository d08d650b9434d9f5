"""How a model does on each track and direction that it trained on, and which is the weakest."""

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.statistics.intervals import Interval, t_interval
from analysis_helpers.common.wording import between, counted, listed
from analysis_helpers.run.run import Run
from analysis_helpers.run.sections import require_track
from analysis_helpers.run.selection import iteration_span
from analysis_helpers.topics.corners.exits import exit_table
from analysis_helpers.topics.finding import FALSE_ALARMS, Finding, groups_of, recent
from analysis_helpers.topics.training.performance import tally

WEAK_RATIO = 1.2  # With thousands of episodes, a smaller difference is clear but not worth a job.
EVEN_RATIO = 1.75  # The tracks are called even only if no larger difference is plausible.
MIN_EPISODES = 10  # On each track.
HALF_EXIT = 0.5  # Added to each count, so that a track with no exit has a ratio (Haldane).


def track_table(run: Run) -> pd.DataFrame:
    """A row per track and direction, from the recent episodes, in the order of `run.tracks`.

    `exits` include crashes, and `exits_per_100m` compares tracks of any length. `lap_time` is the
    median clean lap in seconds, and `most_exits` names the corner or straight that has the most.
    """
    episodes = _compared(run)
    parts = (run.select(episodes=own) for _, own in episodes.groupby("track"))
    return _rates(run, episodes).assign(most_exits=[_most_exits(part) for part in parts])


def _rates(run: Run, episodes: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for number, own in episodes.groupby("track"):
        counts, laps = _counts(own), own[own["complete"] & (own["resets"] == 0)]
        rows.append(
            {
                "track": run.placement.names[number],
                "workers": listed(np.unique(own["worker"])),
                "episodes": len(own),
                "completion_rate": own["complete"].mean(),
                "exits": int(counts["exits"].sum()),
                "exits_per_100m": 100 * counts["exits"].sum() / counts["metres"].sum(),
                "lap_time": laps["time"].median(),
            }
        )
    return pd.DataFrame(rows)


def tracks_finding(run: Run) -> Finding:
    """The estimate is the weakest track's exits per metre, as a multiple of the other tracks'."""
    if len(run.tracks) < 2:
        raise NoDataError("It drove one track in one direction, so there is none to compare.")
    episodes = _compared(run)
    table = _rates(run, episodes)
    if len(table) < 2 or table["episodes"].min() < MIN_EPISODES:
        raise NoDataError(f"It takes {MIN_EPISODES} recent episodes on each track to compare them.")
    weakest = table.loc[table["exits_per_100m"].idxmax()]
    on_weakest = episodes["track"] == run.placement.names.index(weakest["track"])
    ratio = _rate_ratio(episodes, on_weakest, len(table))
    rates = listed(f"{t.exits_per_100m:.1f} on {t.track}" for t in table.itertuples())
    figures = f"Exits per 100 m in {iteration_span(episodes)}: {rates}."
    if not table["exits"].any():
        clean = f"It never left any of its {len(table)} tracks in {iteration_span(episodes)}."
        return Finding("even", clean)
    if ratio.low > 1 and ratio.estimate > WEAK_RATIO:
        others = listed(table.loc[table["track"] != weakest["track"], "track"], 3)
        text = (
            f"Its weakest track is {weakest['track']}. For the distance, it fails there "
            f"{ratio.estimate:.1f} times as often ({between(ratio.low, ratio.high)}) as on "
            f"{others}. {figures}"
        )
        return Finding("weak", text, ratio)
    if ratio.high < EVEN_RATIO:
        return Finding("even", f"None of its {len(table)} tracks is much weaker. {figures}", ratio)
    exits = counted(table["exits"].sum(), "exit")
    text = f"{weakest['track']} looks the weakest, but {exits} cannot show that. {figures}"
    return Finding("unclear", text, ratio)


def _compared(run: Run) -> pd.DataFrame:
    """The recent episodes with their `track`, of the iterations that drove every one of those.

    A model that is still learning would look worse on a track whose worker stopped early.
    """
    episodes = recent(run)
    require_track(run)  # Raises the sentence for a run that has none.
    episodes = episodes.assign(track=run.placement.track_of[episodes.index]).query("track >= 0")
    tracks = episodes.groupby("iteration")["track"].transform("nunique")
    if episodes.empty:
        raise NoDataError("No track fits the recent episodes.")
    return episodes[tracks == tracks.max()]


def _counts(episodes: pd.DataFrame, groups: np.ndarray | int = 0) -> pd.DataFrame:
    """The `exits` and `metres` of each group of episodes."""
    each = tally(episodes.assign(iteration=np.arange(len(episodes))))
    metres = each["driven"] * episodes["track_length"].to_numpy()
    return each.assign(metres=metres, group=groups).groupby("group")[["exits", "metres"]].sum()


def _most_exits(part: Run) -> str | None:
    try:
        table = exit_table(part)
    except NoDataError:
        return None
    return table.loc[table["exits"].idxmax(), "section"] if table["exits"].any() else None


def _rate_ratio(episodes: pd.DataFrame, chosen: pd.Series, tracks: int) -> Interval:
    """The chosen episodes' exits per metre over the others', with a t interval on a log scale.

    Its error is the delete-one-iteration jackknife's, which allows for checkpoints that differ, and
    never less than Poisson counts alone would give.
    """
    groups = groups_of(episodes)
    ours, theirs = (
        _counts(episodes[side], groups[side]).reindex(np.unique(groups), fill_value=0)
        for side in (chosen.to_numpy(), ~chosen.to_numpy())
    )

    def log_rate(counts: pd.DataFrame | pd.Series) -> np.ndarray:
        return np.log((counts["exits"] + HALF_EXIT) / counts["metres"])

    without_each = log_rate(ours.sum() - ours) - log_rate(theirs.sum() - theirs)
    jackknife = (len(ours) - 1) * np.var(without_each)
    poisson = sum(1 / (side["exits"].sum() + HALF_EXIT) for side in (ours, theirs))
    estimate = float(log_rate(ours.sum()) - log_rate(theirs.sum()))
    level = 1 - 2 * FALSE_ALARMS / tracks  # Bonferroni. Only its lower end raises an alarm.
    found = t_interval(estimate, np.sqrt(max(jackknife, poisson)), len(ours) - 1, level)
    return Interval(*np.exp(found).tolist())
