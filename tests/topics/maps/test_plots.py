import numpy as np
import pytest
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.quiver import Quiver

import analysis_helpers as ah
from analysis_helpers.display import style
from analysis_helpers.run.measures import MEASURES
from analysis_helpers.topics.maps.plots import charts
from analysis_helpers.topics.maps.plots.drawing import add_scale, scale
from tests.planted import Plan, between, drawn, legend, planted_run
from tests.steady import TRACK, Drive, steady_run


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    drives = [Drive(1.0, reward=2), Drive(2.0, reward=4), Drive(share=0.3, reward=3)]
    return steady_run(tmp_path_factory.mktemp("m"), drives[:1], drives[1:])


def near(ax, along):
    """The mean of a heatmap's cells within 30 cm of this place on the lap."""
    cells, (left, right, bottom, top) = ax.images[0].get_array(), ax.images[0].get_extent()
    assert ax.images[0].origin == "lower"
    rows, columns = cells.shape
    x, y = np.meshgrid(np.linspace(left, right, columns), np.linspace(bottom, top, rows))
    place = TRACK.point_at(along)
    return cells[np.hypot(x - place[0], y - place[1]) < 0.3].mean()


@pytest.mark.parametrize("value", MEASURES)
def test_heatmaps_are_to_scale_and_name_their_unit(run, value):
    given = Figure().subplots()
    ax = ah.plot_heatmap(run, value, ax=given)
    assert ax is given
    assert ax.get_aspect() == 1
    left, right, bottom, top = ax.images[0].get_extent()
    assert ((left, bottom) < TRACK.outer).all() and (TRACK.outer < (right, top)).all()
    assert MEASURES[value].unit in ax.child_axes[0].get_ylabel()
    assert {"T1", "T6"} <= {text.get_text() for text in ax.texts}


def test_a_heatmap_follows_its_selection(run):
    cells = ah.plot_heatmap(run, iteration=1, episodes="complete").images[0].get_array()
    assert np.unique(cells.compressed()) == pytest.approx([4])
    with pytest.raises(ah.PitwallError, match=r"No measure or column called 'rewrad'.*reward"):
        ah.plot_heatmap(run, "rewrad")


def test_heatmaps_put_faster_and_further_left_where_they_were(tmp_path):
    run = planted_run(tmp_path, [Plan(between(9, 16, 2.0, 1.0), offset=0.1)])
    speed = ah.plot_heatmap(run, "speed")
    assert speed.child_axes[0].get_ylabel() == "Measured speed (m/s), in 15 cm cells"
    assert [near(speed, 6.5), near(speed, 15)] == pytest.approx([1, 2], abs=0.05)
    assert near(ah.plot_heatmap(run, "offset"), 6.5) == pytest.approx(0.1, abs=0.01)
    sideways = ah.plot_heatmap(run, "lateral_acceleration")
    assert near(sideways, 8.4) > 0.5 and near(sideways, 13.2) < -0.5  # A left turn, then a right.
    assert sideways.images[0].norm(0) == 0.5


@pytest.mark.parametrize("reset_at", [None, 10.0])
def test_the_speed_heatmap_leaves_out_standing_starts(tmp_path, reset_at):
    def speed(along):  # A crawl of 0.8 s, soon after each standstill.
        after_reset = reset_at is not None and (along > 10.5) & (along < 10.9)
        return np.where((along < 0.4) | after_reset, 0.5, 2.0)

    ax = ah.plot_heatmap(planted_run(tmp_path, [Plan(speed, reset_at=reset_at)]), "speed")
    assert ax.images[0].get_array().compressed() == pytest.approx(2, abs=0.15)
    assert near(ax, 6) == pytest.approx(2, abs=0.05) == near(ax, 15)


def test_a_flying_start_is_kept_and_a_mere_start_gives_a_sentence(tmp_path):
    run = planted_run(tmp_path, [Plan(end=2)])
    with pytest.raises(ah.NoDataError, match="before the car was up to speed"):
        ah.plot_heatmap(run, "speed")
    run.episodes["standing_start"] = False
    assert near(ah.plot_heatmap(run, "speed"), 1) == pytest.approx(3, abs=0.05)


@pytest.mark.parametrize(
    ("values", "pointed"), [([0.5], "neither"), ([-1], "min"), ([2], "max"), ([-1, 2], "both")]
)
def test_a_colour_bar_points_to_the_values_beyond_it(values, pointed):
    colours = scale(np.linspace(0, 1, 101))
    assert colours.get_clim() == pytest.approx((0.02, 0.98))
    assert add_scale(Figure().subplots(), colours, np.array(values), "").extend == pointed


def test_exit_points_lie_where_the_car_went_off(run):
    ax = ah.plot_exit_points(run)
    assert ax.get_title("left").startswith("Exit points: 3 episodes")
    assert drawn(ax, "off track").get_xydata()[0] == pytest.approx(
        TRACK.point_at(0.3 * TRACK.length)
    )
    assert ah.plot_exit_points(run, episodes="complete").get_title("left").startswith("No exits")


def test_paths_show_speed_direction_and_outcome(run):
    ax = ah.plot_paths(run)
    assert legend(ax) == ["start", "lap (2)", "off track (1)"]
    assert ax.get_title("left").startswith("Paths: 3 episodes")
    assert ax.child_axes[0].get_ylim() == pytest.approx((1, 2), abs=0.05)
    arrows = next(one for one in ax.collections if isinstance(one, Quiver))
    along = TRACK.project(arrows.X, arrows.Y).distance
    ahead = (TRACK.point_at(along + 0.01) - TRACK.point_at(along)) / 0.01
    assert (ahead[:, 0] * arrows.U + ahead[:, 1] * arrows.V > 0.9).all()


