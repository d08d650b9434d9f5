"""Which model each sentence and chart names, with either one first."""

from dataclasses import replace

import numpy as np
import pytest

import analysis_helpers as ah
from analysis_helpers.run.action_space import ActionSpace
from analysis_helpers.topics.models.compare import _exit_rate, _lap_time
from analysis_helpers.topics.models.courses import check_comparable
from analysis_helpers.topics.models.settings import _space_settings
from tests.steady import LENGTH, Drive, steady_run


@pytest.fixture(scope="module")
def model(scored, demo):
    def build(name, exits, lap, **fields):
        run = scored(exits, lap, model=name, racing=(exits, lap), **fields)
        run.placement = demo.placement
        return run

    return build


@pytest.fixture(scope="module")
def steady(tmp_path_factory):
    """A hare at 2.5 m/s and a tortoise at 2 m/s."""
    return [
        replace(steady_run(tmp_path_factory.mktemp(name), *[[Drive(speed)] * 2] * 3), model=name)
        for name, speed in [("hare", 2.5), ("tortoise", 2.0)]
    ]


@pytest.mark.parametrize(("order", "hare", "tortoise"), [(1, "a", "b"), (-1, "b", "a")])
def test_the_faster_and_the_safer_are_named(model, order, hare, tortoise):
    pair = [model("hare", 1.0, 9.0), model("tortoise", 0.2, 10.0)][::order]
    free, dear = (ah.compare_models(*pair, penalty=p).set_index("topic") for p in (0, 20))
    assert free["verdict"].tolist() == [hare, hare, tortoise]
    assert free["estimate"][["pace", "exits"]].tolist() == pytest.approx([-order, 0.8 * order])
    race, pace, exits = free["text"]
    assert race.endswith("Race hare.") and dear["text"]["race"].endswith("Race tortoise.")
    assert f"{pair[0].model} beats {pair[1].model} in" in race
    assert (free["estimate"]["race"] > 0.8) == (dear["estimate"]["race"] < 0.2) == (order == 1)
    assert pace.startswith("hare is faster by 1.00 s a lap (0.9")
    assert pace.endswith(": 9.00 s against 10.00 s.")
    assert exits.startswith("tortoise is safer, with 0.80 fewer exits a lap (0.6")
    assert exits.endswith(": 0.20 against 1.00.")


@pytest.mark.parametrize("order", [1, -1])
def test_a_gap_within_the_noise_names_a_leader_and_no_winner(model, order):
    pair = [model("hare", 1.05, 9.99), model("tortoise", 1.0, 10.0)][::order]
    table = ah.compare_models(*pair)
    race, pace, exits = table["text"]
    assert set(table["verdict"]) == {"unclear"} and "Either could be the better" in race
    assert pace.startswith("Neither is clearly faster. hare leads by 0.01 s a lap (-")
    assert exits.startswith("Neither is clearly safer. tortoise has 0.05 fewer exits a lap (-")


def test_only_late_training_is_compared(model):
    late_bloomer = model("late", np.repeat([5.0, 0.5], 10), np.repeat([15.0, 9], 10))
    table = ah.compare_models(late_bloomer, model("even", 1.0, 10.0))
    assert table["estimate"][1:].tolist() == pytest.approx([-1, -0.5])
    short = ah.compare_models(late_bloomer, model("short", 1.0, 10.0, iterations=3))
    assert short["text"][1].startswith("short has too few iterations")


@pytest.mark.parametrize(
    ("order", "label"), [(1, "A is quicker: hare"), (-1, "B is quicker: hare")]
)
def test_the_section_chart_names_the_quicker_model(steady, order, label):
    table, ax = ah.section_gaps(*steady[::order]), ah.plot_section_gaps(*steady[::order])
    timed = table.dropna()
    assert (timed["a"] / timed["b"]).to_numpy() == pytest.approx(0.8**order, rel=0.02)
    assert timed["gap"].tolist() == pytest.approx((timed["a"] - timed["b"]).tolist())
    assert ax.containers[0].get_label() == label
    assert [bar.get_height() for bar in ax.containers[0]] == timed["gap"].tolist()


def test_race_times_stand_beside_their_names(model):
    ax = ah.plot_race_times([model("hare", 0, 9.0), model("tortoise", 0, 10.0)])
    assert [label.get_text().split()[0] for label in ax.get_yticklabels()] == ["hare", "tortoise"]
    assert ax.lines[0].get_xydata() == pytest.approx(np.array([[27.5, 0], [30.5, 1]]), abs=0.5)
    for (low, high), median in zip(
        ax.collections[0].get_segments(), ax.lines[0].get_xdata(), strict=True
    ):
        assert low[0] < median < high[0]
    assert ax.get_ylim() == (1.5, -0.5)


def test_the_timeline_draws_a_clone_after_its_parent(steady):
    hare, tortoise = steady
    clone = replace(hare, settings=replace(hare.settings, parent="tortoise"))
    figure = ah.plot_timeline([clone, tortoise])
    assert [text.get_text() for text in figure.legends[0].get_texts()] == [
        "hare (clone)",
        "tortoise",
    ]
    both = len(hare.steps) + len(tortoise.steps)
    for ax, values in zip(
        figure.axes, [(100, 100), (0, 0), (LENGTH / 2.5, LENGTH / 2)], strict=True
    ):
        ends = np.array([line.get_xydata()[-1] for line in ax.lines])
        assert ends == pytest.approx(np.c_[[both, len(tortoise.steps)], values], rel=0.01)
    figure.draw_without_rendering()
    title = figure.axes[0].get_tightbbox()
    assert figure.legends[0].get_window_extent().y0 > title.y1 - 2
    assert figure.axes[0].get_window_extent().height / figure.dpi > 2  # Inches, under the legend.
    ticks = figure.axes[0].xaxis.get_major_formatter()
    assert (ticks(2500, 0), ticks(2.5e6, 0)) == ("2.5k", "2.5M")


def test_both_kinds_of_action_space_give_their_ranges():
    listed = [{"steering_angle": 30, "speed": 1}, {"steering_angle": -15, "speed": 2.5}]
    ranges = {"steering_angle": {"high": 30, "low": -15}, "speed": {"high": 2.5, "low": 1}}
    for space, kind in (listed, "2 actions"), (ranges, "continuous"):
        found = _space_settings(ActionSpace.from_metadata(space))
        assert list(found.values()) == [kind, "-15 to 30", "1 to 2.5"]


def test_even_blocks_keep_their_sampling_error(scored):
    run = scored(0.0, 10.0)  # Ten late iterations of 20 clean laps.
    assert _exit_rate(run) == pytest.approx((0, 1 / 200, 10))
    assert _lap_time(run) == pytest.approx((10, 10 * np.sqrt(0.0135 / 2000), 10))


def test_with_no_track_the_lengths_must_agree(tmp_path):
    run = steady_run(tmp_path, [Drive(share=0.02)], track=False)
    longer = replace(run, episodes=run.episodes.assign(track_length=LENGTH + 1))
    assert run.track is None
    check_comparable(run, replace(run))
    with pytest.raises(ah.NoDataError, match="same track"):
        check_comparable(run, longer)
