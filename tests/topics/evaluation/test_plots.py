import numpy as np
import pytest
from matplotlib.colors import to_rgba

import analysis_helpers as ah
from analysis_helpers.display import style
from analysis_helpers.topics.evaluation.widgets import _ranked_laps
from tests.planted import Plan, drawn, legend, planted_run
from tests.steady import LENGTH

FAST, SLOW = LENGTH / 4 + 1 / 15, LENGTH / 2 + 1 / 15


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    plans = [Plan(2.0, steering=-10), Plan(4.0, steering=10), Plan(3.0, reset_at=10)]
    plans += [Plan(4.0, end=LENGTH / 4), Plan(4.0, end=LENGTH / 2)]
    run = planted_run(tmp_path_factory.mktemp("m"), plans)
    assert run.episodes["resets"].tolist() == [0, 0, 1, 0, 0]
    return run


@pytest.mark.parametrize(
    ("a", "b", "verdict", "ahead", "behind"),
    [(1, 0, "B loses 5.66 s", "A", "B"), (0, 1, "B gains 5.66 s", "B", "A")],
)
def test_the_quicker_lap_is_ahead(run, a, b, verdict, ahead, behind):
    speed, steering, gap = ah.plot_lap_comparison((run, a), (run, b)).axes
    assert f"Running gap: {verdict} over 22.6 m" in gap.get_title("left")
    assert np.median(drawn(speed, ahead).get_ydata()) == pytest.approx(4, abs=0.1)
    assert np.median(drawn(speed, behind).get_ydata()) == pytest.approx(2, abs=0.1)
    assert set(drawn(steering, ahead).get_ydata()) == {10}

    def filled(lap):
        return np.ptp(drawn(gap, f"{lap} is ahead").get_paths()[0].vertices[:, 1])

    assert [filled(ahead), filled(behind)] == pytest.approx([SLOW - FAST, 0], abs=0.04)
    colour = drawn(gap, f"{ahead} is ahead").get_facecolor()[0][:3]
    assert tuple(colour) == to_rgba(drawn(speed, ahead).get_color())[:3]


def test_a_lap_is_level_with_itself(run):
    assert "they end level" in ah.plot_lap_comparison(run, run).axes[2].get_title("left")


def test_lap_bars_tell_clean_laps_from_the_others(run):
    ax = ah.plot_lap_times(run)
    bars = ax.containers[0]
    assert [bar.get_width() for bar in bars[:2]] == pytest.approx([SLOW, FAST], abs=0.01)
    colours = [style.BLUE, style.BLUE, style.ORANGE, style.GREY, style.GREY]
    assert [bar.get_facecolor() for bar in bars] == list(map(to_rgba, colours))
    assert legend(ax) == ["clean lap", "with resets", "not finished"]
    notes = [text.get_text().partition(", ")[2] for text in ax.texts[:-1]]
    assert notes == ["", "", "1 reset", "ended at 25%", "ended at 50%"]
    assert ax.yaxis_inverted() and ax.get_yticklabels()[0].get_text().endswith("lap 1")
    assert ax.get_ylim()[1] < bars[0].get_y() and bars[-1].get_y() + 0.75 < ax.get_ylim()[0]
    assert "the last" not in ax.get_title("left")


def test_the_title_says_when_only_the_last_laps_have_bars(run, monkeypatch):
    monkeypatch.setattr("analysis_helpers.topics.evaluation.plots.laps.MAX_BARS", 2)
    assert "Lap times: the last 2 of 5" in ah.plot_lap_times(run).get_title("left")


def test_each_lap_has_a_map_on_one_scale(run):
    *maps, _, bar = ah.plot_laps(run).axes
    results = [ax.get_title("left").partition("\n")[2] for ax in maps]
    assert results[1] == f"episode 1: {FAST:.3f} s"
    assert results[2].endswith(" s, 1 reset") and results[3] == "episode 3: off track at 25%"
    assert max(ax.get_position().y1 for ax in maps) < bar.get_position().y0 < 1
    assert (
        bar.figure.texts[0].get_text() == "Each lap" and bar.figure.texts[0].get_position()[1] < 1
    )
    assert maps[0].get_subplotspec().get_geometry()[:2] == (2, 3)
    assert bar.get_xlim() == pytest.approx((2, 4), abs=0.1)


def test_a_jobs_times_are_those_of_its_finished_laps(run):
    job = ah.job_table(run).iloc[0]
    assert job[["laps", "finished", "resets"]].tolist() == [5, 3, 1]
    assert job["best"] == pytest.approx(FAST, abs=0.01) and np.isnan(job["total"])


def test_laps_are_offered_quickest_first_then_furthest(run):
    assert [lap.episode for lap in _ranked_laps([run])] == [1, 2, 0, 4, 3]
