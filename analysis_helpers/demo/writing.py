"""Write a simulated model's folder, laid out as DeepRacer-for-Cloud does."""

import json
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from analysis_helpers.demo import formats, jobs, rewards
from analysis_helpers.demo.circuit import WORLD_NAME, layout_track
from analysis_helpers.demo.scenario import Scenario


def write_model(scenario: Scenario, folder: Path) -> Path:
    """Simulate a model into `folder / scenario.name`, and return that path."""
    root = Path(folder) / scenario.name
    hyperparameters, parameters = _hyperparameters(scenario), _parameters(scenario)
    batches: list[pd.DataFrame] = []
    for episodes, steps in jobs.train(scenario):
        if not batches:
            opening = steps[(steps["worker"] == 0) & (steps["iteration"] == 0)]
            log = formats.simulator_log(scenario, hyperparameters, parameters, opening)
            _write(root / "logs" / "deepracer-0_robomaker.1.simulated.log", log)
        _write_traces(root, scenario, steps)
        batches.append(episodes)
    episodes = pd.concat(batches, ignore_index=True)
    for worker, own in episodes.groupby("worker"):
        name = f"TrainingMetrics_{worker}.json" if worker else "TrainingMetrics.json"
        _write(root / "metrics" / name, formats.training_metrics(own))

    saves = _saves(scenario, episodes)
    log = formats.trainer_log(scenario, hyperparameters, episodes[~episodes["greedy"]], saves)
    _write(root / "logs" / "deepracer-0_sagemaker.simulated.log", log)
    best = int(saves["best"].iloc[-1]) - scenario.first_checkpoint
    _write_checkpoints(root / "model", saves, best)
    _write(root / "model" / "model_metadata.json", json.dumps(_metadata(scenario), indent=2))
    _write(root / "ip" / "hyperparameters.json", json.dumps(hyperparameters, indent=2))
    _write_worlds(root, scenario)
    _write(root / "reward_function.py", rewards.SOURCES[scenario.reward])
    _write_evaluations(root, scenario, best)
    return root


