"""The data that the training charts draw."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import analysis_helpers as ah
from analysis_helpers.topics.training.plots.episodes import FIFTH_COLOURS
from tests.steady import LENGTH, Drive, steady_run

# Five iterations of two episodes, one to each fifth of the run. The first three never finish.
SHARES = [0.2, 0.4, 0.6, 1, 1]
DRIVES = [[Drive(2.0, 0, share), Drive(2.5, LENGTH / 2, share)] for share in SHARES]
TIMES = np.array([[drive.time for drive in pair] for pair in DRIVES])
REWARDS = np.array([[drive.steps for drive in pair] for pair in DRIVES])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return steady_run(tmp_path_factory.mktemp("steady"), *DRIVES)


def drawn(ax, label):
    return next(line.get_ydata() for line in ax.lines if line.get_label() == label)


def test_each_panel_draws_its_own_figure(run):
    progress, completion, lap_time, reward, time, speed = ah.plot_training(run).axes
    assert drawn(progress, "training") == pytest.approx([20, 40, 60, 100, 100])
    assert drawn(completion, "training") == pytest.approx([0, 0, 0, 100, 100])
    assert drawn(lap_time, "training")[3:] == pytest.approx(TIMES[3:].mean(axis=1))
    assert drawn(lap_time, "best")[3:] == pytest.approx(TIMES[3:, 1])
    assert np.isnan(drawn(lap_time, "training")[:3]).all()
    assert drawn(reward, "training") == pytest.approx(REWARDS.mean(axis=1))
    assert drawn(time, "training") == pytest.approx(TIMES.mean(axis=1))
    assert drawn(speed, "training") == pytest.approx([2.25] * 5, rel=0.05)
    band = time.collections[0].get_paths()[0].vertices
    assert np.unique(band[band[:, 0] == 4, 1]) == pytest.approx(np.quantile(TIMES[4], [0.1, 0.9]))
    assert progress.get_xlim() == (-0.5, 4.5) and progress.get_ylim() == (-3, 103)
    assert progress.get_xlabel() == "Iteration"
    assert completion.collections[0].get_label() == "80% interval"


def test_evaluations_are_drawn_apart_and_small_iterations_are_pooled(scored):
    ax = ah.plot_trend(scored(0, 10.0, episodes=1, racing=(0, 9.0)), "lap_time")
    assert drawn(ax, "training").tolist() == [10.5] * 4
    assert drawn(ax, "evaluation").tolist() == [9.5] * 4
    assert ax.get_xlabel() == "Iteration (pooled by 5)"


def test_updates_draw_the_mean_of_the_epochs(run):
    figures = {"entropy": [3, 1, 1, 0], "kl_divergence": [1, 2, 3, 4], "surrogate_loss": -1}
    updates = pd.DataFrame({"iteration": [0, 0, 1, 1], "learning_rate": 0.1, **figures})
    axes = ah.plot_updates(replace(run, updates=updates)).axes
    means = [drawn(ax, "mean of the epochs").tolist() for ax in axes]
    assert means == [[2, 0.5], [1.5, 3.5], [-1, -1], [0.1, 0.1]]
    assert drawn(axes[0], "each epoch").tolist() == figures["entropy"]
    assert axes[3].get_ylim() == (0, 0.125)


def test_episodes_are_coloured_by_their_fifth_of_the_run(run):
    by_episode, by_time, progress, _ = ah.plot_episodes(run).axes
    assert by_episode.get_title("left").startswith("Reward: 10 episodes")
    for fifth, line in enumerate(by_time.lines):
        assert line.get_xydata() == pytest.approx(np.c_[TIMES[fifth], REWARDS[fifth]])
        assert line.get_color() == pytest.approx(FIFTH_COLOURS[fifth])
    assert [line.get_ydata()[0] for line in progress.lines] == pytest.approx(100 * np.array(SHARES))


def test_each_fifth_has_its_histogram_beside_its_name(run):
    ax = ah.plot_distributions(run).axes[0]
    names = {
        tick: label.get_text()
        for tick, label in zip(ax.get_yticks(), ax.get_yticklabels(), strict=True)
    }
    peaks = {}
    for patch in ax.patches:
        tops, edges, base = patch.get_data()
        assert tops.max() == pytest.approx(base + 0.9)
        peaks[names[int(base)]] = edges[tops.argmax()]
    expected = {"first fifth": 20, "second": 40, "third": 60, "fourth": 100, "last": 100}
    assert peaks == pytest.approx(expected, abs=4.01)  # A bin.


def test_outcomes_are_stacked_at_their_start_point(run):
    outcomes, progress = ah.plot_starts(run).axes
    starts = sorted(set(run.episodes["start_waypoint"]))
    names = [text.get_text() for text in outcomes.get_legend().get_texts()]
    assert "off" in names[1]
    for bars, (low, high) in zip(outcomes.collections, [(0, 2), (2, 5)], strict=True):
        for start, path in zip(starts, bars.get_paths(), strict=True):
            expected = [[-1.2, low], [1.2, low], [1.2, high], [-1.2, high]]
            assert path.vertices[:4] - [start, 0] == pytest.approx(np.array(expected))
    assert progress.lines[0].get_xydata() == pytest.approx(np.c_[starts, [64, 64]])
    assert progress.get_xlim()[0] < starts[0] and progress.get_xlim()[1] > starts[1]
    assert progress.get_xlabel() == "Start waypoint"


def test_many_start_points_are_pooled_at_their_middles(demo):
    ax = ah.plot_starts(demo).axes[1]
    pool = demo.episodes["start_waypoint"].max() // 20 + 1
    means = demo.episodes.groupby(demo.episodes["start_waypoint"] // pool)["progress"].mean()
    middles = [np.arange(n * pool, (n + 1) * pool).mean() for n in means.index]
    assert ax.lines[0].get_xydata() == pytest.approx(np.c_[middles, means])
    assert ax.get_xlabel() == f"Start waypoint (pooled by {pool})"
    assert ax.get_xlim() == pytest.approx(
        (middles[0] - 0.4 * pool - 2, middles[-1] + 0.4 * pool + 2)
    )


def test_dots_shrink_when_there_are_many(run, demo, scored):
    few, many = (ah.plot_trend(scored(0, iterations=n)).lines[0] for n in (10, 100))
    assert few.get_markersize() > many.get_markersize()
    few, many = (ah.plot_episodes(each).axes[0].lines[0] for each in (run, demo))
    assert few.get_markersize() > many.get_markersize()
    assert ah.plot_updates(demo).axes[0].lines[0].get_markersize() > 0
