"""How often the steering finding is right, on simulated runs whose truth is known.

    python benchmarks/steering.py [--runs 50] [--first-seed 7000]

Every run is written in the real formats and loaded back. Exits with 1 if a line misses its goal.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import analysis_helpers as ah
from analysis_helpers.demo.weaving import Driver, write_driver
from analysis_helpers.topics.finding import ask
from analysis_helpers.topics.steering.finding import steering_finding

FOUND, FALSE_ALARMS = (0.8, 1.0), (0.0, 0.1)


def drivers(seed: int) -> dict[str, tuple[Driver, str, tuple[float, float]]]:
    """For each line: the driver, the words that count as a hit, and the goal for their share."""
    rng = np.random.default_rng([seed, 1])
    smooth = Driver(
        seed,
        speed=rng.uniform(1, 2.5),
        period=rng.uniform(2, 20),
        noise=rng.uniform(0, 20),
        random_share=rng.choice([0, 0.2, 0.5]),
        angles=rng.choice([0, 5, 7]),
    )
    peak = rng.uniform(15, 30)
    weaves = replace(smooth, weave=(peak, peak), noise=smooth.noise / 2)
    weaves = replace(weaves, random_share=min(weaves.random_share, 0.2))
    evaluated = {"evaluation_laps": 3}
    return {
        "weaving found, with an evaluation": (replace(weaves, **evaluated), "It weaves", FOUND),
        "weaving found, training only": (weaves, "It weaves", FOUND),
        "false alarms, with an evaluation": (
            replace(smooth, **evaluated),
            "It weaves",
            FALSE_ALARMS,
        ),
        "false alarms, training only": (smooth, "It weaves", FALSE_ALARMS),
        "a fall to a third found": (replace(weaves, weave=(peak, peak / 3)), "is falling", FOUND),
        "steady weaving called falling": (weaves, "is falling", FALSE_ALARMS),
    }


def text_of(driver: Driver) -> str:
    with tempfile.TemporaryDirectory() as folder:
        run = ah.load_run(write_driver(driver, Path(folder)), cache=False)
        return ask({"steering": steering_finding}, run)["text"].item()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--first-seed", type=int, default=7000)
    options = parser.parse_args()
    cases = [drivers(seed) for seed in range(options.first_seed, options.first_seed + options.runs)]
    texts = {
        driver: text_of(driver) for driver in {case[0] for one in cases for case in one.values()}
    }
    missed = False
    for name, (_, words, (least, most)) in cases[0].items():
        share = np.mean([words in texts[one[name][0]] for one in cases])
        holds = least <= share <= most
        missed |= not holds
        print(f"{name:36} {share:4.0%} of {len(cases)}{'' if holds else '  MISSED'}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