def test_a_faster_stretch_of_a_path_is_brighter(tmp_path):
    ax = ah.plot_paths(planted_run(tmp_path, [Plan(between(9, 16, 2.0, 1.0))]))
    lines = next(one for one in ax.collections if list(one.get_linewidth()) == [3])
    brightest = lines.get_paths()[lines.get_colors()[:, :3].sum(axis=1).argmax()].vertices
    assert lines.get_colors()[-1] == pytest.approx(colormaps["viridis"](1.0))
    along = TRACK.project(*brightest[np.isfinite(brightest[:, 0])].T).distance
    assert 9 < along.min() < along.max() < 16


def test_a_map_with_no_track_says_so(tmp_path):
    run = steady_run(tmp_path, [Drive(share=0.005)], track=False)
    assert "track unknown" in ah.plot_paths(run).get_xlabel()


def test_the_track_tells_left_corners_from_right_ones(run):
    ax = ah.plot_track(run)
    assert ax.get_title("left").startswith("The track: 22.62 m long and 0.76 m wide")
    assert {"S1", "T1", "0", "20"} <= {text.get_text() for text in ax.texts}
    bands = {tuple(c.get_color()[0][:3]): c for c in ax.collections if c.get_alpha() == 0.35}
    keys = {patch.get_label(): patch.get_facecolor()[:3] for patch in ax.patches}
    assert len(bands[keys["left corner"]].get_segments()) == 5
    (t4,) = bands[keys["right corner"]].get_segments()
    assert t4[[0, -1]] == pytest.approx(TRACK.point_at(np.array([12.26, 14.16])), abs=0.01)


def test_waypoint_numbers_do_not_overlap(run):
    numbers = [text for text in ah.plot_track(run).texts if text.get_text().isdigit()]
    assert [int(text.get_text()) for text in numbers] == list(range(0, 150, 5))
    assert numbers[4].get_position() == pytest.approx(TRACK.center[20])


def test_own_sectors_replace_the_corners(run):
    names = {text.get_text() for text in ah.plot_track(run, sectors={"pit": (3, 20)}).texts}
    assert "pit" in names
    assert "T1" not in names


def test_a_path_does_not_begin_where_the_previous_episode_ended(tmp_path):
    run = steady_run(tmp_path, [Drive()])
    run.steps.loc[:1, ["x", "y"]] = TRACK.point_at(12.0).astype(np.float32)
    ax = ah.plot_paths(run)
    assert drawn(ax, "start").get_xydata()[0] == pytest.approx(TRACK.point_at(4 / 15), abs=0.01)
    lines = next(one for one in ax.collections if list(one.get_linewidth()) == [3])
    moves = np.concatenate([np.diff(path.vertices, axis=0) for path in lines.get_paths()])
    assert np.nanmax(np.hypot(*moves.T)) < 0.2


def test_the_colours_of_paths_are_fitted_without_the_standing_start(tmp_path):
    run = planted_run(tmp_path, [Plan(between(0, 0.4, 0.5, 2.0))])
    assert ah.plot_paths(run).child_axes[0].get_ylim()[0] > 1.5


def test_a_value_that_hardly_varies_lies_mid_scale():
    assert scale(np.array([*[4.0] * 99, 5])).get_clim() == (2, 6)
    assert scale(np.array([-3.0] * 9 + [1.0] * 9), signed=True).get_clim() == (-3, 3)


def test_a_title_says_when_only_some_are_drawn(run, monkeypatch):
    monkeypatch.setattr(charts, "MAX_PATHS", 2)
    monkeypatch.setattr(charts, "MAX_EXITS", 0)
    assert ah.plot_paths(run).get_title("left").startswith("Paths: 2 of 3 episodes")
    assert ah.plot_exit_points(run).get_title("left").startswith("0 of 1 exit points")


def test_a_heatmap_takes_every_column_and_one_of_your_own(run):
    run = run.select(iteration=0)
    run.steps["second half"] = run.steps["progress"] > 50
    run.steps["half"] = np.where(run.steps["second half"], "second", "first")
    with style.offscreen():
        charts = {name: ah.plot_heatmap(run, name) for name in run.steps}
    assert all(ax.images[0].get_array().count() > 100 for ax in charts.values())
    for name in "second half", "half":
        assert (near(charts[name], 3), near(charts[name], 18)) == (0, 1)
    bar = charts["half"].child_axes[0]
    assert [label.get_text() for label in bar.get_yticklabels()] == ["first", "second"]


def test_headings_either_side_of_180_degrees_average_to_it(run):
    run = run.select()
    run.steps["heading"] = np.where(run.steps["step"] % 2, 179.0, -179.0)
    assert np.abs(ah.plot_heatmap(run, "heading").images[0].get_array()).min() > 178


def test_values_that_do_not_line_up_with_the_steps_are_refused(run):
    part = run.select(iteration=1)
    for values in run.steps["reward"], part.episodes["reward"], np.ones(3):
        with pytest.raises(ah.PitwallError, match="do not line up"):
            ah.plot_heatmap(part, values)
    shuffled = (part.steps["progress"] > 50).sample(frac=1, random_state=0)
    assert near(ah.plot_heatmap(part, shuffled), 18) == 1
    with pytest.raises(ah.PitwallError, match="Status is not a number"):
        ah.plot_paths(part, "status")
