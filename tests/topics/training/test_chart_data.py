import analysis_helpers as ah
from tests.steady import Drive, steady_run


def test_laps_that_differ_only_by_rounding_have_a_histogram(tmp_path):
    figure = ah.plot_distributions(steady_run(tmp_path, [Drive()] * 6))
    assert len(figure.axes[2].patches) == 5
