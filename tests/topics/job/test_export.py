import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import analysis_helpers as ah
from analysis_helpers.cli import main
from analysis_helpers.run.prefixes import next_name, plain_name
from analysis_helpers.topics.advice.step import Change, NextStep
from analysis_helpers.topics.job.export import export_job, write_job
from analysis_helpers.topics.job.run_env import run_env
from analysis_helpers.topics.job.widgets import export_button

needs_bash = pytest.mark.skipif(os.name != "posix" or not shutil.which("bash"), reason="no bash")
MODEL = "simulated-centre-line"
SLOWER = Change("actions", "lower speeds", "Slow down.", "It slides.", {2: {"speed": 2.4}})
GENTLER = Change("hyperparameters", "a lower rate", "Lower it.", "It collapsed.", {"lr": 1e-4})
STARTS = Change("starts", "other starts", "Move them.", "T5.", {"START_POSITION_OFFSET": 0.42})
# A stand-in for DeepRacer-for-Cloud. It reads run.env in the same way: word by word, through eval.
CLOUD = """
dr-update() { for word in $(grep -v '^#' "$DR_CONFIG"); do eval "export $word"; done; }
dr-upload-custom-files() { cp -R "$DR_DIR/custom_files" "$DR_DIR/uploaded"; }
dr-start-training() { dr-update; env > "$DR_DIR/training"; }
dr-start-evaluation() { dr-update; env > "$DR_DIR/evaluation"; }
dr-update
"""
OWN_ENV = """DR_CAR_NAME=Mine
DR_LOCAL_S3_MODEL_PREFIX=other
DR_LOCAL_S3_PRETRAINED_PREFIX=grandparent
DR_LOCAL_S3_METRICS_PREFIX=$DR_LOCAL_S3_MODEL_PREFIX/metrics"""


def step(action, checkpoint=None, alias=None, *changes):
    return NextStep("label", action, "Do it. Because.", checkpoint, alias, changes, ("The cure.",))


def altered(run, **settings):
    return replace(run, settings=replace(run.settings, **settings))


def variables(path):
    return dict(re.findall(r"^(DR_\w+)=(.*)$", path.read_text(), re.MULTILINE))


def document(folder, name):
    return json.loads((folder / "custom_files" / name).read_text())


def follow_the_page(job, cloud):
    """Run the page's commands for DeepRacer-for-Cloud."""
    (cloud / "custom_files").mkdir(parents=True)
    (cloud / "custom_files" / "reward_function.py").write_text("mine")
    (cloud / "run.env").write_text(OWN_ENV)
    script = cloud / "scripts" / "upload" / "upload-model.sh"
    script.parent.mkdir(parents=True)
    script.write_text('#!/bin/sh\n{ echo "DR_FLAGS=$*"; env; } > "$DR_DIR/copy"\n')
    script.chmod(0o755)
    part = (job / "README.md").read_text("utf-8").split("## In DeepRacer on AWS")[0]
    commands = "\n".join(re.findall(r"^```bash\n(.*?)^```", part, re.DOTALL | re.MULTILINE))
    env = {"PATH": os.environ["PATH"], "DR_DIR": str(cloud), "DR_CONFIG": str(cloud / "run.env")}
    aws = 'aws() { cp "$DR_CONFIG" custom_files/reward_function.py; }\n'
    subprocess.run(["bash", "-ec", aws + CLOUD + commands], cwd=job, env=env, check=True)


def test_a_clone_changes_what_was_advised_and_nothing_else(demo, tmp_path):
    write_job(demo, tmp_path, step=step("clone", 27, "best", SLOWER, GENTLER))
    expected = json.loads(json.dumps(demo.settings.model_metadata))
    expected["action_space"][2]["speed"] = 2.4
    assert document(tmp_path, "model_metadata.json") == expected
    assert document(tmp_path, "hyperparameters.json") == demo.settings.hyperparameters | {
        "lr": 1e-4
    }
    assert demo.settings.action_space[2]["speed"] == 2.8
    page = (tmp_path / "README.md").read_text("utf-8")
    assert re.findall(r"\| (.*) \| (.*) \*\*\(changed", page) == [
        ("Learning rate", "0.0001"),
        ("Action 2", "-30°, 2.4 m/s"),
    ]


def test_a_continuous_space_keeps_its_other_ends(tmp_path):
    slower = replace(SLOWER, values={"speed": {"high": 2.2}})
    run = ah.load_run("demo", "simulated-speed-seeker")
    write_job(run, tmp_path, step=step("restart", None, None, slower))
    assert document(tmp_path, "model_metadata.json")["action_space"] == {
        "steering_angle": {"low": -30, "high": 30},
        "speed": {"low": 0.8, "high": 2.2},
    }


