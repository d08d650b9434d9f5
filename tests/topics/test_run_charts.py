"""What holds for every chart of a run. Each topic's own tests assert what its charts show."""

import numpy as np
import pytest

import analysis_helpers as ah
from analysis_helpers.display import style
from tests.steady import Drive, steady_run

CHARTS = [
    "plot_training", "plot_updates", "plot_episodes", "plot_distributions", "plot_starts",
    "plot_track", "plot_heatmap", "plot_exit_points", "plot_paths", "plot_episode",
    "plot_lap_times", "plot_laps", "plot_actions", "plot_action_use", "plot_action_shift",
    "plot_action_maps", "plot_corner_actions",
]  # fmt: skip
SENTENCES = {
    "plot_updates": "No policy updates",
    "plot_track": "has no track",
    "plot_action_shift": "at least two iterations",
    "plot_corner_actions": "has no track",
}

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def offscreen():
    with style.offscreen():
        yield


@pytest.fixture(scope="module")
def two_steps(tmp_path_factory):
    """One episode, with no lap and no track."""
    return steady_run(tmp_path_factory.mktemp("m"), [Drive(share=0.005)], track=False)


@pytest.mark.parametrize("name", CHARTS)
def test_the_least_of_runs_gives_a_chart_or_a_sentence(two_steps, name):
    if name in SENTENCES:
        with pytest.raises(ah.NoDataError, match=SENTENCES[name]):
            getattr(ah, name)(two_steps)
    else:
        panels = getattr(ah, name)(two_steps).figure.axes
        assert panels[0].get_title("left")
        assert np.isfinite([ax.axis() for ax in panels]).all()


def test_any_name_is_drawn_as_text():
    ax = style.new_axes()
    style.label(ax, "$\\nonsense{$ \x00 \U0010fffd \udc80")
    ax.plot([0, 1], label=style.plain("_hidden $a$"))
    style.legend(ax)
    style.to_pixels(ax.figure)
    assert [text.get_text() for text in ax.get_legend().texts] == [r" _hidden \$a\$"]
