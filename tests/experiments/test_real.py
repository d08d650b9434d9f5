"""Every real folder, against a reading that shares no code with Pitwall."""

import json
import math
import shutil

import numpy as np
import pandas as pd
import pytest

import analysis_helpers as ah
from analysis_helpers.load_trials import holds_experiments
from tests.experiments.files import pitwall, rows_of

RAY = [
    "ray-2018-pong-tfevents",
    "ray-2018-truncated",
    "ray-2020-21-sac",
    "ray-2020-cleaned-seeds",
    "ray-2025-new-api",
]
OTHERS = ["coach-deepracer-multi-agent", "coach-doom-sweep", "coach-traces", "sb3-monitor"]


@pytest.fixture(scope="module")
def real(samples):
    return samples / "experiments"


def plain_returns(folder):
    if (folder / "result.json").exists():
        records = map(json.loads, (folder / "result.json").read_text().splitlines())
        return [
            r["env_runners"]["episode_return_mean"]
            if "env_runners" in r
            else r["episode_reward_mean"]
            for r in records
        ]
    if monitors := list(folder.glob("*.monitor.csv")):
        return [line.split(",")[0] for m in monitors for line in m.read_text().splitlines()[2:]]
    for path in [*folder.glob("*.csv"), *folder.glob("*.zip")]:
        column = "Shaped " * ("multi_agent" in path.name) + "Training Reward"
        return [row.get(column, row.get("episode_reward_mean")) for row in rows_of(path)]
    return []


@pytest.mark.parametrize("name", RAY + OTHERS)
def test_row_counts_and_peaks(real, name):
    root, expected = real / name, {}
    for folder in [root, *(path for path in root.rglob("*") if path.is_dir())]:
        if returns := plain_returns(folder):
            numbers = [float(r) for r in returns if r not in ("", "None")]
            trial = name if folder == root else folder.relative_to(root).as_posix()
            expected[trial] = len(returns), max(n for n in numbers if not math.isnan(n))
    experiments = ah.load_experiments(root)
    assert holds_experiments(root)
    assert {t.trial: (t.rows, t.best_return) for t in experiments.trials.itertuples()} == expected
    returns = experiments.curves.groupby("trial")["episode_return"]
    assert {trial: (len(own), own.max()) for trial, own in returns} == expected


def test_deepracer_logs_are_not_experiments(samples):
    assert not holds_experiments(samples / "deepracer" / "2022-drfc-4-worker-logs")


def test_ddpg_repeats_make_two_groups_of_ten(real):
    experiments = ah.load_experiments(real / "ray-2020-cleaned-seeds" / "ddpg")
    groups = ah.group_trials(experiments, ignore="learning_starts")
    assert groups.value_counts().tolist() == [10, 10]
    assert set(groups[groups.index.str.contains("pytorch=True")]) == {"use_pytorch=True"}


def test_one_setting_over_algorithms_but_not_environments(real):
    experiments = ah.load_experiments(real / "ray-2020-cleaned-seeds")
    groups = ah.group_trials(experiments, "use_pytorch")
    (row,) = ah.compare_groups(experiments, groups=groups).itertuples()
    assert (row.runs, row.other_runs, round(row.chance, 2), row.verdict) == (
        13,
        13,
        0.67,
        "unclear",
    )


def test_coach_settings_differ_only_in_what_was_swept(real):
    trials = ah.load_experiments(real / "coach-doom-sweep" / "rainbow_n_step_3_23_4").trials
    assert trials.columns[-2:].tolist() == ["final_evaluation", "n_step"]
    assert trials["n_step"].tolist() == [3, 7, 11, 15, 19]


def test_deepracer_settings_name_no_bucket(real):
    settings = json.dumps(ah.load_experiments(real / "coach-deepracer-multi-agent").settings)
    assert "learning_rate" in settings
    assert "aws-deepracer-data" not in settings and "50815ffd" not in settings


