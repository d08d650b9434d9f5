import copy
import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import analysis_helpers as ah
from analysis_helpers.run.run import per_run
from analysis_helpers.run.sections import step_sections
from tests.steady import Drive, steady_run

pytestmark = pytest.mark.filterwarnings("ignore:The inplace keyword")

EDITS = [
    "run.steps['reward'] = 0.0",
    "run.steps.loc[5, 'reward'] = 7",
    "run.steps.iloc[5, run.steps.columns.get_loc('reward')] = 7",
    "run.steps.at[5, 'reward'] = 7",
    "run.steps['reward'] *= 2",
    "run.steps.replace({'reward': {1.0: 3.0}}, inplace=True)",
    "run.steps.update(pd.DataFrame({'reward': [9.0]}, index=[4]))",
    "run.steps.drop(index=[7, 8], inplace=True)",
    "run.steps = run.steps.assign(reward=run.steps['speed'])",
    "run.episodes.query('complete', inplace=True)",
]


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    drives = [[Drive(share=0.2), Drive(2 + number / 10)] for number in range(3)]
    return steady_run(tmp_path_factory.mktemp("m"), *drives)


@pytest.fixture
def run(loaded):
    return copy.copy(loaded)


@per_run
def total_reward(run):
    return [run.steps["reward"].sum()]


@pytest.mark.parametrize("edit", EDITS)
def test_results_follow_every_edit_and_are_kept_until_then(run, edit):
    before, _ = total_reward(run), run.iterations
    assert total_reward(run) is before
    exec(edit, {"run": run, "pd": pd})
    after = run.steps["reward"].sum()
    assert total_reward(run) == [after] != before
    assert run.episodes["reward"].sum() == pytest.approx(after)
    assert run.iterations.eval("reward_mean * episodes").sum() == pytest.approx(after)


def test_a_second_edit_through_a_name_is_seen_too(run):
    steps = run.steps
    for value in 2.0, 3.0:
        steps.loc[:, "reward"] = value
        assert total_reward(run) == [value * len(steps)]


def test_edits_of_episodes_and_settings_are_seen(run):
    assert run.iterations["laps"].sum() == 3
    run.episodes.loc[0, ["complete", "reward"]] = True, 1e6
    run.steps["mine"] = 1
    run.settings = replace(run.settings, first_checkpoint=7)
    assert run.iterations["laps"].sum() == 4
    assert run.episodes["reward"][0] == 1e6
    assert run.iterations["checkpoint"][0] == 7


SORTS = [
    "run.{}.sort_values('reward', ascending=False, inplace=True)",
    "run.{0} = run.{0}.sort_values('reward', ascending=False)",
    "run.{0} = run.{0}.sort_values('reward', ascending=False, ignore_index=True)",
]


@pytest.mark.parametrize("sort", SORTS)
@pytest.mark.parametrize("name", ["steps", "episodes"])
def test_a_sorted_table_stays_sorted_and_changes_no_result(run, name, sort):
    run.steps["reward"] = run.steps["x"]
    unsorted = copy.copy(run)
    exec(sort.format(name), {"run": run})
    pd.testing.assert_frame_equal(ah.motion(run), ah.motion(unsorted))
    pd.testing.assert_frame_equal(ah.select_episodes(run), ah.select_episodes(unsorted))
    for each in run, pickle.loads(pickle.dumps(run)):
        assert getattr(each, name)["reward"].is_monotonic_decreasing
        pd.testing.assert_frame_equal(getattr(each, name).sort_index(), getattr(unsorted, name))


@pytest.fixture
def shuffled(run):
    run.steps = run.steps.sample(frac=1, random_state=0, ignore_index=True)
    run.episodes.sort_values("time", ascending=False, inplace=True)
    return run


def test_findings_are_those_of_the_unsorted_run(shuffled, loaded):
    pd.testing.assert_frame_equal(ah.findings(shuffled), ah.findings(loaded))


