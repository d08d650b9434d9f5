import numpy as np
import pytest
from matplotlib.figure import Figure

import analysis_helpers as ah
from analysis_helpers.run.laps import as_lap
from analysis_helpers.topics.episode.plots import add_car, move_car
from analysis_helpers.topics.episode.steps import lap_steps
from tests.planted import Plan, between, drawn, planted_run
from tests.steady import LENGTH, Drive, steady_run


def test_the_strips_show_what_the_fastest_lap_did_along_the_way(tmp_path):
    plan = Plan(between(9, 16, 3.0, 2.0), steering=between(7, 9, 20, -5), throttle=3.5)
    figure = ah.plot_episode(planted_run(tmp_path, [Plan(1.5), plan]))
    track, speed, steering, reward = figure.axes

    def at(ax, label, *metres):
        return np.interp(metres, *drawn(ax, label).get_data()).tolist()

    assert track.get_title("left").startswith("Episode 1 (iteration 0): 10.2")
    assert at(speed, "measured", 6, 15) == pytest.approx([2, 3], abs=0.05)
    assert at(speed, "commanded", 6) == [3.5]
    assert at(steering, "left is positive", 8, 12) == [20, -5]
    assert at(reward, "per step", 5) == pytest.approx([5], abs=0.01)
    assert speed.get_xlim() == pytest.approx((0, LENGTH))
    assert 1 > speed.get_position().y0 > steering.get_position().y1 > reward.get_position().y1 > 0
    assert drawn(speed, "measured").zorder > drawn(speed, "commanded").zorder
    lowest = np.nanmin(drawn(speed, "measured").get_ydata())
    assert 0.1 < (lowest - speed.get_ylim()[0]) / np.ptp(speed.get_ylim()) < 0.2  # For the names.
    ticks = [int(label.get_text()) for label in reward.get_xticklabels()]
    assert len(ticks) == 7 and ticks[3] == pytest.approx(75, abs=1)


def test_corners_are_shaded_from_the_laps_own_start(tmp_path):
    speed = ah.plot_episode(steady_run(tmp_path, [Drive(start=8.0)])).axes[1]
    spans = [path.vertices[:2, 0] for path in speed.collections[0].get_paths()]
    # T2 runs from 7.51 to 9.21 m, so the lap begins and ends in it.
    assert np.array([spans[0], spans[-1]]) == pytest.approx(
        np.array([[0, 1.21], [LENGTH - 0.49, LENGTH]]), abs=0.02
    )
    assert len(ah.plot_episode(steady_run(tmp_path / "b", [Drive(start=7.6)])).axes[1].texts) == 6
    assert [text.get_text() for text in speed.texts][:6] == ["T2", "T3", "T4", "T5", "T6", "T1"]


@pytest.mark.parametrize("slower", [1, 2])
def test_the_clock_ends_on_the_official_time_even_if_the_traces_is_slower(tmp_path, slower):
    run = steady_run(tmp_path, [Drive()])
    run.steps["time"] *= slower
    elapsed = lap_steps(as_lap(run))["elapsed"]
    assert elapsed.iloc[[0, -1]].tolist() == pytest.approx([2 / 15, Drive().time], abs=0.04)


def test_the_car_points_where_it_is_heading():
    ax = Figure().subplots()
    car = add_car(ax, "red")
    move_car(car, 1, 2, heading=90)
    nose_then_left_side = [[1, 2.1], [0.91, 1.98], [0.91, 1.76], [1.09, 1.76], [1.09, 1.98]]
    assert car.get_xy()[:5] == pytest.approx(np.array(nose_then_left_side))
