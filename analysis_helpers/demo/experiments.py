"""Simulated experiments in the real formats: a Ray Tune sweep, and Coach traces that diverge."""

import csv
import json
from pathlib import Path
from typing import Literal

import numpy as np

from analysis_helpers.demo.sample import made_once
from analysis_helpers.sources.files import Source

# For each learning rate, the return that it reaches and the iterations to get half way there.
SWEEP = {0.0001: (330, 55), 0.0003: (460, 30), 0.001: (300, 14)}
SEEDS = 5
DIVERGES_AT = 37


def experiments_folder() -> Path:
    """The folder that holds `simulated-sweep` and `simulated-traces`, written on first use."""
    return made_once("experiments", _write_experiments)


def resolve_demo(source: Source, which: Literal["sweep", "golden", "new"]) -> Source:
    """The source as it is, or in place of "demo" the simulated sweep, or golden or new traces."""
    if source != "demo":
        return source
    inside = "simulated-sweep" if which == "sweep" else f"simulated-traces/{which}"
    return experiments_folder() / inside


def _write_experiments(folder: Path) -> None:
    write_sweep(folder / "simulated-sweep")
    for side in ("golden", "new"):
        for seed, name in enumerate(("Acrobot_DQN", "CartPole_DQN", "CartPole_PPO")):
            changed = side == "new" and name == "CartPole_DQN"
            _write_trace(folder / "simulated-traces" / side / name, seed, changed)


def write_sweep(folder: Path, seeds: int = SEEDS, iterations: int = 120) -> None:
    """A trial for each learning rate and seed, with params.json and result.json."""
    for number in range(len(SWEEP) * seeds):
        rate, seed = list(SWEEP)[number // seeds], number % seeds
        name = f"PPO_Simulated-v0_5eed0_{number:05}_{number}_lr={rate:.4f},seed={seed}"
        trial = folder / f"{name}_2025-01-01_12-00-00"
        trial.mkdir(parents=True)
        config = {"env": "Simulated-v0", "gamma": 0.99, "lr": rate, "seed": seed}
        (trial / "params.json").write_text(json.dumps(config, indent=2), "utf-8")
        results = _results(np.random.default_rng(number), rate, iterations)
        lines = (json.dumps(result | {"config": config}) + "\n" for result in results)
        (trial / "result.json").write_text("".join(lines), "utf-8")


def _results(random: np.random.Generator, rate: float, iterations: int) -> list[dict]:
    top, half_way = np.array(SWEEP[rate]) * random.normal(1, 0.1, 2)
    results, drift, episodes, seconds = [], 0.0, 0, 0.0
    for iteration in range(1, iterations - int(random.integers(12)) + 1):
        drift = 0.8 * drift + random.normal(0, 0.035)
        share = iteration**3 / (iteration**3 + half_way**3)
        mean = (20 + top * share) * (1 + drift)
        episodes += round(4000 / mean)
        seconds += random.uniform(4, 5)
        results.append(
            {
                "env_runners": {
                    "episode_return_mean": mean,
                    "episode_len_mean": mean,
                    "num_episodes_lifetime": episodes,
                },
                "learners": {"default_policy": {"entropy": 0.69 - 0.3 * share + drift / 9}},
                "num_env_steps_sampled_lifetime": 4000.0 * iteration,
                "training_iteration": iteration,
                "time_total_s": seconds,
                "hostname": "simulated-host",
            }
        )
        if iteration % 10 == 0:
            score = mean * random.normal(1.08, 0.04)
            results[-1]["evaluation"] = {"env_runners": {"episode_return_mean": score}}
    return results


def _write_trace(folder: Path, seed: int, changed: bool) -> None:
    """A changed trace's loss drifts from DIVERGES_AT on, and its episodes follow later."""
    random, episode = np.random.default_rng(seed), np.arange(1, 121)
    drift = changed * np.clip(episode - DIVERGES_AT + 1, 0, None) ** 2 / 12_000
    loss = np.exp(-episode / 60 + random.normal(0, 0.1, 120)) * (1 + drift)
    lengths = (15 + episode * random.uniform(0.8, 1.6, 120) * (1 - drift.round(1) / 2)).round()
    columns = {
        "Episode #": episode,
        "In Heatup": np.zeros(120),
        "Episode Length": lengths,
        "Total steps": lengths.cumsum(),
        "Training Reward": lengths,
        "Loss/Mean": loss,
    }
    folder.mkdir(parents=True)
    with (folder / "trace.csv").open("w", newline="", encoding="utf-8") as stream:
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        csv.writer(stream).writerows([columns, *rows])
