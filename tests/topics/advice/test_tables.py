from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import analysis_helpers as ah
from analysis_helpers.topics.advice.posterior import power_law_factor
from analysis_helpers.topics.corners.best_lap import _cheapest_loop
from analysis_helpers.topics.finding import recent


def test_part_laps_give_the_time_of_whole_ones(simulated):
    whole, parts = (simulated(learns=False, exits=exits) for exits in (0, 9))
    assert not parts.episodes["complete"].any()
    pace = ah.pace_estimate(parts)
    # The wilder car weaves more, so it really is a little slower.
    assert 1 < pace["standing_lap"] / whole.episodes["time"].mean() < 1.045
    naive = 100 * parts.episodes["time"] / parts.episodes["progress"]
    assert naive.mean() > 1.25 * pace["standing_lap"]


@pytest.mark.parametrize("name", ["2022-drfc-1-worker", "2021-export-with-leaderboard"])
def test_real_pace_matches_the_official_laps(samples, name):
    run = ah.load_run(samples / "deepracer" / name)
    laps = recent(run).query("complete")["time"]
    assert ah.pace_estimate(run)["standing_lap"] == pytest.approx(laps.mean(), rel=0.015)


def test_the_sections_of_a_flying_lap_add_up_to_it():
    runs = ah.load_runs("demo", "evaluation")
    run = next(run for run in runs if not run.episodes["resets"].any())
    passes = ah.section_passes(run, sectors=4).query("episode == 1")
    assert len(passes) == 4
    assert passes["time"].sum() == pytest.approx(run.episodes["time"][1], abs=0.07)


def test_every_exit_is_counted_once(demo):
    table = ah.exit_table(demo)
    assert table["exits"].sum() == (recent(demo)["outcome"] == "off_track").sum()
    assert table["rate"].between(table["low"], table["high"]).all()
    for run in ah.load_runs("demo", "evaluation"):
        assert ah.exit_table(run)["exits"].sum() == run.episodes["resets"].sum()
    with pytest.raises(ah.PitwallError, match="Choose from S1, T1"):
        ah.exit_signs(demo, "T9")


def test_cars_that_arrive_too_fast_are_the_ones_that_exit(simulated):
    run = simulated(learns=False, exits=1.5, dangerous_corner="T3")
    assert ah.exit_signs(run, "T3").set_index("sign")["low"]["speed"] > 0


def test_fast_passes_of_the_slow_corner_enter_it_wider(simulated):
    run = simulated(learns=False, exits=0.2, slow_corner="T4", slow_by=0.55)
    corner = ah.time_loss_table(run).set_index("section").loc["T4"]
    assert corner["direction"] == "right" and corner["entry_offset"] > 0.05
    assert corner["from_speed"] > 3 * corner["from_path"]
    assert "cm wider" in ah.findings(run).set_index("topic")["text"]["time_loss"]


def test_the_best_lap_is_made_of_real_passes_that_join(demo):
    lap = ah.best_lap(demo)
    usual = ah.pace_estimate(demo)["flying_lap"]
    assert 0.85 * usual < lap["time"].sum() < 0.97 * usual
    assert lap["joins"].all() and lap["flying"].all()
    first, last = (demo.steps.iloc[lap[name]] for name in ("first_row", "last_row"))
    np.testing.assert_allclose(
        last["time"].to_numpy() - first["time"].to_numpy(), lap["time"], atol=0.16
    )
    gaps = np.roll(first[["x", "y"]].to_numpy(), -1, axis=0) - last[["x", "y"]].to_numpy()
    assert np.hypot(*gaps.T).max() < 0.45


def test_the_cheapest_loop_is_the_cheapest():
    rng, sizes = np.random.default_rng(0), [3, 4, 2, 5]
    costs = [rng.random((a, b)) for a, b in zip(sizes, np.roll(sizes, -1), strict=True)]
    best = min(
        product(*map(range, sizes)),
        key=lambda picks: sum(cost[picks[k], picks[(k + 1) % 4]] for k, cost in enumerate(costs)),
    )
    assert _cheapest_loop(costs) == list(best)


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
    free, dear = (ah.checkpoint_table(run, penalty=p).query("advised").iloc[0] for p in (0, 30))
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
    theirs, ours = (table[table[name]].iloc[0] for name in ("simulator_choice", "advised"))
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
