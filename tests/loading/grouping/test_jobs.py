"""Which files are one job, one worker and one lap."""

import json
import os

import numpy as np
import pytest

import analysis_helpers as ah
from tests import writers
from tests.loading.formats.test_formats import tarred
from tests.writers import csv_text, drive, log_text, metrics_text, model_files, write


def steps_by_worker(run):
    return [own["steps"].tolist() for _, own in run.episodes.groupby("worker")]


def planted(*workers):
    return [[len(rows) for rows in driven] for driven in workers]


def test_workers_are_never_merged(tmp_path):
    cars = [drive(seed=seed) for seed in range(3)]
    for worker, driven in enumerate(cars):
        write(tmp_path, model_files(driven, worker=worker))
    write(tmp_path, {"saved/x.log": log_text(cars[2])})
    run = ah.load_run(tmp_path)
    assert steps_by_worker(run) == planted(*cars)
    assert run.episodes["episode"].tolist() == list(range(36))
    assert run.iterations["episodes"].tolist() == [12, 12, 12]
    assert run.episodes["official"].all()
    assert (run.steps.groupby("episode")["worker"].nunique() == 1).all()


def test_worker_logs_share_a_job_and_other_models_logs_do_not(tmp_path):
    cars = [drive(seed=seed) for seed in range(3)]
    options = [(0, "a"), (1, "a"), (0, "b")]
    for at, (worker, prefix) in enumerate(options):
        log = log_text(cars[at], worker=worker, NUM_WORKERS="2", SAGEMAKER_SHARED_S3_PREFIX=prefix)
        write(tmp_path, {f"{at}.log": log})
    runs = ah.load_runs(tmp_path)
    assert [steps_by_worker(run) for run in runs] == [planted(*cars[:2]), planted(cars[2])]
    assert len({run.model for run in runs}) == 2
    assert len(ah.load_run(tmp_path, runs[1].model).episodes) == 12
    with pytest.raises(ah.PitwallError, match="several runs"):
        ah.load_run(tmp_path)


def test_two_cars_in_one_log_are_told_apart(tmp_path):
    cars = [drive(per_iteration=99, seed=seed) for seed in (1, 2)]
    rows = sorted((row for car in cars for rows in car for row in rows), key=lambda row: row[14])
    run = ah.load_run(write(tmp_path, {"a.log": "\n".join(map(writers.trace_line, rows)) + "\n"}))
    assert steps_by_worker(run) == planted(*cars)


def test_a_log_with_a_restart_holds_two_runs(tmp_path):
    first, second = drive(seed=1), drive(5, seed=2)
    write(tmp_path, {"a.log": log_text(first) + log_text(second, WORLD_NAME="other")})
    runs = ah.load_runs(tmp_path)
    assert [steps_by_worker(run) for run in runs] == [planted(first), planted(second)]
    assert [run.settings.world_name for run in runs] == ["circle", "other"]
    assert len(ah.find_runs(tmp_path)) == 2


@pytest.mark.parametrize("seed", range(2, 10))
@pytest.mark.parametrize("reached", [8, 10])
def test_a_restart_into_the_same_prefix_is_not_blended_with_the_earlier_job(
    tmp_path, seed, reached
):
    for path in write(tmp_path, model_files(drive(24, seed=1))).rglob("*.csv"):
        os.utime(path, (1e9, 1e9))
    new = drive(reached, seed=seed)
    write(tmp_path, model_files(new[:8]) | {"metrics/TrainingMetrics.json": metrics_text(new)})
    run = ah.load_run(tmp_path)
    assert steps_by_worker(run) == planted(new[:8])
    assert len(run.load_problems) == 4


def test_metrics_copied_too_early_cost_no_episodes(tmp_path):
    driven = drive(24)
    write(
        tmp_path, model_files(driven) | {"metrics/TrainingMetrics.json": metrics_text(driven[:9])}
    )
    assert ah.load_run(tmp_path).episodes["official"].tolist() == [True] * 9 + [False] * 15


def test_evaluations_find_their_metrics_by_content(tmp_path):
    laps = [drive(3, seed=seed) for seed in range(3)]
    for at, driven in enumerate(laps):
        write(tmp_path, {f"lap{at}.csv": csv_text(driven)})
        write(tmp_path, {f"m{2 - at}.json": metrics_text(driven, training=False)})
    runs = ah.load_runs(tmp_path, "evaluation")
    for run, driven in zip(runs, laps, strict=True):
        official = [rows[-1][14] - rows[0][14] + 0.05 for rows in driven]
        assert run.episodes["time"].tolist() == pytest.approx(official)


