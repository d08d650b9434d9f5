"""What a run knows of its checkpoints, penalties, platform, parent and own files."""

import json

import pandas as pd
import pytest

import analysis_helpers as ah
from analysis_helpers.demo.scenario import Scenario
from analysis_helpers.demo.writing import write_model
from tests.loading.grouping.test_models import UUIDS, console_job, on_aws_job
from tests.writers import csv_text, drive, log_text, metrics_text, model_files, write

REWARD = "raise SystemExit\n\ndef reward_function(params):\n    return 1.0  # größer\n"
NA = pd.NA


def trainer_log(saves, deleted=()):
    lines = [f"Checkpoint> Saving in path=['./agent/{n}_Step-{n * 9}.ckpt']" for n in range(saves)]
    lines += [f"Deleting the frozen models in s3 for the iterations: {set(d)}" for d in deleted]
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    ("files", "on_disk"),
    [
        ({"t.log": trainer_log(7, ["0", "23"])}, [False, True, False, False, True, True, True]),
        ({"t.log": trainer_log(3)}, [True] * 3),
        ({"t.log": trainer_log(2, ["0"])}, [False, NA]),  # It stops before the third iteration.
        ({"t.log": trainer_log(6)}, [NA] * 6),
        ({"t.log": trainer_log(3), "model/1_Step-9.ckpt.index": "x"}, [False, True, False]),
    ],
)
def test_a_checkpoint_exists_by_its_files_or_else_until_its_deletion(tmp_path, files, on_disk):
    run = ah.load_run(write(tmp_path, model_files(drive()) | files))
    assert run.checkpoints["on_disk"].tolist() == on_disk


@pytest.mark.parametrize("separator", ["=", ": ", ": #033[0m", ": \x1b[0m"])
def test_the_checkpoint_that_an_evaluation_restored_is_marked(tmp_path, separator):
    log = f"Restoring from path{separator}./checkpoint/agent/2_Step-18.ckpt\n"
    log += log_text(drive(3, seed=1), JOB_TYPE="EVALUATION")
    write(tmp_path, model_files(drive()) | {"t.log": trainer_log(4), "e.log": log})
    training, evaluation = ah.load_runs(tmp_path)
    assert training.checkpoints.query("restored")["checkpoint"].tolist() == [2]
    assert evaluation.settings.first_checkpoint == 2


def lap_with_penalties(seconds, began=0):
    """One lap that serves these pauses, by the incident before each."""
    statuses = ["prepare"]
    for incident, pause in seconds.items():
        statuses += ["in_progress"] * 5 + [incident] + ["pause"] * int(pause * 15 + 0.5)
    statuses += ["in_progress", "lap_complete"]
    rows = []
    for step, status in enumerate(statuses, 1):
        row = [0, step, step / 10, 0, 0, 0, 1.5, 0, 1, status == "lap_complete", True]
        rows.append([*row, step / 2, 0, 10, began + step / 15, status, 0])
    return csv_text([rows])


def test_training_takes_each_penalty_from_the_latest_evaluation_that_tells(tmp_path):
    laps = {"1": {"off_track": 2, "crashed": 5}, "2": {"off_track": 3}, "3": {}}
    for day, seconds in laps.items():
        path = f"evaluation-2024010{day}000000/evaluation-simtrace/0-iteration.csv"
        write(tmp_path, {path: lap_with_penalties(seconds, began=int(day))})
    runs = ah.load_runs(write(tmp_path, model_files(drive())))
    penalties = [(run.settings.off_track_penalty, run.settings.collision_penalty) for run in runs]
    assert penalties == [(3, 5), (2, 5), (3, None), (None, None)]


