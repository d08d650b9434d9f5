"""The corner tables, on simulated runs with planted truths."""

from itertools import product

import numpy as np
import pytest

import analysis_helpers as ah
from analysis_helpers.topics.corners.best_lap import _cheapest_loop
from analysis_helpers.topics.finding import recent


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
