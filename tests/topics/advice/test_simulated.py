from dataclasses import replace

import numpy as np
import pytest

import analysis_helpers as ah
from analysis_helpers.topics.advice.posterior import power_law_factor


def test_a_clone_has_its_real_checkpoint_numbers(simulated):
    run = simulated(first_checkpoint=5302, iteration_noise=1.0)
    table = ah.checkpoint_table(run).set_index("checkpoint")
    assert table.index.tolist() == list(range(5302, 5332))
    best = run.checkpoints.query("best")["checkpoint"].item()
    assert table.query("simulator_choice").index.tolist() == [best]
    assert set(table.query("on_disk").index) == {best, 5329, 5330, 5331}
    assert table["chance_best"].sum() == pytest.approx(1)
    unnamed = ah.checkpoint_table(replace(run, checkpoints=run.checkpoints.iloc[:0]))
    assert unnamed["on_disk"].isna().all()
    assert unnamed.query("simulator_choice")["checkpoint"].item() == best
    with pytest.raises(ah.PitwallError, match="it has 5302-5331"):
        ah.race_forecast(run, checkpoint=3)


def test_the_penalty_moves_the_advice_from_pace_to_reliability(simulated):
    run = simulated(collapse=0.3)  # The last checkpoints are the fastest, and the wildest.
    free, dear = (ah.checkpoint_table(run, penalty=p).query("quickest").iloc[0] for p in (0, 30))
    assert free["lap_time"] < dear["lap_time"] and free["exits_per_lap"] > dear["exits_per_lap"]
    assert dear["iteration"] < 23


def test_the_forecast_is_for_racing_and_not_exploring(simulated):
    run = simulated(learns=False, exits=0)
    races = ah.race_forecast(run, laps=1, checkpoint=15)
    expected = run.iterations["eval_lap_time"].mean()
    assert expected < 0.995 * run.episodes.query("start_waypoint < 3")["time"].mean()
    assert races["time"].median() == pytest.approx(expected, rel=0.007)
    assert races["exits"].mean() < 0.02


def test_the_real_simulators_choice_ignores_speed(samples):
    table = ah.checkpoint_table(ah.load_run(samples / "deepracer" / "2022-drfc-1-worker"))
    theirs, ours = (table[table[name]].iloc[0] for name in ("simulator_choice", "quickest"))
    assert theirs["checkpoint"] == 26 and ours["lap_time"] < theirs["lap_time"] - 0.4


def test_without_evaluations_late_checkpoints_are_not_marked_down(simulated):
    run = simulated(iterations=100, learns=False, exits=3, eval_episodes=0)
    exits = ah.checkpoint_table(run)["exits_per_lap"]
    assert exits.tail(10).mean() == pytest.approx(exits.head(10).mean(), rel=0.1)


@pytest.mark.parametrize("power", [0, 1])
def test_evaluations_show_how_much_sooner_racing_sheds_its_exits(power):
    exploring, driven = np.geomspace(8, 0.5, 30), np.full(30, 50)
    factor = power_law_factor(driven * 0.3 * exploring ** (1 + power), driven, exploring)
    assert np.log(factor[0] / factor[-1]) / np.log(16) == pytest.approx(power, abs=0.06)