def test_races_whose_clocks_happen_to_agree_stay_apart(tmp_path):
    for number in range(2):
        driven = drive(3)
        for row in (row for rows in driven for row in rows):
            row[2] += number * 0.01
        write(tmp_path, {f"{number}.log": log_text(driven, JOB_TYPE="EVALUATION")})
    assert len(ah.load_runs(tmp_path)) == 2


def test_an_archive_inside_its_unpacked_copy_counts_once(tmp_path):
    files = model_files(drive())
    write(tmp_path / "m", files | {"m.tar.gz": tarred(files)})
    assert steps_by_worker(ah.load_run(tmp_path / "m")) == planted(drive())


@pytest.mark.parametrize("metrics", [True, False])
@pytest.mark.parametrize(
    "names", [("20220709201503", "20220710201503-fast"), ("model", "training"), ("logs", "output")]
)
def test_models_named_like_a_models_own_folders_stay_apart(tmp_path, names, metrics):
    for seed, name in enumerate(names):
        write(tmp_path / name, model_files(drive(seed=seed), metrics=metrics))
    found = {run.model: steps_by_worker(run) for run in ah.load_runs(tmp_path)}
    assert found == {name: planted(drive(seed=seed)) for seed, name in enumerate(names)}


@pytest.mark.parametrize("spelling", ["{}", "worker_{}"])
def test_a_workers_folder_may_hold_other_things(tmp_path, spelling):
    cars = [drive(seed=seed) for seed in range(2)]
    for worker, driven in enumerate(cars):
        write(tmp_path / spelling.format(worker), model_files(driven, metrics=False))
        write(tmp_path / spelling.format(worker), {"mp4/a.mp4": "x", "logs/a": log_text(driven)})
    assert steps_by_worker(ah.load_run(tmp_path)) == planted(*cars)


def test_two_one_lap_evaluations_in_one_log(tmp_path):
    log = "".join(log_text(drive(1, seed=seed), JOB_TYPE="EVALUATION") for seed in (1, 2))
    assert [len(run.episodes) for run in ah.load_runs(write(tmp_path, {"a.log": log}))] == [1, 1]


def test_a_restart_with_another_number_of_workers(tmp_path):
    cars = [drive(seed=seed) for seed in range(4)]
    for worker in range(3):
        write(tmp_path, model_files(cars[worker], worker=worker))
    for path in (tmp_path / "2").rglob("*.csv"):
        os.utime(path, (1e9, 1e9))
    write(tmp_path, {"training_params.yaml": "WORLD_NAME: circle\nNUM_WORKERS: '2'"})
    assert steps_by_worker(ah.load_run(tmp_path)) == planted(*cars[:2])
    runs = ah.load_runs(write(tmp_path, model_files(cars[3])))
    assert [steps_by_worker(run) for run in runs] == [planted(*cars[:2]), planted(cars[3])]
    assert len(ah.find_runs(tmp_path)) == 2


@pytest.mark.parametrize("metrics", [True, False])
def test_one_odd_file_is_no_restart(tmp_path, metrics):
    driven = drive(20)
    odd = {
        "training-simtrace/1-iteration.csv": csv_text(driven[:8]),
        "training-simtrace/3-iteration.csv": csv_text(driven[12:16]).replace(
            str(writers.LENGTH), "6.3"
        ),
    }
    run = ah.load_run(write(tmp_path, model_files(driven, metrics=metrics) | odd))
    assert steps_by_worker(run) == planted(driven)
    assert run.iterations["episodes"].tolist() == [4] * 5


def test_another_jobs_metrics_are_not_used(tmp_path):
    foreign = {"metrics/TrainingMetrics.json": metrics_text(drive(seed=3))}
    run = ah.load_run(write(tmp_path, model_files(drive()) | foreign))
    assert run.metrics.empty
    assert [problem.file for problem in run.load_problems] == list(foreign)


def test_one_overwritten_evaluation_trace_among_several_metrics_files(tmp_path):
    files = {"evaluation-simtrace/0-iteration.csv": csv_text(drive(3, seed=2))}
    for seed in (1, 2):
        name = f"metrics/EvaluationMetrics-2022010{seed}000000.json"
        files[name] = metrics_text(drive(3, seed=seed), training=False)
    runs = ah.load_runs(write(tmp_path, files))
    assert [(len(run.metrics), run.episodes["official"].sum()) for run in runs] == [(3, 0), (3, 3)]
    assert ah.find_runs(tmp_path)["name"].tolist() == [run.name for run in runs]


