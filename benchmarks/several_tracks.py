"""How often a planted weak track is named, on simulated runs that are written and loaded back.

    python benchmarks/several_tracks.py [--runs 40] [--first-seed 7000]

Exits with 1 if a line misses its goal. A wrong track counts as a false alarm.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import analysis_helpers as ah
from analysis_helpers.demo.circuit import layout_track
from analysis_helpers.demo.scenario import Scenario
from analysis_helpers.demo.writing import write_model
from analysis_helpers.topics.tracks.weakest import tracks_finding

LEAST_FOUND, MOST_FALSE = 0.8, 0.1
USUAL = Scenario(iteration_noise=1.0, eval_episodes=0)  # 600 episodes of a model that learns.
SETUPS = {
    "two tracks": replace(USUAL, workers=2, layouts=("circuit", "loop")),
    "two directions": replace(USUAL, workers=2, layouts=("circuit", "reversed")),
    "three workers": replace(USUAL, workers=3, layouts=("circuit", "reversed", "loop")),
}


def named_track(scenario: Scenario) -> str | None:
    """The layout that the finding calls weak, if any."""
    with tempfile.TemporaryDirectory() as folder:
        run = ah.load_run(write_model(scenario, Path(folder)), cache=False)
        finding = tracks_finding(run)
    for layout in scenario.layouts:
        track = layout_track(layout)
        if finding.text.startswith(
            f"Its weakest track is {track.name}{' reversed' * track.is_reversed}."
        ):
            return layout
    return None


def main(runs: int, first_seed: int) -> bool:
    print("| Workers drive | Planted | Named rightly | False alarms |\n|---|---|---|---|")
    met = True
    for name, setup in SETUPS.items():
        for weak_by in 1, 2:
            right = wrong = 0
            for seed in range(first_seed, first_seed + runs):
                weak = setup.layouts[seed % len(setup.layouts)] if weak_by > 1 else None
                named = named_track(replace(setup, seed=seed, weak_layout=weak, weak_by=weak_by))
                right += named is not None and named == weak
                wrong += named not in (None, weak)
            met &= wrong <= MOST_FALSE * runs and (weak_by == 1 or right >= LEAST_FOUND * runs)
            planted = ("twice the exits", f"{right} of {runs}") if weak_by > 1 else ("nothing", "")
            print(f"| {name} | {' | '.join(planted)} | {wrong} of {runs} |", flush=True)
    return met


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=7000)
    sys.exit(not main(**vars(parser.parse_args())))
