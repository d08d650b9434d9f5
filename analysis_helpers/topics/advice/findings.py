"""All the answers for a run, as one table."""

from collections.abc import Callable

import pandas as pd

from analysis_helpers.run.run import Run
from analysis_helpers.topics.actions.limits import actions_finding
from analysis_helpers.topics.advice.checkpoints import checkpoint_finding
from analysis_helpers.topics.advice.forecast import forecast_finding
from analysis_helpers.topics.advice.race_format import LAPS, PENALTY, check_format
from analysis_helpers.topics.corners.exits_finding import exits_finding
from analysis_helpers.topics.corners.time_loss_finding import time_loss_finding
from analysis_helpers.topics.finding import Finding, ask
from analysis_helpers.topics.health.trust import health_finding
from analysis_helpers.topics.reward.alignment import alignment_finding
from analysis_helpers.topics.training.trend_findings import completion_finding, pace_finding

# Every verdict, the most pressing first.
URGENCY = (
    *("failed", "worsening", "pays_slow", "clear", "close", "found", "improving", "flat"),
    *("estimated", "warning", "saturated", "idle", "spread", "pays_fast", "even", "none"),
    *("balanced", "ok", "unclear"),
)


def findings(run: Run, *, laps: int = LAPS, penalty: float = PENALTY) -> pd.DataFrame:
    """A row per topic, always all nine: `topic`, `verdict`, `estimate`, `low`, `high`, `text`.

    The race has `laps` laps, and each exit costs `penalty` seconds. Where the data cannot say,
    the verdict is "unclear" and the text says what would settle it. docs/findings.md gives each
    topic's verdicts, unit and method. The same run always gives the same table.
    """
    check_format(laps, penalty)
    key = (findings, laps, penalty)
    if key not in run.memo:
        topics: dict[str, Callable[[Run], Finding]] = {
            "health": health_finding,
            "completion_trend": completion_finding,
            "pace_trend": pace_finding,
            "checkpoint": lambda run: checkpoint_finding(run, laps, penalty),
            "time_loss": time_loss_finding,
            "exits": exits_finding,
            "reward_alignment": alignment_finding,
            "actions": actions_finding,
            "forecast": lambda run: forecast_finding(run, laps, penalty),
        }
        run.memo[key] = ask(topics, run)
    return run.memo[key].copy()


def by_urgency(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of `findings`, the most important first."""
    return table.sort_values("verdict", key=lambda v: v.map(URGENCY.index), kind="stable")