def test_late_columns_come_from_result_json(real):
    curves = ah.load_experiments(real / "ray-2020-21-sac" / "late-columns").curves
    late = curves.set_index("training_iteration")["info/learner/default_policy/actor_loss"]
    assert late.first_valid_index() == 11


@pytest.mark.parametrize("name", ["ray-2018-truncated", "ray-2025-new-api"])
@pytest.mark.parametrize("kept", ["progress.csv", "events*"])
def test_lesser_files_agree_with_result_json(real, tmp_path, name, kept):
    trial = min((real / name).iterdir())
    shutil.copy(next(trial.glob(kept)), tmp_path)
    whole, part = ah.load_experiments(trial).curves, ah.load_experiments(tmp_path).curves
    assert len(whole) - 2 <= len(part) <= len(whole)
    columns = ["step", "episode_return"]
    columns += ["info/num_target_updates"] * ("2018" in name and kept == "progress.csv")
    tolerance = 0 if kept == "progress.csv" else 1e-6
    np.testing.assert_allclose(part[columns], whole[columns][: len(part)], rtol=tolerance)


def test_golden_traces_of_two_commits(real):
    traces = real / "coach-traces"
    results = {r.name: r for r in ah.check_traces(traces / "72a1d9d", traces / "fa4895f")}
    cartpole = results["CartPole_DQN"]
    assert cartpole.first_episode == 49
    first = ["Loss/Mean", "0.6623758560624616", "0.6298753352000795"]
    assert cartpole.first_values.iloc[0].tolist() == first
    assert [name for name, r in results.items() if r.passed] == ["Starcraft_CollectMinerals_A3C"]


def archived(source, output, *options):
    run = pitwall("archive", "--experiment-dir", source, "--output-dir", output, *options)
    assert run.exit_code == 0, run.output
    before, after = ah.load_experiments(source), ah.load_experiments(output)
    assert len(before.trials) == len(after.trials)
    for old, new in zip(before.trials["trial"], after.trials["trial"], strict=True):
        assert after.settings[new] == {
            key: value.replace("/home/ray/", "/home/[hidden]/") if isinstance(value, str) else value
            for key, value in before.settings[old].items()
        }
        yield [
            e.curves[e.curves["trial"] == trial].drop(columns="trial").reset_index(drop=True)
            for e, trial in ((before, old), (after, new))
        ]


@pytest.mark.parametrize("name", RAY)
def test_archives_load_back_equal(real, tmp_path, name):
    for before, after in archived(real / name, tmp_path):
        pd.testing.assert_frame_equal(before, after, check_exact=True)
    for path in tmp_path.rglob("*.*"):
        text = path.name + (str(rows_of(path)) if path.suffix == ".zip" else "")
        text += path.read_text() if path.suffix in (".json", ".yaml") else ""
        assert "ip-172" not in text and "example-workstation" not in text


@pytest.mark.parametrize("name", RAY)
def test_30_kb_keeps_ends_peaks_and_shape(real, tmp_path, name):
    for before, after in archived(real / name, tmp_path, "--results-max-size", 30):
        assert after["step"].iloc[[0, -1]].tolist() == before["step"].iloc[[0, -1]].tolist()
        for signal in ("episode_return", "evaluation_return"):
            ends = ["min", "max"]
            np.testing.assert_array_equal(after[signal].agg(ends), before[signal].agg(ends))
        kept, whole = (c.dropna(subset="episode_return") for c in (after, before))
        line = np.interp(whole["step"], kept["step"], kept["episode_return"])
        misses = np.abs(line - whole["episode_return"]) / np.ptp(whole["episode_return"])
        assert misses.mean() < 0.02
    assert max(path.stat().st_size for path in tmp_path.glob("*/results.zip")) <= 30_000


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", RAY + OTHERS)
def test_the_notebooks_views_draw(real, name):
    choice = ah.TrialChoice(ah.load_experiments(real / name))
    assert choice.curves().picture.startswith(b"\x89PNG")
    assert choice.table().text.count("<tr>") == len(choice.experiments.trials) + 1
    assert choice.chances().text
