"""Which folders are one model, what it is called, and what the files around it cost."""

import json
import math

import pytest

import analysis_helpers as ah
from analysis_helpers.loading.grouping.layout import is_needed
from tests.loading.formats.test_formats import tarred
from tests.writers import csv_text, drive, log_text, metrics_text, model_files, write

UUIDS = [f"{digit * 8}-1111-2222-3333-444444444444" for digit in "abc"]
TRACEBACK = 'Traceback (most recent call last):\n  File "x.py", line 1\nValueError: no\n'


def under(folder, files):
    return {f"{folder}/{path}": content for path, content in files.items()}


def console_job(kind, seed, uuid=None):
    """A console download's files. With a uuid, it has a log that names its model."""
    driven = drive(12 if kind == "training" else 3, seed=seed)
    job = f"2024010{seed}000000-{str(seed) * 22}"
    traces = "training" if kind == "training" else f"evaluation/{job}"
    files = {
        f"sim-trace/{traces}/{kind}-simtrace/0-iteration.csv": csv_text(driven),
        f"metrics/{kind}/{kind}-{job}.json": metrics_text(driven, training=kind == "training"),
    }
    if uuid:
        files[f"logs/{kind}/{kind}-{job}-robomaker.log"] = job_log(driven, kind, uuid)
    return files


def job_log(driven, kind, model, **parameters):
    prefix = f"data/models/{model}/sagemaker-{'robomaker-' if model in UUIDS else ''}artifacts/"
    return log_text(driven, JOB_TYPE=kind.upper(), MODEL_S3_PREFIX=prefix, **parameters)


def models(source):
    """Each model's runs as kind and episodes. Finding them must agree with loading them."""
    runs = ah.load_runs(source)
    assert ah.find_runs(source).to_numpy().tolist() == [[r.model, r.name, r.kind] for r in runs]
    found = {}
    for run in runs:
        found.setdefault(run.model, []).append((run.kind, len(run.episodes)))
    for model in found:
        assert len(ah.load_runs(source, model=model)) == len(found[model])
    return found


TRAINED = [("training", 12)]
EVALUATED = [("training", 12), ("evaluation", 3)]


@pytest.mark.parametrize(
    ("names", "model"),
    [(("oval-training-logs", "oval-evaluation-logs"), "oval"), (("first", "second"), "first")],
)
def test_renamed_archives_of_one_model_are_one_model(tmp_path, names, model):
    for name, kind, seed in zip(names, ("training", "evaluation"), (1, 2), strict=True):
        write(tmp_path, {f"{name}.tar.gz": tarred(under(UUIDS[0], console_job(kind, seed)))})
    assert models(tmp_path) == {model: EVALUATED}


@pytest.mark.parametrize(
    ("training", "evaluation"),
    [
        ("oval", "oval/test-1"),
        ("oval", "oval/evaluations/monaco"),
        ("oval", "oval-eval-2"),
        ("oval/training", "oval/evaluation"),
        ("oval/training/logs", "oval/evaluation/logs"),
        (f"oval/training/logs/{UUIDS[0]}", "oval/eval-monaco"),
        ("training/oval", "evaluation/oval"),
        ("league/oval", "league/evaluations"),
    ],
)
def test_an_evaluation_in_a_folder_of_its_own_stays_with_its_model(tmp_path, training, evaluation):
    write(tmp_path, under(training, console_job("training", 1)))
    write(tmp_path, under(evaluation, console_job("evaluation", 2)))
    write(tmp_path, under("elsewhere/other", console_job("training", 3)))
    assert models(tmp_path) == {"other": TRAINED, "oval": EVALUATED}


def test_one_folder_of_evaluations_is_shared_out_by_uuid(tmp_path):
    for seed, name in enumerate("ab", 1):
        write(tmp_path, under(name, console_job("training", seed, UUIDS[seed - 1])))
    for seed, uuid in enumerate(UUIDS, 4):
        write(tmp_path, {f"races/{seed}.log": job_log(drive(seed, seed=seed), "evaluation", uuid)})
    assert models(tmp_path) == {
        "a": [*TRAINED, ("evaluation", 4)],
        "b": [*TRAINED, ("evaluation", 5)],
        "races": [("evaluation", 6)],
    }


