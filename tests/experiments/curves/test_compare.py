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


def signal_logs(root, seeds, *, noted=True):
    """Two rates that make no difference, where the second happens to draw luckier seeds."""
    for rate in (1, 2):
        for seed in seeds:
            parameters = {"lr": rate} | ({"seed": seed} if noted else {})
            with ah.SignalLogger("run", parameters, root=root, screen=False) as log:
                for episode in range(6):
                    log.episode(episode + rate + seed / 10, steps=1)
    return ah.load_experiments(root)


@pytest.mark.parametrize("noted", [True, False])
def test_logs_with_one_seed_are_not_repeats(tmp_path, noted):
    experiments = signal_logs(tmp_path, [7] * 5, noted=noted)
    row = ah.compare_groups(experiments).iloc[0]
    assert (row["runs"], row["other_runs"], row["verdict"]) == (1, 1, "too few repeats")
    assert ah.curve_bands(experiments)["low"].isna().all()
    assert "lr=1 (5 runs, 1 seed)" in ah.plot_curves(experiments).get_legend_handles_labels()[1]


def test_a_seed_that_was_run_again_counts_by_its_longest_run(tmp_path):
    for name, seed, rows in [("killed", 0, 1), ("again", 0, 3), ("other", 1, 3)]:
        ray_trial(tmp_path / name, [2.0 * seed] * rows, seed=seed)
    band = ah.curve_bands(ah.load_experiments(tmp_path))
    assert band[["repeats", "iqm"]].to_numpy().tolist() == [[2, 1]] * 3


@pytest.mark.parametrize("winner", [1, 2])
def test_the_group_called_higher_has_the_higher_values(tmp_path, winner):
    for rate in (1, 2):
        for seed in range(4):
            end = seed + 10.0 * (rate == winner)
            ray_trial(tmp_path / f"{rate}-{seed}", [-end, end], lr=rate, seed=seed)
    row = ah.compare_groups(ah.load_experiments(tmp_path)).iloc[0]
    expected = [f"lr={winner}", f"lr={3 - winner}", 1, "higher"]
    assert row[["group", "other", "chance", "verdict"]].tolist() == expected


def test_overlapping_groups_are_unclear(tmp_path):
    for rate, ends in {1: [1, 3, 5, 7], 2: [2, 4, 6, 8]}.items():
        for end in ends:
            ray_trial(tmp_path / f"t{end}", [float(end)], lr=rate, seed=end)
    row = ah.compare_groups(ah.load_experiments(tmp_path)).iloc[0]
    assert row[["group", "chance", "verdict"]].tolist() == ["lr=2", 10 / 16, "unclear"]


def test_different_environments_are_not_compared(tmp_path):
    for seed in range(4):
        ray_trial(tmp_path / f"t{seed}", [float(seed)], env=f"env{seed % 2}", seed=seed)
    with pytest.raises(NoDataError, match="same environment"):
        ah.compare_groups(ah.load_experiments(tmp_path))


def test_no_grouping_pools_environments(tmp_path):
    for env in ("Ant", "Pong"):
        for number in range(4):
            ray_trial(tmp_path / f"{env}{number}", [1.0], env=env, lr=number % 2, seed=number)
    experiments = ah.load_experiments(tmp_path)
    apart = ["Ant, lr=0", "Ant, lr=1"] * 2 + ["Pong, lr=0", "Pong, lr=1"] * 2
    assert ah.group_trials(experiments, "lr").tolist() == apart
    assert ah.group_trials(experiments, ignore="env").tolist() == apart
    assert ah.group_trials(experiments, "folder").value_counts().tolist() == [4, 4]
    own = experiments.trials.set_index("trial")["lr"]
    assert ah.compare_groups(experiments, groups=own)["runs"].tolist() == [2, 2]
    assert ah.curve_bands(experiments, groups=own)["repeats"].tolist() == [2] * 4


def test_a_default_that_the_config_omits_is_read_from_the_name(tmp_path):
    ray_trial(tmp_path / "0_ant_use_torch=True,critic_lr=1_2020-01-01", [1.0], use_torch=True, lr=5)
    ray_trial(tmp_path / "1_ant_use_torch=False,critic_lr=2_2020-01-01", [1.0], critic_lr=2.5)
    assert list(ah.load_experiments(tmp_path).settings.values()) == [
        {"use_torch": True, "lr": 5, "critic_lr": 1},
        {"use_torch": False, "critic_lr": 2.5},
    ]


def test_the_demo_shows_its_planted_winner():
    experiments = ah.load_experiments("demo")
    table = ah.compare_groups(experiments)
    assert table[table["verdict"] == "higher"]["group"].tolist() == ["lr=0.0003"] * 2
    final = ah.curve_bands(experiments).groupby("group")["iqm"].last()
    assert_allclose(final["lr=0.0003"], 470, rtol=0.15)
