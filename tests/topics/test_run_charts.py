import numpy as np
import pytest
from matplotlib.figure import Figure

import analysis_helpers as ah
from analysis_helpers.display import style
from analysis_helpers.run.measures import MEASURES
from tests.steady import Drive, steady_run

CHARTS = [
    "plot_training", "plot_updates", "plot_episodes", "plot_distributions", "plot_starts",
    "plot_track", "plot_heatmap", "plot_exit_points", "plot_paths", "plot_episode",
    "plot_lap_times", "plot_laps", "plot_actions", "plot_action_use", "plot_action_shift",
    "plot_action_maps", "plot_corner_actions",
]  # fmt: skip

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def offscreen():
    with style.offscreen():
        yield


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    drives = [Drive(1.0, reward=2), Drive(2.0, reward=4), Drive(share=0.3, reward=3)]
    return steady_run(tmp_path_factory.mktemp("m"), drives[:1], drives[1:])


@pytest.fixture(scope="module")
def crumb(tmp_path_factory):
    """One episode of two steps, with no lap and no track."""
    return steady_run(tmp_path_factory.mktemp("m"), [Drive(share=0.005)], track=False)


@pytest.mark.parametrize("name", CHARTS)
def test_the_least_of_runs_gives_a_chart_or_a_sentence(crumb, name):
    try:
        drawn = getattr(ah, name)(crumb)
    except ah.NoDataError as error:
        assert str(error).endswith(".")
    else:
        assert style.to_pixels(drawn.figure).std() > 0


@pytest.mark.parametrize("value", MEASURES)
def test_heatmaps_are_to_scale_and_name_their_unit(run, value):
    given = Figure().subplots()
    ax = ah.plot_heatmap(run, value, ax=given)
    assert ax is given
    assert ax.get_aspect() == 1
    assert MEASURES[value].unit in ax.child_axes[0].get_ylabel()
    assert {"T1", "T6"} <= {text.get_text() for text in ax.texts}


def test_a_heatmap_follows_its_selection(run):
    cells = ah.plot_heatmap(run, iteration=1, episodes="complete").images[0].get_array()
    assert np.unique(cells.compressed()) == pytest.approx([4])
    with pytest.raises(ah.PitwallError, match=r"No measure called 'rewrad'.*reward"):
        ah.plot_heatmap(run, "rewrad")


def test_paths_show_speed_and_outcome(run):
    ax = ah.plot_paths(run)
    assert ax.get_legend_handles_labels()[1] == ["start", "lap (2)", "off track (1)"]
    assert ax.child_axes[0].get_ylim() == pytest.approx((1, 2), abs=0.05)


def test_a_map_with_no_track_says_so(crumb):
    assert "track unknown" in ah.plot_paths(crumb).get_xlabel()


def test_laps_that_differ_only_by_rounding_have_a_histogram(tmp_path):
    figure = ah.plot_distributions(steady_run(tmp_path, [Drive()] * 6))
    assert len(figure.axes[2].patches) == 5


def test_a_trend_draws_its_table(run):
    line = ah.plot_trend(run, "progress").lines[0]
    assert line.get_xydata() == pytest.approx(np.array([[0, 100], [1, 65]]))


def test_the_track_names_the_straights_that_other_charts_speak_of(run):
    assert {"S1", "T1"} <= {text.get_text() for text in ah.plot_track(run).texts}


def test_many_start_points_are_pooled_and_no_episode_is_lost():
    run = ah.load_run("demo", "simulated-centre-line")
    x, progress = ah.plot_starts(run).axes[1].lines[0].get_data()
    assert len(x) <= 20 < run.episodes["start_waypoint"].nunique()
    pool = x[1] - x[0]
    expected = run.episodes.groupby(run.episodes["start_waypoint"] // pool)["progress"].mean()
    assert list(progress) == pytest.approx(list(expected))


def test_own_sectors_replace_the_corners(run):
    names = {text.get_text() for text in ah.plot_track(run, sectors={"pit": (3, 20)}).texts}
    assert "pit" in names
    assert "T1" not in names


def test_any_name_is_drawn_as_text():
    ax = style.new_axes()
    style.label(ax, "$\\nonsense{$ \x00 \U0010fffd \udc80")
    ax.plot([0, 1], label=style.plain("_hidden $a$"))
    style.legend(ax)
    style.to_pixels(ax.figure)
    assert [text.get_text() for text in ax.get_legend().texts] == [r" _hidden \$a\$"]