@pytest.mark.parametrize(
    ("decision", "prefix", "pretrained"),
    [
        (step("continue", 27, "best"), f"{MODEL}-v2", ["True", MODEL, "last"]),
        (step("clone", 27, "best"), f"{MODEL}-v2", ["True", MODEL, "best"]),
        (step("clone", 27), f"{MODEL}-v2", ["True", f"{MODEL}-checkpoint-27", "best"]),
        (step("restart"), f"{MODEL}-v2", ["False"]),
        (step("repair"), f"{MODEL}-v2", ["False"]),
        (step("repair", 27, "best"), f"{MODEL}-v2", ["True", MODEL, "last"]),
        (step("race", 27, "last"), MODEL, []),
        (step("race", 27), f"{MODEL}-checkpoint-27", []),
    ],
)
def test_each_action_starts_from_the_right_model(demo, tmp_path, decision, prefix, pretrained):
    write_job(demo, tmp_path, step=decision)
    found = variables(tmp_path / "run.env")
    assert found["DR_LOCAL_S3_MODEL_PREFIX"] == prefix
    assert [value for name, value in found.items() if "PRETRAINED" in name] == pretrained
    racing = (decision.alias or "best") if decision.action == "race" else None
    assert found.get("DR_EVAL_CHECKPOINT") == racing
    assert ("The cure." in (tmp_path / "README.md").read_text("utf-8")) == (
        decision.action == "repair"
    )


@needs_bash
def test_the_commands_start_the_clone_and_lose_nothing(demo, tmp_path):
    job, cloud = tmp_path / "job", tmp_path / "my cloud"
    write_job(demo, job, step=step("clone", 27, None, STARTS))
    follow_the_page(job, cloud)
    copy, training = variables(cloud / "copy"), variables(cloud / "training")
    assert (copy["DR_FLAGS"], copy["DR_LOCAL_S3_MODEL_PREFIX"]) == ("-c 27 -L", MODEL)
    assert copy["DR_UPLOAD_S3_PREFIX"] == training["DR_LOCAL_S3_PRETRAINED_PREFIX"]
    assert training["DR_LOCAL_S3_METRICS_PREFIX"] == f"{MODEL}-v2/metrics"
    assert (training["DR_CAR_NAME"], training["DR_TRAIN_START_POSITION_OFFSET"]) == ("Mine", "0.42")
    assert (cloud / "uploaded" / "reward_function.py").read_text() == demo.settings.reward_code
    (before,) = job.glob("before-*")
    assert (before / "run.env").read_text() == OWN_ENV
    assert (before / "custom_files" / "reward_function.py").read_text() == "mine"


@needs_bash
def test_a_race_is_an_evaluation_and_its_changes_wait_in_a_clone(demo, tmp_path):
    job, cloud = tmp_path / "job", tmp_path / "cloud"
    write_job(demo, job, laps=5, penalty=1, step=step("race", 27, "best", SLOWER))
    follow_the_page(job, cloud)
    found = variables(cloud / "evaluation")
    names = "CHECKPOINT", "NUMBER_OF_TRIALS", "OFF_TRACK_PENALTY"
    assert [found[f"DR_EVAL_{name}"] for name in names] == ["best", "5", "1.0"]
    spaces = [document(at, "model_metadata.json")["action_space"] for at in (job, job / "clone")]
    assert [space[2]["speed"] for space in spaces] == [2.8, 2.4]


@needs_bash
@pytest.mark.parametrize(
    "name", ["$(touch${IFS}CANARY)", "a`>CANARY`", "a;>CANARY", "a\n```\n```bash\n>CANARY\n```"]
)
def test_names_from_logs_are_never_run(demo, tmp_path, name):
    run = altered(
        replace(demo, model=name), prefix=name, world_name=name, race_type=name, reward_code=None,
        parameters={"RACE_TYPE": name, "OBJECT_POSITIONS": [name], "MIN_EVAL_TRIALS": name},
    )  # fmt: skip
    run.placement = demo.placement
    job, cloud = tmp_path / "job", tmp_path / "cloud"
    write_job(run, job, step=replace(step("clone", 27), label=name))
    follow_the_page(job, cloud)
    assert not list(tmp_path.rglob("CANARY"))
    assert variables(cloud / "copy")["DR_LOCAL_S3_MODEL_PREFIX"] == "YOUR-MODEL-PREFIX"
    assert "Set DR_WORLD_NAME, DR_RACE_TYPE and" in (job / "README.md").read_text("utf-8")
    # The same name, written as it is, does get run.
    (cloud / "run.env").write_text(f"DR_WORLD_NAME={name}")
    env = {"DR_CONFIG": str(cloud / "run.env"), "PATH": os.environ["PATH"]}
    subprocess.run(["bash", "-c", CLOUD], cwd=cloud, env=env, capture_output=True, check=False)
    assert (cloud / "CANARY").exists()


