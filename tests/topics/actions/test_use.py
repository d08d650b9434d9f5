import pytest

import analysis_helpers as ah
from tests.steady import Drive, steady_run


def test_shares_rewards_and_idle_actions(tmp_path):
    run = steady_run(tmp_path, [Drive(action=0, reward=2)], *[[Drive(action=2, reward=5)]] * 4)
    table = ah.action_table(run).set_index("action")
    assert table["label"].to_dict() == {0: "-20° 1 m/s", 2: "20° 1 m/s"}
    assert table["share"].tolist() == pytest.approx([20, 80])
    assert table["reward"].tolist() == pytest.approx([2, 5])
    assert table[["early", "late"]].to_numpy().tolist() == [[100, 0], [0, 100]]
    assert table["idle"].tolist() == [True, False]
    corners = ah.corner_actions(run)
    assert corners.loc["T1"].tolist() == pytest.approx([20, 80])


def test_a_continuous_space_is_cut_into_few_bins():
    run = ah.load_run("demo", "simulated-speed-seeker")
    table = ah.action_table(run)
    steps = run.steps[run.steps["status"] != "prepare"]
    assert len(table) == 28
    assert table["steps"].sum() == len(steps)
    limits = run.settings.action_space["speed"]
    upper = steps["throttle"] >= (limits["low"] + limits["high"]) / 2
    fast = table["throttle"] > table["throttle"].mean()
    assert table["steps"][fast].sum() == upper.sum()


def test_real_counts(samples):
    run = ah.load_run(samples / "deepracer/2022-drfc-1-worker")
    assert ah.action_table(run)["steps"].sum() == 38_852  # Its driving rows, counted apart.
