import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import analysis_helpers as ah
from analysis_helpers.run import measures
from analysis_helpers.topics.maps.tables import cell_means, exit_points
from tests.steady import LENGTH, TRACK, Drive, steady_run


@given(st.lists(st.lists(st.floats(-9, 9), min_size=1, max_size=9), min_size=1, max_size=4))
def test_discounted_reward_is_the_plain_sum(episodes):
    expected = [
        sum(0.9**k * reward for k, reward in enumerate(rewards[step:]))
        for rewards in episodes
        for step in range(len(rewards))
    ]
    numbers = np.repeat(range(len(episodes)), [len(rewards) for rewards in episodes])
    found = measures.discounted(np.concatenate(episodes), numbers, 0.9)
    assert found == pytest.approx(expected, abs=1e-9)


def test_a_cell_holds_the_mean_and_not_the_last_or_the_traffic(tmp_path):
    drives = [Drive(reward=1), Drive(reward=1), Drive(reward=7)]
    run = steady_run(tmp_path, drives)
    _, means, _ = cell_means(run, "reward", run.episodes)
    assert means[~np.isnan(means)] == pytest.approx(3)  # The prepare rows' 0 is left out.
    _, visits, _ = cell_means(run, "visits", run.episodes)
    assert np.nansum(visits) == sum(drive.steps for drive in drives)


def test_a_discount_out_of_range_is_refused_if_given_and_ignored_if_logged(tmp_path):
    (tmp_path / "hyperparameters.json").write_text('{"discount_factor": "high"}')
    run = steady_run(tmp_path, [Drive()])
    _, values = measures.step_values(run, "discounted_reward", run.episodes)
    assert values[-2] == pytest.approx(1.999)
    with pytest.raises(ah.PitwallError, match="discount must be"):
        measures.step_values(run, "discounted_reward", run.episodes, 99)


def test_cells_lie_where_the_steps_do(tmp_path):
    run = steady_run(tmp_path, [Drive()])
    grid, means, _ = cell_means(run, run.steps["y"], run.episodes)
    rows, _ = np.nonzero(~np.isnan(means))
    middles = grid.bottom + (rows + 0.5) * grid.cell
    assert means[~np.isnan(means)] == pytest.approx(middles, abs=grid.cell / 2)


def test_exit_points(tmp_path):
    run = steady_run(tmp_path, [Drive(), Drive(share=0.25)])
    exits = exit_points(run, run.episodes)
    assert exits["outcome"].tolist() == ["off_track"]
    assert exits[["x", "y"]].iloc[0].tolist() == pytest.approx(TRACK.point_at(LENGTH / 4))


def test_resets_are_exit_points_as_the_simulator_counts_them(samples):
    (run,) = ah.load_runs(samples / "deepracer/2026-on-aws-evaluation-only.tar.gz")
    assert len(exit_points(run, run.episodes)) == run.metrics["resets"].sum() > 0
