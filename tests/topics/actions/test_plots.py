from dataclasses import replace

import numpy as np
import pytest

import analysis_helpers as ah
from analysis_helpers.topics.actions.plots.places import _percent
from tests.planted import Plan, between, drawn, planted_run
from tests.steady import LENGTH, TRACK

LEFT, RIGHT = "20° 1 m/s", "-20° 3 m/s"


def turning(low, high):
    """It steers right at 3 m/s from `low` to `high`, and left at 1 m/s elsewhere."""
    choices = {"action": (0, 1), "steering": (-20, 20), "throttle": (3, 1)}
    return Plan(**{name: between(low, high, *pair) for name, pair in choices.items()})


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The first episode steers right for the last 90% of the lap, and the rest only in T4."""
    plans = [turning(0.1 * LENGTH, 99), *[turning(12.26, 14.16)] * 4]
    return planted_run(tmp_path_factory.mktemp("m"), plans, 1)


EARLY, LATE = 90, 100 * 1.9 / LENGTH  # The share of the right turn, which is idle by the end.
OVERALL = (EARLY + 4 * LATE) / 5


def labels(ticks):
    return [tick.get_text() for tick in ticks]


def test_bubbles_put_left_on_the_left_and_size_by_use(run):
    ax = ah.plot_actions(run)
    bubbles = ax.collections[0]
    assert bubbles.get_offsets().tolist() == [[-20, 3], [20, 1]]
    assert ax.get_xlim()[0] > 20 and ax.get_xlim()[1] < -20 and ax.get_ylim()[0] < 1
    right, left = bubbles.get_sizes()
    assert 100 * right / (left + right) == pytest.approx(OVERALL, abs=1)
    assert all(text.xyann[1] < 0 for text in ax.texts[:-1])  # Each is under its bubble.
    assert drawn(ax, "idle").get_xydata().tolist() == [[-20, 3]]
    assert [float(text[:-1]) for text in labels(ax.texts[:-1])] == pytest.approx(
        [100 - OVERALL, OVERALL], abs=1
    )


def test_a_share_is_not_written_over_another(run):
    steps = run.steps.assign(action=np.resize([0, 0, 0, 1, 1, 2, 3], len(run.steps)))
    steps = steps.assign(steering=np.array([0, 0.1, 30, -30])[steps["action"]], throttle=1.0)
    ax = ah.plot_actions(replace(run, steps=steps))
    assert sorted(text.xy[0] for text in ax.texts[:-1]) == [-30, 0, 30]


def test_use_by_angle_and_speed_tells_early_from_late(run):
    steering, speed = ah.plot_action_use(run).axes
    assert labels(steering.get_xticklabels()) == ["20", "-20"]
    assert labels(speed.get_xticklabels()) == ["1", "3"]
    for ax in steering, speed:
        early, late = ax.containers
        assert early.get_label().startswith("first") and early[0].get_x() < late[0].get_x()
        assert late[0].get_x() == pytest.approx(0)  # The pair is centred on its tick.
        assert [early[1].get_height(), late[1].get_height()] == pytest.approx([EARLY, LATE], abs=1)


def test_the_shift_of_each_action(run):
    ax = ah.plot_action_shift(run)
    assert labels(ax.get_xticklabels()) == [LEFT, RIGHT]
    assert ax.get_xticklabels()[0].get_rotation() == 0
    shares = [drawn(ax, name).get_ydata()[1] for name in ("first", "last", "even", "idle")]
    assert shares == pytest.approx([EARLY, LATE, 50, 10], abs=1)


def places(image, shift=0):
    """Metres along the lap of the cells in which the action is always taken."""
    left, right, bottom, _ = image.get_extent()
    rows, columns = np.nonzero(image.get_array().filled(0) == 100)
    cell = (right - left) / image.get_array().shape[1]
    return TRACK.project(
        left - shift + (columns + 0.5) * cell, bottom + (rows + 0.5) * cell
    ).distance


def test_the_maps_show_where_each_action_is_taken(run):
    ax = ah.plot_action_maps(run, iteration=(1, 4))
    assert [text.partition(" (")[0] for text in labels(ax.texts[:-1])] == [LEFT, RIGHT]
    first, second = ax.images
    assert second.get_extent()[0] == pytest.approx(first.get_extent()[1])
    left, right, bottom, top = first.get_extent()
    assert ax.get_xlim() == pytest.approx((left, left + 3 * (right - left)))  # Three to a row.
    assert ax.get_ylim()[0] == pytest.approx(bottom) and ax.get_ylim()[1] > top
    along = places(second, second.get_extent()[0] - first.get_extent()[0])
    assert [along.min(), along.max()] == pytest.approx([12.26, 14.16], abs=0.3)

    top, bottom = ah.plot_action_map(run, 0, iteration=(1, 4)).axes
    assert places(top.images[0]).mean() == pytest.approx(13.2, abs=0.2)
    always = [x for (x, _), (_, share) in bottom.collections[0].get_segments() if share == 100]
    assert [min(always), max(always)] == pytest.approx([82, 93], abs=1)


def test_a_cell_with_very_few_steps_shows_no_share():
    shares = _percent(np.array([1, 10, 30]), np.array([1, 20, 40]))
    assert shares == pytest.approx([np.nan, 50, 75], nan_ok=True)


def test_more_maps_go_on_a_lower_row_and_stay_in_view(run):
    ax = ah.plot_action_maps(replace(run, steps=run.steps.assign(action=run.steps.index % 4)))
    first, *_, fourth = (image.get_extent() for image in ax.images)
    assert ax.get_ylim()[0] == pytest.approx(fourth[2])
    assert first[2] - fourth[2] == pytest.approx(first[3] - first[2] + 0.7, abs=0.1)


def test_actions_by_corner(run):
    ax = ah.plot_corner_actions(run, iteration=(1, 4))
    assert labels(ax.get_xticklabels()) == [LEFT, RIGHT]
    shares = dict(zip(labels(ax.get_yticklabels()), ax.images[0].get_array().tolist(), strict=True))
    assert shares["T4 right (82-93)"] == [0, 100] and shares["T2 left (50-61)"] == [100, 0]
    assert {text.get_color() for text in ax.texts[:-1] if text.get_text() == "100"} == {"white"}
    written = {text.get_position(): text.get_text() for text in ax.texts[:-1]}
    assert written[1, 7] == "100" and (0, 7) not in written
