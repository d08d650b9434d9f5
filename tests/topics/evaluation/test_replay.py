import numpy as np
import pytest

import analysis_helpers as ah
from analysis_helpers.run.laps import Lap
from analysis_helpers.topics.episode.steps import lap_steps
from analysis_helpers.topics.evaluation.compare import from_same_start
from analysis_helpers.topics.evaluation.widgets import _early_episode
from tests.steady import LENGTH, TRACK, Drive, steady_run


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    first = [Drive(start=4.5), Drive(start=LENGTH - 2, share=0.3), Drive(start=8, share=0.1)]
    second = [Drive(start=LENGTH - 0.2, share=0.2), Drive(start=4.5)]
    return steady_run(tmp_path_factory.mktemp("m"), first, second, [Drive()])


def ghost(run, episode):
    lap = Lap(run, episode)
    return from_same_start(lap, lap_steps(lap), lap_steps(Lap(run, 5)).iloc[0])


def test_a_lap_from_another_start_is_shown_from_this_one(run):
    steps = ghost(run, 0)
    for seconds in 0, 1, 10:
        place = [np.interp(seconds, steps["elapsed"], steps[name]) for name in "xy"]
        assert place == pytest.approx(TRACK.point_at(2 * seconds), abs=0.3)
    assert steps["elapsed"].is_monotonic_increasing
    assert steps["elapsed"].iloc[-1] == pytest.approx(Drive().time, abs=0.001)


def test_an_unfinished_ghost_begins_where_it_passed_the_start_if_it_did(run):
    assert ghost(run, 1)["elapsed"].iloc[-1] == pytest.approx((0.3 * LENGTH - 2) / 2, abs=0.15)
    assert ghost(run, 2) is None


def test_the_early_ghost_is_the_first_from_the_same_start_even_across_the_line(run):
    assert _early_episode(Lap(run, 5)) == [(run, 3)]


def test_lap_maps_reach_the_earlier_laps(run, monkeypatch):
    monkeypatch.setattr("analysis_helpers.topics.evaluation.plots.laps.MAX_MAPS", 4)
    titles = [ax.get_title("left") for ax in ah.plot_laps(run, page=2).axes[:2]]
    assert [title.split("\n")[1].partition(":")[0] for title in titles] == [
        "episode 0",
        "episode 1",
    ]
    with pytest.raises(ah.PitwallError, match="No page 3: 6 laps fill pages 1 to 2"):
        ah.plot_laps(run, page=3)