@pytest.mark.parametrize("form", [pd.Series.copy, pd.Series.to_numpy])
def test_columns_of_a_sorted_table_line_up_with_it(shuffled, loaded, form):
    chosen = ah.select_episodes(shuffled, form(shuffled.episodes["complete"]))
    assert chosen["episode"].tolist() == [1, 3, 5]
    drawn = ah.plot_heatmap(shuffled, form(shuffled.steps["x"])).images[0].get_array()
    assert np.ma.allequal(drawn, ah.plot_heatmap(loaded, "x").images[0].get_array())
    with pytest.raises(ah.PitwallError, match="do not line up"):
        ah.plot_heatmap(shuffled, form(shuffled.episodes["time"]))


def test_a_sorted_table_can_be_edited_and_filtered(shuffled, loaded):
    _ = shuffled.track
    shuffled.steps["reward"] = shuffled.steps["episode"] * 1.0
    shuffled.steps = shuffled.steps.query("episode % 2 == 1")
    laps = shuffled.episodes
    assert laps["episode"].tolist() == [1, 3, 5]  # The slowest first, as they were sorted.
    assert laps["reward"].equals(laps["episode"] * laps["steps"] * 1.0)
    assert shuffled.steps.loc[laps["first_row"], "episode"].tolist() == [1, 3, 5]
    assert ah.motion(shuffled).equals(ah.motion(loaded.select(episodes="complete")))


def test_sorted_metrics_keep_their_lap_numbers(tmp_path):
    entries = [
        {"trial": lap, "elapsed_time_in_milliseconds": time, "completion_percentage": 100}
        for lap, time in enumerate([12_000, 11_000, 10_000], 1)
    ]
    (tmp_path / "EvaluationMetrics.json").write_text(json.dumps({"metrics": entries}))
    (run,) = ah.load_runs(tmp_path)
    run.metrics = run.metrics.sort_values("time")
    assert ah.lap_table(run).set_index("lap")["time"].to_dict() == {1: 12, 2: 11, 3: 10}
    assert run.metrics["time"].tolist() == [10, 11, 12]


def test_a_column_that_was_made_the_index_is_put_back(run, loaded):
    run.episodes.set_index("episode", inplace=True)
    pd.testing.assert_frame_equal(run.episodes, loaded.episodes)


def test_a_filter_on_either_table_reaches_the_other(run):
    track = run.track
    run.steps = run.steps[(run.steps["iteration"] > 0) & (run.steps["step"] <= 10)]
    assert run.episodes[["episode", "first_row", "steps"]].to_numpy().tolist() == [
        [2, 0, 10], [3, 10, 10], [4, 20, 10], [5, 30, 10],
    ]  # fmt: skip
    assert run.track is track
    assert ah.missing_iterations(run).empty
    run.episodes = run.episodes[run.episodes["episode"] > 99]
    with pytest.raises(ah.NoDataError):
        ah.plot_heatmap(run)


def test_a_path_is_not_drawn_across_steps_that_were_filtered_out(run):
    run.steps = run.steps[~run.steps["step"].between(30, 90)]
    lines = ah.plot_paths(run, episodes=1).collections[1].get_paths()
    longest = max(np.nanmax(np.hypot(*np.diff(line.vertices, axis=0).T)) for line in lines)
    assert longest == pytest.approx(2 / 15, abs=0.01)


def test_a_kept_result_takes_its_run_by_keyword_as_a_picker_passes_it(run):
    assert ah.step_timing(run=run).equals(ah.step_timing(run))


def test_a_lost_key_is_named(run):
    run.steps = run.steps[["x", "y"]]
    with pytest.raises(ah.PitwallError, match="lost its column 'episode'"):
        ah.motion(run)


@pytest.mark.parametrize(
    "table",
    [
        ah.step_timing,
        ah.motion,
        ah.sections,
        ah.select_episodes,
        step_sections,
        lambda r: r.iterations,
    ],
)
def test_editing_a_result_changes_nothing_else(run, table):
    first = table(run)
    expected = first.copy()
    first.iloc[0] = first.iloc[-1]
    first.drop(index=0, inplace=True)
    assert table(run).equals(expected)
