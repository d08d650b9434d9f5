import numpy as np
import pytest
from numpy.testing import assert_allclose

import analysis_helpers as ah
from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.experiments.curves.groups import grouping_hint
from tests.experiments.files import COACH_HEADER, COACH_ROWS, ray_trial, result, write


def test_repeats_differ_only_in_seeds_addresses_and_ignored_keys(tmp_path):
    for number in range(6):
        settings = {
            "seed": number,
            "f": f"<function f at 0x{number}>",
            "a": {"start": 500 + number},
        }
        ray_trial(tmp_path / f"t{number}", [1.0], lr=[0.01, 0.002][number % 2], **settings)
    experiments = ah.load_experiments(tmp_path)
    assert ah.group_trials(experiments).nunique() == 6
    assert "a/start" in grouping_hint(experiments)
    for groups in ah.group_trials(experiments, ignore="start"), ah.group_trials(experiments, "lr"):
        assert groups.tolist() == ["lr=0.01", "lr=0.002"] * 3
    with pytest.raises(PitwallError, match=r"'strat'.*a/start"):
        ah.group_trials(experiments, ignore=["strat"])


def test_other_algorithms_and_unknown_settings_are_not_repeats(tmp_path):
    for algorithm in ("DDPG", "TD3"):
        ray_trial(tmp_path / f"{algorithm}_Ant-v2_0_2020-01-01_10-00-00abc", [1.0], env="Ant-v2")
        write(tmp_path / f"trace of {algorithm}" / "trace.csv", COACH_HEADER + COACH_ROWS)
    assert ah.group_trials(ah.load_experiments(tmp_path)).nunique() == 4


def test_the_band_covers_the_shared_range_and_resists_an_outlier(tmp_path):
    for seed, (level, length) in enumerate([(1, 5), (2, 6), (4, 7), (1000, 8)]):
        ray_trial(tmp_path / f"t{seed}", level * np.arange(1.0, length + 1), seed=seed)
    band = ah.curve_bands(ah.load_experiments(tmp_path))
    assert band["x"].tolist() == [100, 200, 300, 400, 500]
    assert band["iqm"].tolist() == [3, 6, 9, 12, 15]
    assert (band["low"] < band["iqm"]).all() and (band["iqm"] < band["high"]).all()


@pytest.mark.parametrize("smoothing", [1, 5])
def test_a_gap_stays_a_gap(tmp_path, smoothing):
    for seed in range(3):
        iterations = [n for n in range(1, 61) if seed or not 20 < n <= 40]
        ray_trial(tmp_path / f"t{seed}", [result(n, 1.0 + (n > 30)) for n in iterations], seed=seed)
    band = ah.curve_bands(ah.load_experiments(tmp_path), smoothing=smoothing)
    silent = band["x"].between(2100, 4099)
    assert silent.sum() == 20 and band["iqm"][silent].isna().all()
    assert band["iqm"][~silent].tolist() == [1] * 20 + [2] * 20


def test_groups_are_compared_at_an_equal_budget(tmp_path):
    for seed in range(4):
        ray_trial(tmp_path / f"long{seed}", np.arange(100.0) + seed / 9, lr=1, seed=seed)
        ray_trial(tmp_path / f"quick{seed}", 2 * np.arange(20.0) + seed / 9, lr=2, seed=seed)
    experiments = ah.load_experiments(tmp_path)
    row = ah.compare_groups(experiments).iloc[0]
    assert row[["group", "up_to", "chance", "verdict"]].tolist() == ["lr=2", 2000, 1, "higher"]
    fewer = ah.group_trials(experiments).iloc[1:]
    assert ah.compare_groups(experiments, groups=fewer)["verdict"][0] == "too few repeats"


def test_different_environments_are_not_compared(tmp_path):
    for seed in range(4):
        ray_trial(tmp_path / f"t{seed}", [float(seed)], env=f"env{seed % 2}", seed=seed)
    with pytest.raises(NoDataError, match="same environment"):
        ah.compare_groups(ah.load_experiments(tmp_path))


def test_the_demo_shows_its_planted_winner():
    experiments = ah.load_experiments("demo")
    table = ah.compare_groups(experiments)
    assert table[table["verdict"] == "higher"]["group"].tolist() == ["lr=0.0003"] * 2
    final = ah.curve_bands(experiments).groupby("group")["iqm"].last()
    assert_allclose(final["lr=0.0003"], 470, rtol=0.15)
