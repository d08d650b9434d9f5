import numpy as np
import pytest

import analysis_helpers as ah
from analysis_helpers.display.style import to_pixels
from analysis_helpers.experiments.curves.compare import Curve
from analysis_helpers.experiments.curves.plots import thinned_curve
from tests.experiments.files import ray_trial, result


def test_the_bold_lines_are_the_bands_table():
    experiments = ah.load_experiments("demo")
    ax = ah.plot_curves(experiments, x="time", smoothing=3)
    bands = ah.curve_bands(experiments, x="time", smoothing=3)
    lines = {line.get_label(): line for line in ax.lines}
    for group, band in bands.groupby("group"):
        np.testing.assert_array_equal(lines[f"{group} (5 runs)"].get_ydata(), band["iqm"])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Run time (s)", "Training return")


def test_a_group_keeps_its_colour_when_others_are_left_out():
    experiments = ah.load_experiments("demo")
    groups = ah.group_trials(experiments)
    whole, part = (ah.plot_curves(experiments, groups=g).lines[-1] for g in (groups, groups[-5:]))
    assert (whole.get_label(), whole.get_color()) == (part.get_label(), part.get_color())


def test_an_outline_keeps_spikes_and_breaks_at_gaps():
    x = np.r_[np.arange(50_000.0), np.arange(90_000.0, 99_000)]
    y = np.zeros(len(x))
    y[[777, 55_555]] = 5, -5
    shown = thinned_curve(Curve(x, y))
    assert len(shown.x) < 1700 and (np.nanmax(shown.y), np.nanmin(shown.y)) == (5, -5)
    (gap,) = np.flatnonzero(np.isnan(shown.y))
    assert shown.x[[gap - 1, gap + 1]].tolist() == [49_999, 90_000]


@pytest.mark.filterwarnings("error")
def test_odd_names_and_values_are_drawn(tmp_path):
    signal = r"$\bad{$ 損失"
    for number in range(2):
        records = [result(n, 1.0) | {signal: v} for n, v in enumerate([1, np.inf, np.nan, 2], 1)]
        ray_trial(tmp_path / f"t{number}", records, name=f"_$^^{number}$")
    ax = ah.plot_curves(ah.load_experiments(tmp_path), signal)
    assert to_pixels(ax.figure).shape[1] == 1000
    assert ax.lines[-1].get_ydata().tolist() == [1, 2]


def test_divergence_marks_the_first_difference():
    _, changed, same = ah.check_traces("demo", "demo")
    top, difference, columns = ah.plot_divergence(changed).axes
    assert top.get_ylabel() == columns.get_yticklabels()[0].get_text() == "Loss/Mean"
    x, y = difference.lines[0].get_data()
    assert x[np.flatnonzero(y)[0]] == top.lines[-1].get_xdata()[0] == 37
    assert len(ah.plot_divergence(same).axes) == 1
