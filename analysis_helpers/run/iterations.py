"""The table of iterations."""

import pandas as pd


def summarise_iterations(
    episodes: pd.DataFrame, metrics: pd.DataFrame, first_checkpoint: int | None
) -> pd.DataFrame:
    """A row per iteration that has episodes. A training job with only metrics uses those."""
    trained = metrics[metrics["phase"] == "training"]
    driven = episodes if len(episodes) or trained.empty else trained.assign(steps=0)
    spreads = {
        f"{name}_{how}": (name, how)
        for name in ("reward", "progress", "time")
        for how in ("mean", "std")
    }
    table = _by_iteration(driven).agg(
        episodes=("progress", "size"),
        steps=("steps", "sum"),
        **spreads,
        laps=("complete", "sum"),
        completion_rate=("complete", "mean"),
        lap_time_mean=("lap_time", "mean"),
        lap_time_best=("lap_time", "min"),
    )
    tested = metrics[(metrics["phase"] == "evaluation") & (len(trained) > 0)]
    evaluation = _by_iteration(tested).agg(
        eval_episodes=("progress", "size"),
        eval_progress=("progress", "mean"),
        eval_reward=("reward", "mean"),
        eval_completion_rate=("complete", "mean"),
        eval_lap_time=("lap_time", "mean"),
    )
    table = table.join(evaluation).reset_index()
    table["eval_episodes"] = table["eval_episodes"].fillna(0).astype(int)
    table.insert(1, "checkpoint", table["iteration"] + (first_checkpoint or 0))
    return table


def _by_iteration(rows: pd.DataFrame) -> "pd.api.typing.DataFrameGroupBy":
    return rows.assign(lap_time=rows["time"].where(rows["complete"])).groupby("iteration")
