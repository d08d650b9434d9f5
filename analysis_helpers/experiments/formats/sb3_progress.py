"""Stable-Baselines3's progress.csv: a row each time its logger writes."""

import numpy as np

from analysis_helpers.experiments.formats.format import Fetched, Format, Found, read_csv
from analysis_helpers.experiments.formats.headers import Layout
from analysis_helpers.experiments.formats.joining import carried_on, changes, in_order_of
from analysis_helpers.experiments.trials import Columns, Trial, with_standard_columns

_STEPS, _CLOCK, _ITERATIONS = "time/total_timesteps", "time/time_elapsed", "time/iterations"
_NAMES = {
    "step": _STEPS,
    "episode": "time/episodes",
    "time": _CLOCK,
    "episode_return": "rollout/ep_rew_mean",
    "evaluation_return": "eval/mean_reward",
    "episode_length": "rollout/ep_len_mean",
}
_LAYOUT = Layout("sb3", [{_STEPS}], [*_NAMES.values(), _ITERATIONS, "time/fps"])


def _read(found: Found, fetched: Fetched) -> list[Trial]:
    numbers = read_csv(found.data[0], fetched, _LAYOUT)
    logged = numbers.logged
    if _STEPS not in logged:
        return [Trial(problems=numbers.problems)]
    if _was_sorted(logged):
        logged = in_order_of(logged[_STEPS], logged)
    columns = with_standard_columns(logged, **{own: logged.get(n) for own, n in _NAMES.items()})
    return [Trial(columns | _over_all_sessions(columns), problems=numbers.problems)]


def _was_sorted(logged: Columns) -> bool:
    """Steps also fall where training starts again, but then some count comes round twice."""
    timed = ~np.isnan(logged.get(_CLOCK, logged[_STEPS]))  # An evaluation's row has no clock.
    counts = [logged[n][timed] for n in (_STEPS, _NAMES["episode"], _ITERATIONS) if n in logged]
    return all(len(np.unique(count)) == len(count) for count in counts)


def _over_all_sessions(columns: Columns) -> Columns:
    """Each call of `learn` restarts the clock and the iterations, and by default the counts."""
    restarts = {axis: changes(columns[axis]) < 0 for axis in ("step", "episode", "time")}
    if _ITERATIONS in columns:  # The clock, in whole seconds, need not fall after a short session.
        restarts["time"] |= changes(columns[_ITERATIONS]) <= 0
    return {axis: carried_on(columns[axis], rows) for axis, rows in restarts.items()}


FORMAT = Format("sb3", "Stable-Baselines3", _read, _LAYOUT)
