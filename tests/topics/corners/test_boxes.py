"""Boxes in the table of exits, its finding, and the maps."""

import numpy as np
import pytest

import analysis_helpers as ah
from analysis_helpers.run.laps import as_lap
from analysis_helpers.topics.evaluation.plots.replay import _frames
from tests.boxes import with_settings
from tests.planted import Plan, drawn, legend, planted_run
from tests.steady import LENGTH

BOXES = [f"{13.2 / LENGTH},1", f"{8.3 / LENGTH},-1"]  # In T4 and in T2.
RANDOM = {"NUMBER_OF_OBSTACLES": 2, "RANDOMIZE_OBSTACLE_LOCATIONS": True}


@pytest.fixture(scope="module")
def driven(tmp_path_factory):
    plans = [Plan(end=8.05, outcome="crashed", offset=-0.19)] * 12 + [Plan(end=8.4)] * 2
    plans += [Plan(end=12.95, outcome="crashed", offset=0.19)] + [Plan()] * 5
    return planted_run(tmp_path_factory.mktemp("boxes"), plans, per_iteration=20)


@pytest.fixture(scope="module")
def run(driven):
    return with_settings(driven, OBJECT_POSITIONS=BOXES)


def exits(run):
    return ah.findings(run).set_index("topic").loc["exits"]


def test_a_crash_is_its_boxs_and_going_off_beside_it_is_the_corners(run):
    table = ah.exit_table(run).set_index("section").query("exits > 0")
    assert table[["exits", "crashes"]].T.to_dict("list") == {
        "T2": [2, 0], "box 1": [1, 1], "box 2": [12, 12],
    }  # fmt: skip
    assert table["passes"]["box 1"] == 6
    assert table["passes"]["box 2"] == 19  # The two that went off had half passed it.


def test_the_finding_names_the_box(run):
    finding = exits(run)
    assert finding["verdict"] == "found"
    assert finding["text"].startswith(
        "Box 2 (waypoints 51-59) is its worst place, with 12 of its 13"
    )
    assert finding["text"].endswith("It also hit box 1 in 1 of 6 passes.")


def test_only_passes_by_workers_that_had_the_box_count(driven):
    other = driven.episodes["episode"] >= 15
    run = with_settings(driven, {1: {"OBJECT_POSITIONS": BOXES[1:]}}, OBJECT_POSITIONS=BOXES)
    run.episodes = run.episodes.assign(worker=other.astype(int))
    table = ah.exit_table(run).set_index("section")
    assert table["passes"][["box 1", "box 2"]].tolist() == [1, 19]


@pytest.mark.parametrize(
    ("settings", "words"),
    [(RANDOM, "boxes placed at random"), ({"RACE_TYPE": "HEAD_TO_BOT"}, "other cars")],
)
def test_no_corner_is_blamed_for_what_moves(driven, settings, words):
    run = with_settings(driven, **settings)
    assert exits(run)["text"].startswith(f"It mostly crashes into {words}, so no place is to blame")
    assert "went off the track 2 times and crashed 13 times" in exits(run)["text"]
    assert ah.plot_exit_points(run).get_xlabel().endswith(f"not shown: {words}")


def test_the_chart_keeps_crashes_apart(run):
    ax = ah.plot_exit_rates(run)
    off, crashed = ([bar.get_height() for bar in bars] for bars in ax.containers)
    assert np.flatnonzero(off).tolist() == [3]
    assert crashed[-2:] == pytest.approx([100 / 6, 100 * 12 / 19])


@pytest.mark.parametrize("plot", ["plot_track", "plot_heatmap", "plot_paths", "plot_exit_points"])
def test_maps_draw_the_boxes(run, plot):
    ax = getattr(ah, plot)(run)
    middles = [path.vertices[:4].mean(axis=0) for path in drawn(ax, "box").get_paths()]
    np.testing.assert_allclose(middles, run.obstacles[["x", "y"]])
    assert "box" in legend(ax)


def test_each_small_action_map_draws_them(run):
    ax = ah.plot_action_maps(run)
    maps = [shapes.get_paths() for shapes in ax.collections if shapes.get_label() == "box"]
    assert len(maps) == len(ax.images)
    middles = [path.vertices[:4].mean(axis=0) for path in maps[0]]
    np.testing.assert_allclose(middles, run.obstacles[["x", "y"]])


def test_a_replay_shows_them(run):
    frame = next(_frames([as_lap(run)]))
    assert (frame[100:, :, :3] == [0xDD, 0xBB, 0x88]).all(axis=2).sum() > 500
