"""Turn stints into the episodes of a training job and the laps of a race."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from analysis_helpers.demo import rewards
from analysis_helpers.demo.circuit import circuit, layout_track
from analysis_helpers.demo.driving import drive, share_of_width
from analysis_helpers.demo.scenario import GREEDY_EXITS, GREEDY_PACE, Scenario
from analysis_helpers.run.steps import STEP_SECONDS

BATCH = 1500  # Episodes at a time.
UPDATE_SECONDS = 9.0  # The simulator's clock runs on while the trainer learns.


def _plan(scenario: Scenario) -> pd.DataFrame:
    """A row per episode, in the order driven. Worker 0 evaluates after each iteration."""
    each, extra = divmod(scenario.episodes_per_iteration, scenario.workers)
    rows = []
    for iteration in range(scenario.iterations):
        for worker in range(scenario.workers):
            count = each + (worker < extra)
            for trial in range(count):
                episode = iteration * count + trial
                start = (worker / scenario.workers + 0.05 * episode) % 1
                rows.append((iteration, worker, episode, trial + 1, False, start))
            for trial in range(scenario.eval_episodes if worker == 0 else 0):
                rows.append((iteration, 0, (iteration + 1) * count - 1, trial + 1, True, 0.0))
    columns = ["iteration", "worker", "episode", "trial", "greedy", "start"]
    return pd.DataFrame(rows, columns=columns)


def train(scenario: Scenario) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """The episodes and traced steps of a training job, some whole iterations at a time."""
    rng = np.random.default_rng([scenario.seed, 2])
    truth, plan = scenario.checkpoints(), _plan(scenario)
    clocks = np.full(scenario.workers, 25.0)
    together = BATCH // scenario.episodes_per_iteration + 1
    for _, batch in plan.groupby(plan["iteration"] // together):
        episodes = batch.reset_index(drop=True)
        greedy, worker = episodes["greedy"].to_numpy(), episodes["worker"].to_numpy()
        pace, exits = truth[["pace", "exits"]].to_numpy()[episodes["iteration"]].T
        pace, exits = pace * GREEDY_PACE**greedy, exits * GREEDY_EXITS**greedy
        steps = _drive_each_layout(scenario, rng, episodes.assign(pace=pace, exits=exits))
        steps["reward"] = rewards.pay(scenario.reward, steps)

        stint = steps["stint"].to_numpy()
        last = steps[np.diff(stint, append=-1) != 0].reset_index(drop=True)
        episodes[["steps", "progress", "status"]] = last[["step", "progress", "status"]]
        episodes["reward"] = np.bincount(stint, steps["reward"])
        episodes["time"] = (last["time"] + STEP_SECONDS).round(3)
        wait = 0.07 + UPDATE_SECONDS * ((episodes["trial"] == 1) & ~greedy)
        taken = (episodes["time"] + wait).groupby(worker)
        episodes["end"] = (clocks[worker] + taken.cumsum()).round(3)
        clocks += np.bincount(worker, episodes["time"] + wait, scenario.workers)

        began = (episodes["end"] - last["time"]).to_numpy()
        steps["time"] = (steps["time"] + began[stint]).round(3)
        for name in "iteration", "worker", "episode":
            steps[name] = episodes[name].to_numpy()[stint]
        steps["done"] = steps["status"].isin(["lap_complete", "off_track"])
        yield episodes, steps[~greedy[stint]].assign(pause=0.0)


def _drive_each_layout(
    scenario: Scenario, rng: np.random.Generator, episodes: pd.DataFrame
) -> pd.DataFrame:
    """The steps of a stint for each of these episodes, on its worker's track."""
    parts = []
    for layout, own in episodes.groupby(episodes["worker"].map(scenario.layout_of)):
        # Every layout is as risky, metre for metre, unless it is the weak one.
        risk = layout_track(layout).length / circuit().length
        risk *= scenario.weak_by if layout == scenario.weak_layout else 1
        start, pace, exits = own[["start", "pace", "exits"]].to_numpy().T
        steps = drive(replace(scenario, layouts=(layout,)), rng, start, pace, exits * risk)
        share = 0.0 if scenario.reward == "even" else share_of_width(steps, layout)
        parts.append(steps.assign(stint=own.index.to_numpy()[steps["stint"]], share=share))
    return pd.concat(parts).sort_values("stint", kind="stable", ignore_index=True)


def race(
    scenario: Scenario,
    iteration: int,
    rng: np.random.Generator,
    laps: int = 3,
    penalty: float = 3.0,
) -> pd.DataFrame:
    """The steps of a continuous evaluation of one iteration's checkpoint, with resets."""
    pace, exits = scenario.checkpoints()[["pace", "exits"]].to_numpy()[[iteration]].T
    parts: list[pd.DataFrame] = []
    covered, clock = 0.0, 6.0
    while covered < laps:
        start = np.array([covered])
        part = drive(scenario, rng, start, pace * GREEDY_PACE, exits * GREEDY_EXITS, laps - covered)
        part["pause"] = 0.0
        if parts:  # Put back on the centre line, the car serves its penalty.
            ticks = np.arange(max(round(penalty / STEP_SECONDS), 1))
            held = part.iloc[ticks * 0].assign(
                time=ticks * STEP_SECONDS, pause=penalty - ticks * STEP_SECONDS
            )
            held.loc[:, "status"] = "pause"
            part = pd.concat(
                [held, part.iloc[1:].assign(time=part["time"] + ticks[-1] * STEP_SECONDS)]
            )
        part = part.assign(time=part["time"] + clock, progress=part["progress"] + 100 * covered)
        finished = part["status"].iloc[-1] == "lap_complete"
        covered, clock = part["progress"].iloc[-1] / 100, part["time"].iloc[-1] + STEP_SECONDS
        parts.append(part)
        if finished:
            break
    steps = pd.concat(parts, ignore_index=True)
    # The row that crosses the line still belongs to the lap that it ends.
    lap = np.minimum(steps["progress"].cummax().shift(fill_value=0) // 100, laps - 1).astype(int)
    steps["progress"] = np.minimum(steps["progress"] - 100 * lap, 100)
    steps.loc[steps.index[-1], ["progress", "status"]] = 100.0, "lap_complete"
    steps = steps.assign(episode=lap, step=steps.index + 1, time=steps["time"].round(3))
    steps = steps.assign(done=steps["status"] == "lap_complete", share=share_of_width(steps))
    return steps.assign(reward=rewards.pay("slow", steps))
