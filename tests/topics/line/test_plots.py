"""The data of each chart, on a circuit that turns both ways."""

import numpy as np
import pytest

import analysis_helpers as ah
from analysis_helpers.topics.line import plots
from analysis_helpers.topics.line.actions import commands, propose_ranges
from tests.circuit import circuit, drive, write_run

TRACK = circuit()
BEST = "best lap (episode 1)"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    laps = [
        drive(TRACK, number, speed=speed, weave=0) for number, speed in enumerate([1, 1.5, 1.2])
    ]
    return write_run(tmp_path_factory.mktemp("laps"), TRACK, [laps])


@pytest.fixture(scope="module")
def line():
    return ah.racing_line(TRACK)


def drawn(ax, label):
    (points,) = (curve.get_xydata() for curve in ax.lines if curve.get_label() == label)
    return points[~np.isnan(points).any(axis=1)]


def test_the_map_is_bright_where_the_line_is_fast_and_shows_the_best_lap(line, run):
    ax = plots.plot_racing_line(line, run)
    (segments,) = (part for part in ax.collections if len(part.get_paths()) == len(line.points))
    starts, ends = np.swapaxes(segments.get_segments(), 0, 1)
    assert starts == pytest.approx(line.points[["x", "y"]].to_numpy())
    assert ends[:-1] == pytest.approx(starts[1:])
    green = segments.get_colors()[:, 1]  # Viridis grows greener towards its bright end.
    assert np.corrcoef(green, line.points["speed"])[0, 1] > 0.9
    assert drawn(ax, BEST) == pytest.approx(run.steps.query("episode == 1")[["x", "y"]][1:].values)
    assert plots.plot_racing_line(line).get_legend_handles_labels()[1] == ["racing line"]


def test_speeds_are_drawn_along_the_lap_and_corners_are_shaded(line, run):
    ax = plots.plot_line_speeds(line, run)
    assert drawn(ax, "ideal lap") == pytest.approx(line.points[["distance", "speed"]].to_numpy())
    assert np.median(drawn(ax, BEST)[:, 1]) == pytest.approx(1.5, abs=0.01)
    best = ax.lines[1].get_xdata()
    assert np.isnan(best).sum() == 1 and np.nanmin(np.diff(best)) > 0  # Broken at the start line.
    sections = ah.sections(run)
    for section in sections.itertuples():
        shaded = any(0 <= section.apex - span.get_x() <= span.get_width() for span in ax.patches)
        assert shaded == (section.kind == "corner")
    corners = sections.query("kind == 'corner'")
    in_view = np.clip([span.get_bbox().intervalx for span in ax.patches], 0, TRACK.length)
    assert (corners["end"] < corners["start"]).any()  # One lies across the start line.
    assert np.diff(in_view).sum() == pytest.approx(corners["length"].sum())
    labels = {text.get_text(): text.get_position()[0] for text in ax.texts[:-1]}
    assert labels == dict(zip(corners["section"], corners["apex"], strict=True))


@pytest.mark.parametrize(("top_speed", "sign"), [(4, 1), (1, -1)])
def test_a_bar_is_above_zero_where_the_best_lap_loses_time(run, top_speed, sign):
    line = ah.racing_line(TRACK, top_speed=top_speed)
    ax, gaps = plots.plot_ideal_gaps(line, run), ah.ideal_gaps(run, line)
    bars = sorted(
        (bar.get_center()[0], bar.get_height(), series.get_label())
        for series in ax.containers
        for bar in series
    )
    _, heights, kinds = zip(*bars, strict=True)
    assert heights == pytest.approx((gaps["best"] - gaps["ideal"]).tolist())
    assert set(np.sign(heights)) == {sign}
    total = run.episodes["time"][1] - line.lap_time
    assert sum(heights) == pytest.approx(total, abs=0.002)
    assert f"{total:+.1f}"[:2] in ax.get_title("left")
    assert [label.get_text() for label in ax.get_xticklabels()] == gaps["section"].tolist()
    assert {label.get_rotation() for label in ax.get_xticklabels()} == {0}
    assert sorted(text.get_text() for text in ax.texts[:-1]) == sorted(f"{h:.2f}" for h in heights)
    start = gaps["standing_start"].argmax()
    assert kinds[start] == "includes the standing start"
    assert np.delete(kinds, start).tolist() == gaps["kind"].drop(start).tolist()


def test_actions_are_drawn_with_left_on_the_left_and_sized_by_their_share(line):
    ax, actions = plots.plot_line_actions(line, 9), ah.propose_actions(line, 9)
    (dots,) = ax.collections
    assert np.array_equal(dots.get_offsets(), actions[["steering_angle", "speed"]])
    assert np.corrcoef(dots.get_sizes(), actions["share"])[0, 1] == pytest.approx(1)
    assert np.array_equal(drawn(ax, "points of the line"), commands(line))
    assert ax.get_xlim()[0] > 30 and ax.get_xlim()[1] < -30
    assert ax.get_title("left").startswith("9 actions")


def test_a_continuous_space_is_drawn_as_its_box(line):
    (box,) = plots.plot_line_actions(line, None).patches
    steering, speed = propose_ranges(line).values()
    corners = steering["low"], speed["low"], steering["high"], speed["high"]
    assert box.get_bbox().extents == pytest.approx(corners)