@given(st.text())
def test_any_name_gives_plain_lines_and_a_name_that_both_platforms_take(name):
    for line in run_env({"DR_WORLD_NAME": name}).split("\n")[2:-1]:
        assert re.fullmatch(r"DR_WORLD_NAME=[A-Za-z0-9._/-]+", line)
    assert re.fullmatch(r"[A-Za-z0-9-]{1,63}", next_name(plain_name(name)))


def test_the_next_name_counts_on():
    assert list(map(next_name, ["a", "a-v2", "a-v09", "a-1"])) == [
        "a-v2",
        "a-v3",
        "a-v10",
        "a-1-v2",
    ]


def test_what_the_source_does_not_tell_is_said_and_not_invented(demo, tmp_path):
    export_job(demo, tmp_path)  # Its files must not be left for the other model.
    unknown = dict.fromkeys(["reward_code", "action_space", "prefix"])
    run = altered(demo, hyperparameters={}, **unknown)
    write_job(run, tmp_path, step=step("clone", 3, "best", GENTLER))
    page = (tmp_path / "README.md").read_text("utf-8")
    assert not (tmp_path / "custom_files").exists()
    assert page.count("The source does not give `") == 3 and "Make this change yourself" in page
    assert variables(tmp_path / "run.env")["DR_LOCAL_S3_PRETRAINED_PREFIX"] == "YOUR-MODEL-PREFIX"
    (tmp_path / "custom_files").mkdir()
    (tmp_path / "custom_files" / "reward_function.py").write_text("for the earlier job")
    with pytest.raises(ah.PitwallError, match="reward_function"):
        export_job(run, tmp_path)


def test_actions_that_the_car_did_not_drive_by_are_not_exported(demo, tmp_path):
    stray = replace(demo.settings, action_space=demo.settings.action_space[::-1])
    write_job(replace(demo, settings=stray), tmp_path, step=ah.next_step(demo))
    assert not (tmp_path / "custom_files/model_metadata.json").exists()
    assert "does not give `model_metadata.json`" in (tmp_path / "README.md").read_text()


def test_the_reward_is_untouched_and_the_rest_is_cleaned(demo, tmp_path):
    code = f"# s3://my-bucket-7/é\r\nopen({str(tmp_path / 'ran')!r}, 'w')\r\n"
    run = altered(
        demo, reward_code=code, prefix="my-bucket-7/a", private_names=frozenset(["my-bucket-7"]),
        hyperparameters={"num_epochs": 2, "note": "my-bucket-7"},
    )  # fmt: skip
    *others, reward = write_job(run, tmp_path, step=replace(step("continue"), label="my-bucket-7"))
    assert reward.read_bytes() == code.encode() and not (tmp_path / "ran").exists()
    assert not any(b"my-bucket" in path.read_bytes() for path in others)
    page = others[0].read_text("utf-8")
    assert "Read it before you share" in page and "num_epochs is 2, and must be from 3" in page
    assert "- the reward, line 2" in page


def test_an_edited_file_is_never_replaced(demo, tmp_path):
    export_job(demo, tmp_path)
    reward = tmp_path / "custom_files" / "reward_function.py"
    reward.write_text("edited")
    with pytest.raises(ah.PitwallError, match="nothing was written"):
        export_job(demo, tmp_path)
    assert reward.read_text() == "edited"


def test_the_command_gives_each_model_a_folder(tmp_path):
    result = CliRunner().invoke(main, ["advise", "demo", "-o", str(tmp_path)])
    assert result.exit_code == 0, result.output
    assert sorted(path.parent.name for path in tmp_path.glob("*/run.env")) == [
        MODEL,
        "simulated-speed-seeker",
    ]


def test_the_button_writes_only_when_pressed(tmp_path):
    picker = export_button(ah.Choice("demo"))
    folder, button = picker.controls["outcome"].view.children
    folder.value = str(tmp_path)
    assert not any(tmp_path.iterdir())
    button.click()
    assert (tmp_path / "run.env").exists() and "README.md" in picker.text


@pytest.mark.parametrize(
    ("source", "world", "backwards"),
    [
        ("deepracer/2023-drfc-6-workers-reversed", "2022_september_pro", "True"),
        ("more/converged.tar.gz", "reInvent2019_wide_ccw", "False"),
    ],
)
def test_a_real_job_keeps_its_direction(samples, tmp_path, source, world, backwards):
    write_job(ah.load_run(samples / source), tmp_path, step=step("continue"))
    found = variables(tmp_path / "run.env")
    assert (found["DR_WORLD_NAME"], found["DR_TRAIN_REVERSE_DIRECTION"]) == (world, backwards)
