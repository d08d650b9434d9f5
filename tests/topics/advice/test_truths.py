"""A quick, seeded part of benchmarks/findings.py. So few runs catch only a gross fault."""

import numpy as np
import pytest

import analysis_helpers as ah
from benchmarks import findings as studies

SEEDS = range(5)


def test_false_alarms_are_rare():
    shares = [line.value for line in studies.noisy(SEEDS)]
    assert np.mean(shares) <= 0.1 and max(shares) <= 0.4


@pytest.mark.parametrize("study", [studies.planted, studies.faster])
def test_planted_truths_are_found(study):
    assert [line.what for line in study(SEEDS) if not line.holds] == []


def test_the_advice_beats_the_simulators_rule_and_forecasts_hold():
    lines = {line.what: line.value for line in studies.racing(range(16))}
    assert lines["Their ratio"] < 1  # It takes far more runs to show that it is under a half.
    assert 0.6 <= lines["Races inside the 80% forecast"] < 1


def test_each_stage_gets_its_decision():
    assert [line.what for line in studies.decisions(range(2)) if not line.holds] == []


def test_a_real_run_that_is_slow_to_start_is_never_told_to_restart(samples):
    run = ah.load_run(samples / "more" / "bare-metrics")
    actions = {ah.next_step(studies.cut_at(run, iteration)).action for iteration in (3, 15, 19)}
    assert actions == {"continue"}


def test_shuffled_real_runs_seldom_have_a_trend(samples):
    assert np.mean([line.value for line in studies.shuffled(range(10), samples)]) <= 0.1
