from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import analysis_helpers as ah
from analysis_helpers.demo.scenario import Scenario
from analysis_helpers.demo.writing import write_model


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """Loads the training run of a Scenario with these fields, once."""
    runs = {}

    def load(**fields):
        scenario = Scenario(**fields)
        if scenario not in runs:
            runs[scenario] = ah.load_run(write_model(scenario, tmp_path_factory.mktemp("model")))
        return runs[scenario]

    return load


@pytest.fixture(scope="session")
def demo():
    return ah.load_run("demo", "simulated-centre-line")


@pytest.fixture(scope="session")
def real_jobs(samples):
    """Every real job by the name of its source. Shared, so each one's results are found once."""
    sources = sorted([*samples.glob("deepracer/*"), *samples.glob("more/*")])
    return {
        f"{source.parent.name}/{source.name}": ah.load_runs(source)
        for source in sources
        if source.name != "camera-frames"
    }


@pytest.fixture(scope="session")
def scored(demo):
    """Builds a run of metrics alone, with exactly these exits per lap and flying lap times.

    Each is a number, or a list with one per iteration. `racing` is the same pair for evaluations
    between iterations. A standing start adds 0.5 s. With no lap time, no lap is finished.
    """

    def build(exits, lap=10.0, *, iterations=20, episodes=20, racing=None, **fields):
        shape = np.broadcast(exits, lap).shape or iterations
        phases = [_metrics("training", exits, lap, shape, episodes)]
        if racing:
            phases.append(_metrics("evaluation", *racing, shape, 10))
        tables = "steps", "episodes", "updates", "trainer_episodes", "checkpoints"
        empty = {name: getattr(demo, name).iloc[:0] for name in tables}
        metrics = pd.concat(phases, ignore_index=True)
        return replace(demo, **{**empty, "metrics": metrics, **fields})

    return build


def _metrics(phase, exits, lap, shape, episodes):
    """Every episode covers a lap, and the first of each iteration has all its resets."""
    exits, lap = np.broadcast_to(exits, shape), np.broadcast_to(lap, shape)
    resets = np.zeros((len(exits), episodes))
    resets[:, 0] = exits * episodes
    time = np.repeat(lap + 0.5, episodes)
    return pd.DataFrame({
        "phase": phase, "iteration": np.repeat(np.arange(len(exits)), episodes), "time": time,
        "progress": 100.0, "reward": 1.0, "outcome": "lap_complete", "complete": ~np.isnan(time),
        "resets": resets.ravel(), "crashes": 0.0,
    })  # fmt: skip
