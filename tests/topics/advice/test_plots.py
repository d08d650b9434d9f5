import numpy as np
import pytest

import analysis_helpers as ah


@pytest.fixture(scope="module")
def pair():
    return ah.load_runs("demo", "training")


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_trends_draw_the_table_and_name_the_verdicts(pair):
    table, verdicts = ah.trend_table(pair[0]), ah.findings(pair[0]).set_index("topic")["verdict"]
    exits, pace = ah.plot_trends(pair[0]).axes
    np.testing.assert_allclose(exits.lines[0].get_ydata(), table["exits"] / table["driven"])
    assert pace.get_title("left") == f"Pace: {verdicts['pace_trend']}"


def test_checkpoints_mark_both_choices(pair):
    run = pair[0]
    advised = ah.findings(run).set_index("topic")["estimate"]["checkpoint"]
    best = run.checkpoints.query("best")["checkpoint"].item()
    names = {f"advised ({advised:.0f})", f"simulator's choice ({best})", "still exists"}
    assert names <= set(legend(ah.plot_checkpoints(run)))


@pytest.mark.parametrize(("plot", "corner"), [("plot_exit_rates", "T5"), ("plot_time_loss", "T2")])
def test_the_planted_corner_has_the_tallest_bar(pair, plot, corner):
    ax = getattr(ah, plot)(pair[0])
    heights = {
        label.get_text().split()[0]: bar.get_height()
        for label, bar in zip(ax.get_xticklabels(), ax.containers[0], strict=True)
    }
    assert max((name for name in heights if name[0] == "T"), key=heights.get) == corner


def test_the_forecast_shows_the_findings_median(pair):
    median = ah.findings(pair[0], laps=5).set_index("topic")["estimate"]["forecast"]
    assert f"median {median:.1f} s" in legend(ah.plot_forecast(pair[0], laps=5))
