"""Which actions are idle, and where the car is pressed against the ends of its action space."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.statistics.intervals import Interval, jackknife_ratio, t_interval
from analysis_helpers.common.wording import counted, listed
from analysis_helpers.run.actions_taken import action_list, action_rows, continuous_range, is_binned
from analysis_helpers.run.run import Run, driving, per_run
from analysis_helpers.run.selection import steps_of
from analysis_helpers.topics.actions.use import IDLE
from analysis_helpers.topics.finding import Finding, groups_of, recent, when
from analysis_helpers.topics.training.performance import check_traced

MIN_EPISODES, MIN_STEPS = 8, 500  # Fewer show where those episodes began, and not a habit.
# A limit is saturated if it clearly gets most steps, and this many points more than chance gives.
MOST_STEPS, BEYOND_CHANCE = 50, 20
EDGE = 0.05  # The part of a continuous range that counts as its end.
RANGE_POINTS = 200  # Evenly spaced values that stand for a continuous range.
ROUNDING = 0.011  # Logs round an action's angle and speed to two decimals.


class Limit(NamedTuple):
    """One end of the action space."""

    column: str
    towards: Callable[[np.ndarray], np.ndarray]  # Turns the column so that this end is highest.


LIMITS = {
    "top speed": Limit("throttle", np.positive),
    "lowest speed": Limit("throttle", np.negative),
    "full lock": Limit("steering", np.abs),
}


@per_run
def action_limits(run: Run) -> pd.DataFrame:
    """A row for each end of the action space: top speed, lowest speed and full lock.

    `share` is the percent of recent steps at that `value`, with a 95% interval, and `even` is what
    random actions would give. It is `saturated` if it is clearly used for over half the steps,
    and 20 points more than `even`.
    """
    steps = _recent_steps(run)
    group, rows = groups_of(steps), []
    for name, limit in LIMITS.items():
        if is_binned(run):
            low, high = continuous_range(run, steps, limit.column)
            offered = limit.towards(np.linspace(low, high, RANGE_POINTS))
            edge = offered.max() - EDGE * np.ptp(offered)
        else:
            offered = limit.towards(action_list(run)[limit.column].dropna().to_numpy())
            edge = offered.max() - ROUNDING
        taken = limit.towards(steps[limit.column].to_numpy(float))
        at_limit = pd.Series(taken >= edge).groupby(group)
        even = 100 * np.mean(offered >= edge)
        rows.append((name, abs(offered.max()), *_share(at_limit.sum(), at_limit.size()), even))
    table = pd.DataFrame(rows, columns=["limit", "value", "share", "low", "high", "even"])
    beyond_chance = table["low"] > table["even"] + BEYOND_CHANCE
    return table.assign(saturated=beyond_chance & (table["low"] > MOST_STEPS))


def _recent_steps(run: Run) -> pd.DataFrame:
    episodes = recent(run)
    steps = steps_of(run, episodes)
    steps = steps[driving(steps)]
    if len(episodes) < MIN_EPISODES or len(steps) < MIN_STEPS:
        size = f"{counted(len(steps), 'step')} in {counted(len(episodes), 'episode')}"
        raise NoDataError(f"{size} are too few to judge the action space.")
    return steps


def _share(counts: pd.Series, sizes: pd.Series) -> np.ndarray:
    """The percentage and its 95% interval, from each group's count and number of steps.

    The standard error is a jackknife of the ratio, leaving out one group at a time. It assumes
    that iterations (or episodes, if those are few) are independent, as steps are not.
    """
    percent, error = jackknife_ratio(100.0 * counts.to_numpy(), sizes.to_numpy())
    return np.clip(t_interval(percent, error, len(sizes) - 1), 0, 100)


@per_run
def _action_use(run: Run) -> pd.DataFrame:
    """`action_list`, with each action's `share` of the recent steps and its interval."""
    steps, actions = _recent_steps(run), action_list(run)
    taken = pd.DataFrame({"group": groups_of(steps), "row": action_rows(run, steps)})
    counts = taken.groupby(["group", "row"]).size().unstack(fill_value=0)
    sizes, counts = counts.sum(axis=1), counts.reindex(columns=actions.index, fill_value=0)
    shares = [_share(own, sizes) for _, own in counts.items()]
    return actions.join(pd.DataFrame(shares, columns=["share", "low", "high"]))


def limit_name(limit: pd.Series) -> str:
    """Such as "top speed (2 m/s)", for a row of `action_limits`."""
    unit = "°" if limit["limit"] == "full lock" else " m/s"
    return f"{limit['limit']} ({limit['value']:.3g}{unit})"


def saturated_limit(run: Run) -> str | None:
    """The name of the first end of the action space that is saturated."""
    limits = action_limits(run)
    return next(iter(limits["limit"][limits["saturated"]]), None)


def actions_finding(run: Run) -> Finding:
    """The estimate is a percentage of steps: at the limit, or with the least used action."""
    check_traced(run)
    limits, actions, period = action_limits(run), _action_use(run), when(run, recent(run))
    even = 100 / len(actions)
    idle = actions[actions["high"] < IDLE * even].sort_values("share")
    kind = "parts of the action range" if is_binned(run) else "actions"
    unused = f"{len(idle)} of {len(actions)} {kind} {'is' if len(idle) == 1 else 'are'} idle"
    if limits["saturated"].any():
        limit = limits[limits["saturated"]].iloc[0]
        used = Interval(*limit[["share", "low", "high"]])
        also = f", and {unused}" if len(idle) else ""
        text = (
            f"It asks for its {limit_name(limit)} most of the time. That is {used.estimate:.0f}% "
            f"of steps ({used.low:.0f}-{used.high:.0f}) in {period}{also}."
        )
        return Finding("saturated", text, used)
    least = actions.loc[actions["share"].idxmin()]
    used = Interval(*least[["share", "low", "high"]])
    if len(idle):
        text = (
            f"{unused}. In {period}, under {IDLE * even:.1f}% of steps went to "
            f"{'each of ' * (len(idle) > 1)}{listed(idle['label'], 4)}."
        )
        return Finding("idle", text, used)
    most = limits.loc[(limits["share"] - limits["even"]).idxmax()]
    figures = (
        f"In {period} its most favoured limit, {limit_name(most)}, gets {most['share']:.0f}% of "
        f"steps where chance would give {most['even']:.0f}%, and the least used, "
        f"{least['label']}, gets {least['share']:.1f}%."
    )
    if most["share"] > most["even"] + BEYOND_CHANCE:
        text = f"It leans on its {most['limit']}, though not clearly on most steps."
        return Finding("unclear", f"{text} {figures}", used)
    if not recent(run)["complete"].any():
        text = "Its actions cannot be judged before it finishes laps."
        return Finding("unclear", f"{text} {figures}", used)
    return Finding("balanced", f"It uses the whole range of its actions. {figures}", used)
