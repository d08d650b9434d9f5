import numpy as np
import pytest

import analysis_helpers as ah
from analysis_helpers.topics.line import plots


@pytest.fixture(scope="module")
def run():
    return ah.load_run("demo", "simulated-centre-line")


def test_the_charts_show_the_line_and_the_best_lap(run):
    line = ah.racing_line(run)
    best = run.episodes[run.episodes["complete"]].nsmallest(1, "time").iloc[0]
    named = f"best lap (episode {best['episode']})"
    assert plots.plot_racing_line(line, run).get_legend_handles_labels()[1] == [
        "racing line",
        named,
    ]
    assert plots.plot_racing_line(line).get_legend_handles_labels()[1] == ["racing line"]
    ideal = plots.plot_line_speeds(line, run).lines[0].get_ydata()
    assert ideal[~np.isnan(ideal)].tolist() == line.points["speed"].tolist()
    bars = plots.plot_ideal_gaps(line, run).patches
    gap = best["time"] - line.lap_time
    assert sum(bar.get_height() for bar in bars) == pytest.approx(gap, abs=0.002)
    assert len(plots.plot_line_actions(line, 9).collections[0].get_offsets()) == 9
    assert len(plots.plot_line_actions(line, None).patches) == 1