def _write(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def _write_worlds(root: Path, scenario: Scenario) -> None:
    """With several layouts each worker has its own parameters, in a file numbered from 1."""
    for worker in range(scenario.workers if len(scenario.layouts) > 1 else 1):
        suffix = f"_{worker + 1}" if len(scenario.layouts) > 1 else ""
        _write(root / f"training_params{suffix}.yaml", _yaml(_parameters(scenario, worker)))
        track = layout_track(scenario.layout_of(worker))
        (track.reversed() if track.is_reversed else track).save(root / f"{track.name}.npy")


def _write_traces(root: Path, scenario: Scenario, steps: pd.DataFrame) -> None:
    rows, keys = formats.trace_rows(steps), steps[["iteration", "worker"]].to_numpy()
    edges = np.flatnonzero(np.diff(keys, axis=0, prepend=-1, append=-1).any(axis=1))
    for start, stop in pairwise(edges):
        iteration, worker = keys[start]
        folder = root / str(worker) if scenario.workers > 1 else root
        path = folder / "training-simtrace" / f"{iteration}-iteration.csv"
        _write(path, formats.trace_csv(rows[start:stop]))


def _saves(scenario: Scenario, episodes: pd.DataFrame) -> pd.DataFrame:
    """A row per checkpoint, with the simulator's best so far: most progress, the later on a tie."""
    greedy = episodes["greedy"]
    driven = np.bincount(episodes["iteration"], episodes["steps"] * ~greedy).cumsum().astype(int)
    numbers = scenario.first_checkpoint + np.arange(scenario.iterations + 1)
    names = [f"{n}_Step-{steps}.ckpt" for n, steps in zip(numbers, [0, *driven], strict=True)]
    saves = pd.DataFrame({"name": names, "number": numbers})
    saves["score"] = episodes[greedy].groupby("iteration")["progress"].mean()
    saves["time"] = episodes[episodes["worker"] == 0].groupby("iteration")["end"].max()
    leads = saves["score"].fillna(0) >= saves["score"].fillna(0).cummax()
    leads.iloc[-1] = False  # The newest checkpoint has not driven yet.
    return saves.assign(best=np.maximum.accumulate(numbers * leads))


def _write_checkpoints(folder: Path, saves: pd.DataFrame, best: int) -> None:
    def entry(row: pd.Series) -> dict[str, Any]:
        score = None if pd.isna(row["score"]) else row["score"]
        return {"name": row["name"], "avg_eval_metric": score, "time_stamp": row["time"]}

    choices = {"best_checkpoint": entry(saves.iloc[best]), "last_checkpoint": entry(saves.iloc[-2])}
    _write(folder / "deepracer_checkpoints.json", json.dumps(choices))
    for row in saves.loc[sorted({best, *saves.index[-4:]})].itertuples():
        for name in f"{row.name}.index", f"model_{row.number}.pb":
            _write(folder / name, "A simulated model has no weights.\n")


def _write_evaluations(root: Path, scenario: Scenario, iteration: int) -> None:
    rng = np.random.default_rng([scenario.seed, 4])
    for number in range(scenario.evaluations):
        steps = jobs.race(scenario, iteration, rng)
        name = f"evaluation-{pd.Timestamp(2026, 3, 1) + pd.Timedelta(hours=number):%Y%m%d%H%M%S}"
        trace = formats.trace_csv(formats.trace_rows(steps))
        _write(root / name / "evaluation-simtrace" / "0-iteration.csv", trace)
        _write(root / "metrics" / "evaluation" / f"{name}.json", formats.evaluation_metrics(steps))
    if scenario.evaluations:
        parameters = {
            "IS_CONTINUOUS": "True",
            "JOB_TYPE": "EVALUATION",
            "MODEL_S3_PREFIX": scenario.name,
            "NUMBER_OF_RESETS": "10000",
            "NUMBER_OF_TRIALS": "3",
            "OFF_TRACK_PENALTY": "3.0",
            "RACE_TYPE": "TIME_TRIAL",
            "WORLD_NAME": WORLD_NAME,
        }
        _write(root / "evaluation_params.yaml", _yaml(parameters))


def _yaml(parameters: dict[str, str]) -> str:
    return "---\n" + "".join(f"'{key}': '{value}'\n" for key, value in parameters.items())


def _parameters(scenario: Scenario, worker: int = 0) -> dict[str, str]:
    track = layout_track(scenario.layout_of(worker))
    return {
        "ALTERNATE_DRIVING_DIRECTION": "False",
        "BEST_MODEL_METRIC": "progress",
        "CHANGE_START_POSITION": "True",
        "JOB_TYPE": "TRAINING",
        "MIN_EVAL_TRIALS": str(scenario.eval_episodes),
        "NUM_WORKERS": str(scenario.workers),
        "RACE_TYPE": "TIME_TRIAL",
        "REVERSE_DIR": str(track.is_reversed),
        "ROUND_ROBIN_ADVANCE_DIST": "0.05",
        "SAGEMAKER_SHARED_S3_BUCKET": "simulated-bucket",
        "SAGEMAKER_SHARED_S3_PREFIX": scenario.name,
        "START_POSITION_OFFSET": "0.0",
        "WORLD_NAME": track.name,
    }


def _hyperparameters(scenario: Scenario) -> dict[str, Any]:
    return {
        "batch_size": 64,
        "beta_entropy": 0.01,
        "discount_factor": scenario.discount,
        "e_greedy_value": 0.05,
        "epsilon_steps": 10000,
        "exploration_type": "categorical",
        "loss_type": "huber",
        "lr": 0.0003,
        "num_episodes_between_training": scenario.episodes_per_iteration,
        "num_epochs": 5,
        "stack_size": 1,
        "term_cond_avg_score": 100000.0,
        "term_cond_max_episodes": 100000,
    }


def _metadata(scenario: Scenario) -> dict[str, Any]:
    return {
        "action_space": scenario.action_space(),
        "sensor": ["FRONT_FACING_CAMERA"],
        "neural_network": "DEEP_CONVOLUTIONAL_NETWORK_SHALLOW",
        "version": "5",
        "training_algorithm": "clipped_ppo",
        "action_space_type": "continuous" if scenario.continuous else "discrete",
    }
