"""Simulated steps and episodes as the text that DeepRacer writes."""

import json
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from analysis_helpers.demo.scenario import Scenario
from analysis_helpers.run.steps import STEP_SECONDS

HEADER = (
    b"episode,steps,X,Y,yaw,steer,throttle,action,reward,done,all_wheels_on_track,progress,"
    b"closest_waypoint,track_len,tstamp,episode_status,pause_duration\n"
)
LABELS = {"lap_complete": "Lap complete", "off_track": "Off track"}
AGENT = "Name=main_level/agent, Worker=0"


def _text(column: pd.Series) -> pa.Array:
    """As Python prints each value."""
    values = column.to_numpy()
    if values.dtype == bool:
        return pa.array(["False", "True"]).take(values.astype(np.int8))
    if len(pd.unique(values[:2000])) < 500:  # Quicker for the columns that repeat.
        codes, kinds = pd.factorize(values)
        return pa.array([str(kind) for kind in kinds.tolist()]).take(codes)
    text = pa.array(values).cast(pa.string())
    if values.dtype != float:
        return text
    return pc.binary_join_element_wise(text, pc.if_else(values % 1 == 0, ".0", ""), "")


def trace_rows(steps: pd.DataFrame) -> pa.Array:
    """A CSV line per step, with its line end."""
    steps = steps.astype({"step": float})
    names = "episode step x y heading steering throttle action reward done on_track progress"
    names += " waypoint length time status pause"
    text: dict[str, Any] = {name: _text(steps[name]) for name in names.split() if name in steps}
    if "action" not in text:  # The unquoted comma is the simulator's own.
        parts = "[", text["steering"], ", ", text["throttle"], "]"
        text["action"] = pc.binary_join_element_wise(*parts, "")
    text["pause"] = pc.binary_join_element_wise(text["pause"], "\n", "")
    return pc.binary_join_element_wise(*(text[name] for name in names.split()), ",")


def trace_csv(rows: pa.Array) -> bytes:
    whole = pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "")
    return HEADER + whole[0].as_buffer().to_pybytes()


def _times(end: float, time: float) -> dict[str, int]:
    end, time = round(1000 * end), round(1000 * time)
    return {"metric_time": end, "start_time": end - time, "elapsed_time_in_milliseconds": time}


def training_metrics(episodes: pd.DataFrame) -> str:
    rows = [
        {
            "reward_score": round(row.reward),
            **_times(row.end, row.time),
            "episode": row.episode + 1,
            "trial": row.trial,
            "phase": "evaluation" if row.greedy else "training",
            "completion_percentage": int(row.progress),
            "episode_status": LABELS[row.status],
        }
        for row in episodes.itertuples()
    ]
    return json.dumps({"metrics": rows, "version": 2.0, "best_model_metric": "progress"})


def evaluation_metrics(steps: pd.DataFrame) -> str:
    rows, start = [], steps["time"].iloc[0] - STEP_SECONDS
    for number, (_, lap) in enumerate(steps.groupby("episode"), 1):
        end, exits = lap["time"].iloc[-1], int((lap["status"] == "off_track").sum())
        counts = {"crash": 0, "immobilized": 0, "off_track": exits, "reversed": 0, "reset": exits}
        rows.append(
            {
                "completion_percentage": 100,
                **_times(end, end - start),
                "episode_status": "Lap complete",
                **{f"{name}_count": count for name, count in counts.items()},
                "trial": number,
            }
        )
        start = end
    return json.dumps({"metrics": rows})


def _settings_lines(scenario: Scenario, hyperparameters: dict[str, Any]) -> list[str]:
    kind = "continuous" if scenario.continuous else "discrete"
    return [
        "Sensor list ['FRONT_FACING_CAMERA'], network DEEP_CONVOLUTIONAL_NETWORK_SHALLOW, "
        f"simapp_version 5.0, training_algorithm clipped_ppo, action_space_type {kind}",
        f"Action space from file: {scenario.action_space()}",
        "Using the following hyper-parameters",
        json.dumps(hyperparameters, indent=2),
    ]