@pytest.mark.parametrize("folder", ["oval-eval", "oval/test", "evaluations"])
def test_another_uuid_outweighs_a_folders_name_and_place(tmp_path, folder):
    write(tmp_path, under("oval", console_job("training", 1, UUIDS[0])))
    write(tmp_path, under(folder, console_job("evaluation", 2, UUIDS[1])))
    assert models(tmp_path) == {"oval": TRAINED, folder.split("/")[-1]: [("evaluation", 3)]}


@pytest.mark.parametrize("folder", ["monaco", "evaluations"])
def test_an_evaluation_that_nothing_ties_to_one_model_is_given_to_none(tmp_path, folder):
    for seed, name in enumerate("ab", 1):
        write(tmp_path, under(name, console_job("training", seed)))
    write(tmp_path, under(folder, console_job("evaluation", 3)))
    assert models(tmp_path) == {"a": TRAINED, "b": TRAINED, folder: [("evaluation", 3)]}


def test_evaluations_of_the_same_second_are_one_job_only_if_their_files_are(tmp_path):
    path = "evaluation-20240101000000/evaluation-simtrace/0-iteration.csv"
    write(tmp_path / "oval", model_files(drive()))
    for folder, seed in {"oval": 1, "copy": 1, "rival": 2}.items():
        write(tmp_path / folder, {path: csv_text(drive(3, seed=seed))})
    assert models(tmp_path) == {"oval": EVALUATED, "rival": [("evaluation", 3)]}


@pytest.mark.parametrize("source", ["oval", "oval/training/logs"])
def test_a_model_keeps_its_name_above_training_and_logs(tmp_path, source):
    write(tmp_path / "oval/training/logs", console_job("training", 1))
    assert models(tmp_path / source) == {"oval": TRAINED}


def test_a_home_folder_gives_no_model_its_name(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "someone"))
    assert list(models(write(tmp_path / "someone/training/logs", model_files(drive())))) == ["logs"]


COPIES = {
    "whole": lambda: model_files(drive()),
    "earlier": lambda: model_files(drive()[:8]),
    "its log": lambda: {"a.log": log_text(drive())},
    "its metrics": lambda: {"m.json": metrics_text(drive())},
}


@pytest.mark.parametrize("copy", COPIES)
def test_a_job_copied_into_two_folders_is_one_model(tmp_path, copy):
    write(tmp_path, under("oval", model_files(drive())) | under("old/backup", COPIES[copy]()))
    write(tmp_path, under("other", model_files(drive(seed=1))))
    assert models(tmp_path) == {"other": TRAINED, "oval": TRAINED}
    run = ah.load_run(tmp_path, "oval")
    assert len(run.metrics) == 12
    assert [problem.file for problem in run.load_problems] == ["old/backup"]


def test_stale_metrics_do_not_make_two_jobs_one_model(tmp_path):
    stale = {"metrics/TrainingMetrics.json": metrics_text(drive())}
    write(tmp_path, under("a", model_files(drive())) | {"c/x.log": log_text(drive(seed=2))})
    write(tmp_path, under("b", model_files(drive(seed=1)) | stale))
    assert models(tmp_path) == dict.fromkeys("abc", TRAINED)


def on_aws_job(kind, job, driven, model):
    name = f"2026-03-07T17:52:0{len(driven) % 10}.898Z-deepracerindy-{kind}-{job}"
    ran_as = "training" if kind == "training" else "evaluation"
    metrics = f"metrics/{kind}/{name}.json"
    files = {
        f"sim-trace/{kind}/{name}/{ran_as}-simtrace/0-iteration.csv": csv_text(driven),
        metrics: metrics_text(driven, training=kind == "training"),
        f"logs/{kind}/{name}-simulation.log": job_log(
            driven, ran_as, model, METRICS_S3_OBJECT_KEY=f"someone/models/{model}/{metrics}"
        ),
    }
    return files | {
        f"logs/{kind}/deepracerindy-{kind}-{job}-logs.tar.gz": tarred(under(model, files))
    }


@pytest.mark.parametrize("source", ["", "models/ACGVRmRuFNU9NkQ"])
def test_a_prefix_of_deepracer_on_aws_is_one_model_and_its_submissions_are_races(tmp_path, source):
    model = "ACGVRmRuFNU9NkQ"
    files = on_aws_job("training", model, drive(12, seed=1), model)
    files |= on_aws_job("evaluation", "e" * 15, drive(3, seed=2), model)
    files |= on_aws_job("submission", "s" * 15, drive(4, seed=3), model)
    write(tmp_path / "models" / model, files)
    assert models(tmp_path / source) == {model: [*EVALUATED, ("leaderboard", 4)]}
    assert not any(run.load_problems for run in ah.load_runs(tmp_path / source))