def test_a_penalty_that_was_never_served_comes_from_the_parameters(tmp_path):
    log = log_text(drive(3), JOB_TYPE="EVALUATION", OFF_TRACK_PENALTY="1.50", COLLISION_PENALTY="4")
    settings = ah.load_run(write(tmp_path, {"a.log": log})).settings
    assert (settings.off_track_penalty, settings.collision_penalty) == (1.5, 4)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            model_files(drive()) | {"a.log": log_text(drive(), SAGEMAKER_SHARED_S3_PREFIX="x/y/")},
            ("drfc", "x/y", "y"),
        ),
        (console_job("training", 1, UUIDS[0]), ("console", None, UUIDS[0])),
        (on_aws_job("training", "m" * 15, drive(), "m" * 15), ("droa", None, "m" * 15)),
        ({"a.csv": csv_text(drive())}, (None, None, None)),
    ],
)
def test_the_platform_and_what_it_calls_the_model(tmp_path, files, expected):
    settings = ah.load_run(write(tmp_path, files)).settings
    assert (settings.platform, settings.prefix, settings.model_id) == expected


@pytest.mark.parametrize(("bucket", "parent"), [("'some-bucket'", UUIDS[1]), ("None", None)])
def test_a_console_clone_names_its_parent_by_uuid(tmp_path, bucket, parent):
    prefixes = [f"data/models/{uuid}/sagemaker-robomaker-artifacts/" for uuid in UUIDS]
    arguments = f"pretrained_s3_bucket={bucket}, pretrained_s3_prefix='{prefixes[1]}'"
    log = f"Training Worker Args: Namespace({arguments}, s3_prefix='{prefixes[0]}')\n"
    settings = ah.load_run(write(tmp_path, {"t.log": log + trainer_log(1)})).settings
    assert (settings.model_id, settings.parent) == (UUIDS[0], parent)


def test_the_reward_function_and_the_metadata_are_kept_whole(tmp_path):
    metadata = {"action_space": [{"steering_angle": 0, "speed": 1, "index": 0}], "version": "5"}
    metadata["lidar_config"] = {"num_sectors": 64}
    files = {"reward_function.py": REWARD, "custom_files/reward_function.py": REWARD + "# next\n"}
    files["model/model_metadata.json"] = json.dumps(metadata)
    files["a.log"] = f"Action space from file: {metadata['action_space']}\n" + log_text(drive())
    write(tmp_path, model_files(drive()) | files)
    for _ in range(2):
        settings = ah.load_run(tmp_path).settings
        assert (settings.reward_code, settings.model_metadata) == (REWARD, metadata)


def test_a_reward_function_beside_two_training_jobs_is_given_to_neither(tmp_path):
    files = {f"{seed}.log": log_text(drive(seed=seed)) for seed in (1, 2)}
    runs = ah.load_runs(write(tmp_path, files | {"reward_function.py": REWARD}))
    assert [run.settings.reward_code for run in runs] == [None, None]


def test_metrics_give_the_rule_for_the_best_checkpoint_and_count_crashes(tmp_path):
    metrics = json.loads(metrics_text(drive(2))) | {"best_model_metric": "reward"}
    metrics["metrics"][0]["crash_count"] = 3
    run = ah.load_run(write(tmp_path, {"m.json": json.dumps(metrics)}))
    assert run.settings.parameters == {"BEST_MODEL_METRIC": "reward"}
    assert run.metrics["crashes"].fillna(-1).tolist() == [3, -1]


@pytest.mark.parametrize("positions", [["0.1,-1"], ["0.1,-1", "0.25,1"]])
def test_obstacle_positions_are_always_a_list(tmp_path, positions):
    run = ah.load_run(write(tmp_path, {"a.log": log_text(drive(), OBJECT_POSITIONS=positions)}))
    assert run.settings.parameters["OBJECT_POSITIONS"] == positions


def test_the_next_jobs_files_inside_a_model_are_not_taken_for_its_own(tmp_path):
    model = write_model(Scenario("simulated", iterations=1), tmp_path)
    own = ah.load_run(model).settings.hyperparameters
    (model / "custom_files").mkdir()
    (model / "custom_files/hyperparameters.json").write_text(json.dumps(own | {"lr": 1e-7}))
    assert ah.load_run(model).settings.hyperparameters == own