def test_a_continuous_evaluation_with_a_reset(tmp_path):
    rows = []
    for step in range(1, 201):
        status = {1: "prepare", 130: "off_track", 200: "lap_complete"}.get(step, "in_progress")
        status = "pause" if 130 < step < 160 else status
        x = 0.1 * min(step, 130) + 0.1 * max(step - 160, 0) + 0.5 * (step > 130)
        row = [(step - 1) // 100, step, x, 0, 0, 0, 1.5, 0, 1, step == 200, True]
        rows.append([*row, (step - 1) % 100 + 1, 0, 10, step / 15, status, 0])
    run = ah.load_run(write(tmp_path, {"a.csv": csv_text([rows])}))
    assert run.kind == "evaluation"
    assert run.episodes["time"].tolist() == pytest.approx([100 / 15, 100 / 15])
    assert run.episodes["complete"].tolist() == [True, True]
    assert run.episodes["resets"].tolist() == [0, 1]
    assert run.episodes["standing_start"].tolist() == [True, False]
    assert run.steps["speed"].max() == pytest.approx(1.5, abs=0.01)


def test_a_stale_prepare_row_and_a_stall_change_neither_progress_nor_speed(tmp_path):
    (rows,) = driven = drive(1, seed=5)
    rows[0][2], rows[0][11], rows[0][12] = 4.6, 34.8, 39
    for row in rows[10:]:
        row[14] += 1.8
    run = ah.load_run(write(tmp_path, {"a.csv": csv_text(driven)}))
    assert run.episodes.loc[0, ["progress", "start_waypoint"]].tolist() == [
        rows[-1][11],
        rows[1][12],
    ]
    assert np.allclose(run.steps["speed"][2:], writers.SPEED, atol=0.02)


def test_a_missing_first_iteration_keeps_its_numbers(tmp_path):
    files = model_files(drive())
    del files["training-simtrace/0-iteration.csv"]
    run = ah.load_run(write(tmp_path, files))
    assert run.iterations["iteration"].tolist() == [1, 2]
    assert ah.missing_iterations(run).to_numpy().tolist() == [[0, 0, 0]]
    assert ah.missing_summary(run) == "Worker 0 lacks iteration 0."


def test_a_metrics_file_alone_gives_iterations(tmp_path):
    driven = drive()
    run = ah.load_run(write(tmp_path, {"m.json": metrics_text(driven)}) / "m.json")
    assert run.steps.empty
    assert run.iterations["reward_mean"][0] == np.mean([len(rows) - 1 for rows in driven[:4]])


def test_frames_can_be_edited_without_harming_the_next_load(tmp_path):
    write(tmp_path, {"a.log": log_text(drive())})
    for _ in range(3):
        steps = ah.load_run(tmp_path).steps
        assert steps.loc[1, "reward"] == 1
        steps.loc[1, "reward"] = 7


def test_errors_say_what_was_sought_and_what_is_there(tmp_path):
    write(tmp_path, {"oval-v2/notes.txt": "x", "minio/a.csv/xl.meta": "x"})
    with pytest.raises(ah.PitwallError, match=r"no file or folder .*oval-v3.* holds oval-v2"):
        ah.load_run(tmp_path / "oval-v3")
    with pytest.raises(ah.PitwallError, match=r"no DeepRacer .* holds notes\.txt"):
        ah.load_runs(tmp_path / "oval-v2")
    with pytest.raises(ah.PitwallError, match=r"MinIO.*localhost:9000"):
        ah.find_runs(tmp_path / "minio")
    with pytest.raises(ah.PitwallError, match=r"No run 'race'.*It has: training"):
        ah.load_run(write(tmp_path / "m", model_files(drive())), "race")


def test_the_demo_opens_on_its_first_model_but_a_folder_of_models_must_be_named(tmp_path):
    run = ah.load_run("demo")
    assert (run.model, run.kind) == ("simulated-centre-line", "training")
    for seed, name in enumerate("ab"):
        write(tmp_path / name, model_files(drive(seed=seed)))
    with pytest.raises(ah.PitwallError, match="several runs"):
        ah.load_run(tmp_path)


def lexical(files):
    return [files[name] for name in sorted(files)]


JOINS = {
    "by worker": lambda cars: [text for files in cars for text in files.values()],
    "as a shell sorts": lambda cars: [text for files in cars for text in lexical(files)],
    "by iteration": lambda cars: [
        files[name] for name in cars[1] for files in cars if name in files
    ],
    "one twice": lambda cars: [text for files in [*cars, cars[0]] for text in files.values()],
}


@pytest.mark.parametrize("headers", [True, False])
@pytest.mark.parametrize("join", JOINS)
def test_workers_files_joined_into_one_keep_their_cars(tmp_path, join, headers):
    cars = [drive(48, seed=seed) for seed in range(3)]
    texts = JOINS[join]([model_files(car, metrics=False) for car in cars])
    texts[1:] = [text if headers else text.partition("\n")[2] for text in texts[1:]]
    run = ah.load_run(write(tmp_path, {"all.csv": "".join(texts)}), cache=False)
    assert steps_by_worker(run) == planted(*cars)
    assert run.iterations["episodes"].tolist() == [12] * 12
    for worker, car in enumerate(cars):
        write(tmp_path, {f"m{worker}.json": metrics_text(car)})
    assert ah.load_run(tmp_path).episodes["official"].all()


def test_a_joined_worker_that_stops_early_takes_no_other_workers_episodes(tmp_path):
    cars = [drive(count, seed=seed) for seed, count in enumerate([4, 12, 8])]
    texts = JOINS["by worker"]([model_files(car, metrics=False) for car in cars])
    run = ah.load_run(write(tmp_path, {"all.csv": "".join(texts)}))
    assert steps_by_worker(run) == planted(*cars)


def test_joined_evaluations_are_runs_of_their_own(tmp_path):
    laps = [drive(3, seed=seed) for seed in range(3)]
    write(tmp_path, {"evaluations.csv": "".join(map(csv_text, laps))})
    runs = ah.load_runs(tmp_path, cache=False)
    assert [steps_by_worker(run) for run in runs] == [planted(driven) for driven in laps]


def restarted(leap=0.0):
    """Two jobs, the first `leap` seconds ahead of the second where that one's files end."""
    old, new = drive(24, seed=1), drive(10, seed=2)
    shift = new[8][0][14] - old[8][0][14] + leap
    for row in (row for rows in old for row in rows):
        row[14] += shift
    return old, new, model_files(old, metrics=False) | model_files(new[:8], metrics=False)


def age_leftovers(folder):
    for path in folder.rglob("[2-5]-iteration.csv"):
        os.utime(path, (1e9, 1e9))


def test_a_restart_without_metrics_shows_by_older_files_after_a_leap_of_the_clock(tmp_path):
    _, new, files = restarted(leap=30)
    assert len(ah.load_run(write(tmp_path, files)).episodes) == 24
    age_leftovers(tmp_path)
    assert steps_by_worker(ah.load_run(tmp_path)) == planted(new[:8])


def test_older_files_alone_are_doubted_but_kept(tmp_path):
    age_leftovers(write(tmp_path, restarted()[2]))
    run = ah.load_run(tmp_path)
    assert len(run.episodes) == 24
    assert [p.file for p in run.load_problems] == ["training-simtrace/2-iteration.csv"]


def test_a_restart_shows_by_the_new_jobs_log(tmp_path):
    _, new, files = restarted()
    run = ah.load_run(write(tmp_path, files | {"logs/a.log": log_text(new)}))
    assert steps_by_worker(run) == planted(new)


def test_a_restart_shows_by_the_wall_clock(tmp_path):
    old, new, _ = restarted()
    for began, driven in ((1.7e9, old), (1.8e9, new[:8])):
        clocked = [[[*row, 0, began + row[14]] for row in rows] for rows in driven]
        for name, text in model_files(clocked, metrics=False).items():
            write(tmp_path, {name: text.replace("\n", ",obstacle_crash_counter,wall_clock\n", 1)})
    assert steps_by_worker(ah.load_run(tmp_path)) == planted(new[:8])


def test_a_lap_that_leaps_to_the_finish_keeps_only_the_progress_it_drove(tmp_path):
    (rows,) = driven = drive(1, seed=1)
    rows[-1][11], rows[-1][15] = 100, "lap_complete"
    episodes = ah.load_run(write(tmp_path, {"a.csv": csv_text(driven)})).episodes
    assert episodes["progress"].tolist() == pytest.approx([rows[-2][11]])
    assert episodes["outcome"].tolist() == ["unfinished"]


@pytest.mark.parametrize(("scores", "read"), [([0, 0], [np.nan, np.nan]), ([0, 5], [0, 5])])
def test_evaluations_that_the_simulator_never_scored_have_no_reward(tmp_path, scores, read):
    entries = json.loads(metrics_text(drive(4)))["metrics"]
    entries += [entries[-1] | {"phase": "evaluation", "reward_score": score} for score in scores]
    run = ah.load_run(write(tmp_path, {"m.json": json.dumps({"metrics": entries})}))
    np.testing.assert_array_equal(run.metrics["reward"][4:], read)