def test_a_renamed_submission_log_is_a_race(tmp_path):
    files = on_aws_job("submission", "s" * 15, drive(4), "m" * 15)
    (log,) = (text for path, text in files.items() if path.endswith(".log"))
    assert ah.load_run(write(tmp_path, {"a.txt": log})).kind == "leaderboard"


@pytest.mark.parametrize(
    "names",
    [("a.json", "b.json"), ("TrainingMetrics-20220101000000.json", "TrainingMetrics.json")],
)
def test_two_jobs_metrics_in_one_folder_are_two_models(tmp_path, names):
    for name, count in zip(names, (12, 8), strict=True):
        write(tmp_path, {name: metrics_text(drive(count, seed=count))})
    assert len(models(tmp_path)) == 2
    assert sorted(len(run.metrics) for run in ah.load_runs(tmp_path)) == [8, 12]


def test_workers_metrics_and_an_earlier_copy_are_one_job(tmp_path):
    files = {"TrainingMetrics.json": drive(), "TrainingMetrics_1.json": drive(seed=1)}
    files["saved.json"] = drive(seed=1)[:5]
    write(tmp_path, {name: metrics_text(driven) for name, driven in files.items()})
    assert ah.load_run(tmp_path).metrics.groupby("worker").size().tolist() == [12, 12]


def test_metrics_may_be_a_bare_list(tmp_path):
    entries = json.loads(metrics_text(drive()))["metrics"]
    run = ah.load_run(write(tmp_path, {"m.json": json.dumps(entries, indent=2)}))
    assert run.metrics["reward"].tolist() == [len(rows) - 1 for rows in drive()]


@pytest.mark.parametrize(
    ("key", "kept"),
    [("reward_score", 12), ("start_time", 12), ("completion_percentage", 11), ("episode", 11)],
)
def test_one_nan_costs_the_metrics_at_most_its_entry(tmp_path, key, kept):
    entries = json.loads(metrics_text(drive()))["metrics"]
    entries[4][key] = math.nan
    text = json.dumps({"metrics": entries})
    alone = ah.load_run(write(tmp_path / "a", {"m.json": text}))
    assert alone.metrics.groupby("iteration").size().tolist() == [4, kept - 8, 4]
    assert ["Entry 5" in problem.reason for problem in alone.load_problems] == [True] * (12 - kept)
    files = model_files(drive()) | {"metrics/TrainingMetrics.json": text}
    assert ah.load_run(write(tmp_path / "b", files)).episodes["official"].sum() >= 11


def test_other_programs_logs_make_no_model(tmp_path):
    write(tmp_path, under("oval", model_files(drive())))
    write(tmp_path, {"notes/error.txt": TRACEBACK, "oval/todo.txt": TRACEBACK})
    write(tmp_path, {"llm/run.log": f"Loading checkpoint shards\n{TRACEBACK}"})
    assert models(tmp_path) == {"oval": TRAINED}
    assert ah.load_run(tmp_path).events.empty


def test_only_a_files_own_name_makes_it_a_checkpoint():
    assert is_needed("v1.ckpt-clone/metrics/TrainingMetrics.json")
    assert is_needed("v1.ckpt-clone.tar.gz")
    assert not is_needed("v1.ckpt-clone/model/3_Step-9.ckpt.data-00000-of-00001")


def test_every_run_knows_the_private_names_in_any_file_of_its_model(tmp_path):
    trainer = (
        '{"s3_bucket":"first-bucket"}\nCopying s3://second.bucket/x.\nuploaded ip address\n'
        "arn:aws:iam::123456789012:role/x\nmodel from s3 bucket bucket with s3 key y\n"
    )
    files = console_job("evaluation", 2) | {"logs/sagemaker.log": trainer}
    files["a.log"] = log_text(drive(), RACER_NAME="Speedy", METRICS_S3_BUCKET=["third-bucket"])
    expected = {"first-bucket", "second.bucket", "third-bucket", "123456789012", "Speedy"}
    runs = ah.load_runs(write(tmp_path, files))
    assert [run.settings.private_names for run in runs] == [expected, expected]
    assert "Speedy" not in repr(runs[0].settings)