def trainer_log(
    scenario: Scenario, hyperparameters: dict[str, Any], episodes: pd.DataFrame, saves: pd.DataFrame
) -> str:
    """`episodes` are the exploring ones. `saves` has each checkpoint's `name` and the `best`."""
    rng = np.random.default_rng([scenario.seed, 3])
    bucket = f"s3 bucket simulated-bucket with s3 key {scenario.name}"
    arguments = {"s3_prefix": scenario.name}
    if scenario.parent:
        arguments["pretrained_s3_prefix"] = scenario.parent

    def saved(iteration: int) -> list[str]:
        number, name = scenario.first_checkpoint + iteration, saves["name"][iteration]
        best, last = (saves["best"][iteration - 1], number - 1) if iteration else (-1, -1)
        return [
            f"Checkpoint> Saving in path=['./checkpoint_sagemaker/agent/{name}']",
            f"saved intermediate frozen graph: {scenario.name}/model/model_{number}.pb",
            f"Best checkpoint number: {best}, Last checkpoint number: {last}",
        ]

    lines = [
        f"SM_HPS={json.dumps(arguments)}",
        *_settings_lines(scenario, hyperparameters),
        f"[s3] Successfully uploaded hyperparameters to {bucket}/ip/hyperparameters.json.",
        f"[s3] Successfully uploaded ip address to {bucket}/ip/ip.json.",
        "## Creating graph - name: MultiAgentGraphManager",
        *saved(0),
        f"[s3] Successfully uploaded .ready to {bucket}/model/.ready.",
    ]
    totals, paid = episodes["steps"].cumsum().tolist(), episodes["reward"].round(2).tolist()
    size, most = scenario.episodes_per_iteration, 1.9 if scenario.continuous else 2.7
    for iteration in range(scenario.iterations):
        lines += [
            f"Training> {AGENT}, Episode={i + 1}, Total reward={paid[i]}, Steps={totals[i]}, "
            f"Training iteration={iteration}"
            for i in range(iteration * size, (iteration + 1) * size)
        ]
        age = iteration / scenario.iterations if scenario.learns else 1
        spike = 20 if iteration + 1 in scenario.wrecked[:1] else 1
        for epoch, luck in enumerate(rng.standard_normal((hyperparameters["num_epochs"], 3))):
            lines.append(
                f"Policy training> Surrogate loss={0.004 * luck[0] - 0.012 * epoch}, "
                f"KL divergence={spike * 0.008 * (epoch + 0.5) * np.exp(0.25 * luck[1])}, "
                f"Entropy={most * (0.4 + 0.6 * np.exp(-2 * age)) + 0.015 * luck[2]}, "
                f"training epoch={epoch}, learning_rate={hyperparameters['lr']}"
            )
        lines += saved(iteration + 1)
    return "\n".join(lines) + "\n"


def simulator_log(
    scenario: Scenario,
    hyperparameters: dict[str, Any],
    parameters: dict[str, str],
    steps: pd.DataFrame,
) -> str:
    """Worker 0's start-up, and these steps."""
    fetched = "[s3] Successfully downloaded {} from s3 key " + scenario.name + "/{}."
    sensors, actions, *rest = _settings_lines(scenario, hyperparameters)
    lines = [
        f"Starting as worker 0, using world {parameters['WORLD_NAME']}.",
        fetched.format("yaml file", "training_params.yaml"),
        str(parameters),
        sensors,
        "started roslaunch server http://localhost:40001/",
        fetched.format("reward function", "reward_function.py"),
        actions,
        fetched.format("ip config", "ip/ip.json"),
        fetched.format("hyperparameters", "ip/hyperparameters.json"),
        *rest,
        "Checkpoint> Restoring from path=./checkpoint_robomaker/agent/"
        f"{scenario.first_checkpoint}_Step-0.ckpt",
    ]
    for total, row in enumerate(steps.itertuples(), 1):
        if row.step == 1:
            lines.append("Reset agent finished")
            reward = 0.0
        reward += row.reward
        action = f"[{row.steering}, {row.throttle}]" if scenario.continuous else row.action
        lines.append(
            f"SIM_TRACE_LOG:{row.episode},{row.step},{row.x:.4f},{row.y:.4f},{row.heading:.4f},"
            f"{row.steering:.2f},{row.throttle:.2f},{action},{row.reward:.4f},{row.done},"
            f"{row.on_track},{row.progress:.4f},{row.waypoint},{row.length:.2f},{row.time},"
            f"{row.status},0.00\n"
        )
        if row.done:
            lines.append(
                f"Training> {AGENT}, Episode={row.episode + 1}, Total reward={reward:.2f}, "
                f"Steps={total}, Training iteration=0"
            )
    return "\n".join(lines) + "\n"
