import numpy as np
import pytest

import analysis_helpers as ah
from tests.steady import LENGTH, Drive, steady_run


@pytest.mark.parametrize("start", [0, 7.0])
def test_the_gap_grows_with_distance_wherever_the_laps_began(tmp_path, start):
    fast, slow = Drive(2.0), Drive(1.0, start=start)
    run = steady_run(tmp_path, [fast, slow])
    table = ah.compare_laps((run, 0), (run, 1))
    assert table["gap"].iloc[-1] == pytest.approx(slow.time - fast.time)
    assert np.interp(10, table["along"], table["gap"]) == pytest.approx(5, abs=0.2)
    assert table["speed_b"].median() == pytest.approx(1, abs=0.02)


def test_only_the_common_stretch_is_compared(tmp_path):
    drives = [Drive(share=0.5), Drive(start=LENGTH / 4, share=0.5), Drive(start=15, share=0.1)]
    run = steady_run(tmp_path, drives)
    along = ah.compare_laps((run, 0), (run, 1))["along"]
    assert [along.min(), along.max()] == pytest.approx([LENGTH / 4, LENGTH / 2], abs=0.11)
    with pytest.raises(ah.NoDataError, match="no stretch"):
        ah.compare_laps((run, 0), (run, 2))


def test_the_final_gap_is_the_official_one_with_its_penalty(samples):
    (run,) = ah.load_runs(samples / "deepracer/2026-on-aws-evaluation-only.tar.gz")
    official = run.metrics["time"].tolist()
    assert run.metrics["resets"][0] > 0
    gap = ah.compare_laps((run, 2), (run, 0))["gap"].iloc[-1]
    assert gap == pytest.approx(official[0] - official[2], abs=0.005)
    assert ah.lap_table(run)["resets"].tolist() == run.metrics["resets"].tolist()
    assert ah.job_table(run)["total"][0] == pytest.approx(sum(official))


def test_laps_of_different_tracks_are_not_compared(samples, tmp_path):
    (spain,) = ah.load_runs(samples / "deepracer/2026-on-aws-evaluation-only.tar.gz")
    with pytest.raises(ah.NoDataError, match="different tracks"):
        ah.compare_laps(spain, steady_run(tmp_path, [Drive()]))
