from dataclasses import replace

import numpy as np
import pytest

import analysis_helpers as ah
from analysis_helpers.demo.circuit import circuit, layout_track
from analysis_helpers.display import style
from analysis_helpers.topics.tracks.weakest import track_table, tracks_finding
from benchmarks.several_tracks import SETUPS, named_track

NAMES = {"Simulated_Circuit": 0, "Simulated_Circuit reversed": 1, "Simulated_Loop": 2}
LAYOUTS = ("circuit", "reversed", "loop")


@pytest.fixture(scope="module")
def run(simulated):
    size = {"iterations": 10, "episodes_per_iteration": 30, "workers": 3, "learns": False}
    return simulated(**size, layouts=LAYOUTS, weak_layout="loop", weak_by=3)


@pytest.mark.parametrize(("name", "worker"), NAMES.items())
def test_each_track_is_a_run_of_its_own(run, name, worker):
    part, track = run.select(track=name), layout_track(LAYOUTS[worker])
    assert set(part.episodes["worker"]) == set(part.metrics["worker"]) == {worker}
    assert part.track.center == pytest.approx(track.center)
    assert (part.settings.world_name, list(part.tracks)) == (track.name, [name])
    assert part.settings.parameters["REVERSE_DIR"] == track.is_reversed
    assert f"on {name} " in part.label
    assert part.problems.empty
    assert ah.findings(part).set_index("topic")["verdict"]["health"] == "ok"
    assert ah.exit_table(part)["exits"].sum() == (part.episodes["outcome"] == "off_track").sum()
    assert run.select(track=track).episodes.equals(part.episodes)


def test_tracks_are_chosen_by_any_of_their_names(run):
    def workers(track):
        return set(run.select(track=track).episodes["worker"])

    assert workers("simulated_loop") == {2}
    assert workers([circuit(), "Simulated_Loop"]) == {0, 2}
    assert workers(1) == {NAMES[list(run.tracks)[1]]}
    with pytest.raises(ah.NoDataError, match="on Simulated_Loop and worker 0"):
        run.select(track="Simulated_Loop", worker=0)


@pytest.mark.parametrize("plot", [ah.plot_heatmap, ah.plot_paths, ah.plot_exit_points])
def test_a_map_moves_to_the_track_that_its_episodes_drove(run, plot):
    with style.offscreen():
        ax = plot(run, episodes="worker 2")
    assert ax.get_xlabel().endswith("Simulated_Loop")
    assert ax.lines[0].get_xydata() == pytest.approx(layout_track("loop").inner)


def test_a_chart_of_corners_says_which_track_it_means(run):
    with style.offscreen():
        assert ah.plot_exit_rates(run).get_title("left").endswith(f" on {next(iter(run.tracks))}")


def test_the_table_counts_what_each_worker_did(run):
    loop = track_table(run).set_index("track").loc["Simulated_Loop"]
    own = run.episodes.query("worker == 2 and iteration >= 5")
    exits, metres = (
        (~own["complete"]).sum(),
        own["progress"].sum() / 100 * layout_track("loop").length,
    )
    assert (loop["workers"], loop["episodes"], loop["exits"]) == ("2", 50, exits)
    assert loop["exits_per_100m"] == pytest.approx(100 * exits / metres, rel=0.01)


def test_the_weakest_is_named_with_the_planted_ratio(run):
    finding = tracks_finding(run)
    assert finding.verdict == "weak"
    assert finding.text.startswith("Its weakest track is Simulated_Loop. ")
    assert finding.number.low < 3 < finding.number.high


def test_too_little_to_compare_is_said(run):
    with pytest.raises(ah.NoDataError, match="one track in one direction"):
        tracks_finding(run.select(worker=1))
    with pytest.raises(ah.NoDataError, match="10 recent episodes on each"):
        tracks_finding(run.select(episodes=np.arange(25)))


@pytest.mark.parametrize(
    ("setup", "weak"),
    [("two tracks", "circuit"), ("two directions", "reversed"), ("two tracks", None)],
)
def test_a_few_of_the_benchmarks_runs(setup, weak):
    assert named_track(replace(SETUPS[setup], seed=1, weak_layout=weak)) == weak


def test_steering_is_not_averaged_over_both_directions(run):
    with style.offscreen():
        steering, reward = (ah.plot_heatmap(run, value) for value in ("steering", "reward"))
    assert ": 100 of 300 episodes" in steering.get_title("left")
    assert ": 200 of 300 episodes" in reward.get_title("left")
