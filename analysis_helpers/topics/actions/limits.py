"""Which actions are idle, and where the car is pressed against the ends of its action space."""

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.statistics.intervals import Interval, jackknife_ratio, t_interval
from analysis_helpers.common.wording import counted, listed
from analysis_helpers.run.actions_taken import action_list, action_rows, is_binned
from analysis_helpers.run.run import Run, driving, per_run
from analysis_helpers.run.selection import steps_of
from analysis_helpers.topics.actions.use import IDLE
from analysis_helpers.topics.finding import Finding, groups_of, recent, when
from analysis_helpers.topics.training.performance import check_traced

MIN_EPISODES, MIN_STEPS = 8, 500
PRESSED = 0.2  # How far beyond its even share a limit must be used.
EDGE = 0.05  # The part of a continuous range that counts as its end.
# What to do about each limit, for a car that seldom finishes and for one that often does.
_CURES = {
    "top speed": ("lower the top speed until it finishes laps", "raise the top speed"),
    "lowest speed": (
        "try lower speeds, as it seldom finishes",
        "reward speed, or raise the lowest",
    ),
    "full lock": ("reward smoother steering, and try lower speeds", "reward smoother steering"),
}


def action_limits(run: Run) -> pd.DataFrame:
    """A row for each end of the action space: top speed, lowest speed and full lock.

    `share` is the percent of recent steps at that `value`, with a 95% interval, and `even` is what
    random actions would give. It is `saturated` if it is clearly used for over half the steps,
    and 20 points more than `even`.
    """
    return _use(run)[0].copy()


@per_run
def _use(run: Run) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`action_limits`, and each action's `share` with its interval."""
    episodes = recent(run)
    steps = steps_of(run, episodes)
    steps = steps[driving(steps)]
    if len(episodes) < MIN_EPISODES or len(steps) < MIN_STEPS:
        more = "Train on." if run.kind == "training" else "Open the training run, or drive 10 laps."
        size = f"{counted(len(steps), 'step')} in {counted(len(episodes), 'episode')}"
        raise NoDataError(f"{size} are too few to judge the action space. {more}")
    space, group = action_list(run), groups_of(steps)
    sizes = np.bincount(group)

    def share(counts: np.ndarray) -> np.ndarray:
        return np.clip(t_interval(*jackknife_ratio(100.0 * counts, sizes), len(sizes) - 1), 0, 100)

    ranges = run.settings.action_space if isinstance(run.settings.action_space, dict) else {}
    rows = []
    for name, column, key, sign in (
        ("top speed", "throttle", "speed", 1),
        ("lowest speed", "throttle", "speed", -1),
        ("full lock", "steering", "steering_angle", 0),
    ):
        taken = steps[column].to_numpy(float)
        offered = space[column].dropna().to_numpy(float)
        if is_binned(run):
            ends = ranges.get(key, {})
            offered = np.linspace(ends.get("low", taken.min()), ends.get("high", taken.max()), 200)
        taken, offered = (sign * v if sign else np.abs(v) for v in (taken, offered))
        edge = offered.max() - (EDGE * np.ptp(offered) if is_binned(run) else 0.011)
        counts = np.bincount(group, taken >= edge)
        rows.append((name, abs(offered.max()), *share(counts), 100 * np.mean(offered >= edge)))
    limits = pd.DataFrame(rows, columns=["limit", "value", "share", "low", "high", "even"])
    limits["saturated"] = limits["low"] > np.maximum(limits["even"] + 100 * PRESSED, 50)

    action = action_rows(run, steps)
    counts = np.bincount(
        (action * len(sizes) + group)[action >= 0], minlength=len(space) * len(sizes)
    )
    shares = [share(own) for own in counts.reshape(len(space), -1)]
    return limits, space.join(pd.DataFrame(shares, columns=["share", "low", "high"]))


def limit_name(limit: pd.Series) -> str:
    """Such as "top speed (2 m/s)", for a row of `action_limits`."""
    unit = "°" if limit["limit"] == "full lock" else " m/s"
    return f"{limit['limit']} ({limit['value']:.3g}{unit})"


def actions_finding(run: Run) -> Finding:
    """The estimate is a percentage of steps: at the limit, or with the least used action."""
    check_traced(run)
    (limits, actions), period = _use(run), when(run, recent(run))
    even = 100 / len(actions)
    idle = actions[actions["high"] < IDLE * even].sort_values("share")
    kind = "parts of the action range" if is_binned(run) else "actions"
    unused = f"{len(idle)} of {len(actions)} {kind} {'is' if len(idle) == 1 else 'are'} idle"
    if limits["saturated"].any():
        limit = limits[limits["saturated"]].iloc[0]
        used = Interval(*limit[["share", "low", "high"]])
        also = f", and {unused}" if len(idle) else ""
        text = (
            f"The car asks for {limit_name(limit)} on {used.estimate:.0f}% of steps "
            f"({used.low:.0f}-{used.high:.0f}) in {period}{also}. "
        )
        cure = _CURES[limit["limit"]][bool(recent(run)["complete"].tail(60).mean() >= 0.25)]
        return Finding("saturated", f"{text}In a clone, {cure}.", used)
    least = actions.loc[actions["share"].idxmin()]
    used = Interval(*least[["share", "low", "high"]])
    if len(idle):
        cure = "A clone must keep the number of actions, so move idle ones nearer those it uses."
        if is_binned(run):
            cure = "Narrow the ranges only if a whole speed or angle goes unused."
        text = (
            f"{unused} in {period} (under {IDLE * even:.1f}% of steps): {listed(idle['label'], 4)}."
        )
        return Finding("idle", f"{text} {cure}", used)
    most = limits.loc[(limits["share"] - limits["even"]).idxmax()]
    text = (
        f"No action is clearly idle or saturated in {period}: the least used, {least['label']}, "
        f"gets {least['share']:.1f}% of steps, and the most favoured limit, {limit_name(most)}, "
        f"gets {most['share']:.0f}% where chance would give {most['even']:.0f}%"
    )
    text += ", but under half. " if most["even"] + 100 * PRESSED < most["share"] < 50 else ". "
    if not recent(run)["complete"].any():
        return Finding("unclear", text + "Judge the action space once it finishes laps.", used)
    return Finding("balanced", text + "Keep the action space.", used)
