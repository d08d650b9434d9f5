import json

import pytest

import analysis_helpers as ah
from tests.loading.formats.test_formats import TRAINER
from tests.loading.test_real import EXPECTED
from tests.writers import drive, log_text, model_files, write

OPENING = log_text([], METRICS_S3_BUCKET=["my-private-bucket"])
CHARTS = ["plot_launch", "plot_step_timing", "plot_time_spent", "plot_start_coverage"]


def fatal(message, code):
    return f"{json.dumps({'simapp_exception': {'message': message}})}\nERROR: FAULT_CODE: {code}\n"


@pytest.mark.parametrize("name", EXPECTED)
def test_only_the_redis_failure_raises_an_alarm(samples, name):
    for run in ah.load_runs(samples / "deepracer" / name):
        alarms = ah.launch_check(run).query("verdict != 'ok'")["text"].tolist()
        assert ["Redis" in text for text in alarms] == [True] * (name == "2020-redis-failure")


@pytest.mark.parametrize(
    ("ending", "verdict", "words"),
    [
        (fatal("Failed to import user's reward_function: x", 12), "failed", "not be imported"),
        (fatal("s3://other/k in my-private-bucket of 123456789012", 7), "failed", "checkpoint"),
        ("Traceback (most recent call last):\n  File x\nMemoryError\n", "failed", "out of memory"),
        ("[ERROR] Kinesis\nERROR in my reward\n", "stalled", "ends before it started ROS"),
    ],
)
def test_a_launch_with_no_steps(tmp_path, ending, verdict, words):
    run = ah.load_run(write(tmp_path, {"a.log": OPENING + ending}))
    (check,) = ah.launch_check(run).itertuples()
    assert (check.verdict, check.reached) == (verdict, "Read the job's parameters")
    assert words in ah.launch_summary(run)
    assert not {"my-private-bucket", "123456789012", "s3://other/k"} & set(check.message.split())
    assert ah.plot_launch(run).get_title("left")
    with pytest.raises(ah.NoDataError):
        ah.step_timing(run)


def test_being_stopped_is_no_failure(tmp_path):
    run = ah.load_run(write(tmp_path, {"a.log": log_text(drive()) + fatal("Received SIGTERM", 26)}))
    assert ah.launch_check(run)["verdict"].tolist() == ["ok"]


def test_a_trainer_log_alone_gives_its_updates(tmp_path):
    lines = [*TRAINER, TRAINER[2].replace("epoch=0", "epoch=1"), TRAINER[2]]
    run = ah.load_run(write(tmp_path, {"a.log": "\n".join(lines)}))
    assert run.updates[["iteration", "epoch"]].to_numpy().tolist() == [[0, 0], [0, 1], [1, 0]]
    assert run.updates.iloc[0, 2:].tolist() == [-0.01, 1.1e-05, 2.6, 0.0003]
    assert run.trainer_episodes.to_numpy().tolist() == [[1, 9.5, 23, 0]]


def test_planted_stall_and_pauses(tmp_path):
    driven = drive()
    for row in driven[-1][8:]:
        row[14] += 1
    run = ah.load_run(write(tmp_path, model_files(driven, metrics=False)))
    timing = ah.step_timing(run).iloc[0]
    assert timing[["median_ms", "longest_ms", "stalls"]].tolist() == pytest.approx(
        [67, 1067, 1], abs=1
    )
    assert ah.stalls(run)[["episode", "step"]].to_numpy().tolist() == [[11, 9]]
    spent = ah.time_spent(run).iloc[0]
    assert spent["between"] == pytest.approx(8 + 1 / 15, abs=0.01)
    assert spent["driving"] == pytest.approx(
        sum(len(rows) - 1 for rows in driven[:4]) / 15, abs=0.01
    )


def test_workers_that_always_start_in_one_place(samples):
    coverage = ah.start_coverage(ah.load_run(samples / "deepracer" / "2022-drfc-3-workers"))
    assert coverage["start_points"].tolist() == [1, 10, 1]


@pytest.mark.parametrize("chart", CHARTS)
def test_charts_have_a_title_and_a_legend(tmp_path, chart):
    ax = getattr(ah, chart)(ah.load_run(write(tmp_path, {"a.log": log_text(drive())})))
    assert ax.get_title("left")
    assert ax.get_xlabel()
    assert ax.get_legend().get_texts()
