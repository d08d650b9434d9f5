import shutil

import pytest

import analysis_helpers as ah
from analysis_helpers.demo.sample import demo_folder
from analysis_helpers.topics.training import learning
from tests.steady import Drive, steady_run


def test_trends_by_iteration(tmp_path):
    run = steady_run(tmp_path, [Drive(share=0.2), Drive(share=0.4)], [Drive(share=0.5), Drive()])
    progress = learning.iteration_spread(run, "progress")
    assert progress["mean"].tolist() == pytest.approx([30, 75])
    assert progress[["low", "high"]].iloc[0].tolist() == pytest.approx([22, 38])
    completion = learning.iteration_spread(run, "completion").iloc[1]
    assert completion[["low", "mean", "high"]].tolist() == pytest.approx([16.4, 50, 83.6], abs=0.1)
    times = learning.iteration_spread(run, "lap_time")["mean"]
    assert times.isna()[0]
    assert times[1] == pytest.approx(Drive().time)
    assert learning.start_outcomes(run)[["lap_complete", "off_track"]].sum().tolist() == [1, 3]


def test_metrics_fill_in_for_missing_traces(tmp_path):
    model = demo_folder() / "simulated-centre-line"
    shutil.copytree(model, tmp_path / "cut", ignore=shutil.ignore_patterns("2?-iteration.csv"))
    whole, cut = ah.load_run(model), ah.load_run(tmp_path / "cut")
    assert cut.episodes["iteration"].max() == 19
    spread = learning.iteration_spread(cut, "completion")
    assert spread["mean"].tolist() == pytest.approx(list(100 * whole.iterations["completion_rate"]))
    assert spread["evaluation"].tolist() == pytest.approx(
        list(100 * whole.iterations["eval_completion_rate"])
    )


def test_metrics_alone_give_the_same_trend(tmp_path):
    model = demo_folder() / "simulated-centre-line"
    shutil.copytree(model / "metrics", tmp_path / "metrics")
    traced, scored = (
        learning.iteration_spread(ah.load_run(s), "completion") for s in (model, tmp_path)
    )
    assert scored["mean"].tolist() == pytest.approx(traced["mean"].tolist())


def test_a_last_iteration_barely_begun_is_not_drawn_as_a_collapse(tmp_path):
    run = steady_run(tmp_path, [Drive()] * 4, [Drive()] * 4, [Drive(share=0.1)])
    assert learning.iteration_spread(run, "completion")["mean"].tolist() == [100, 100]
