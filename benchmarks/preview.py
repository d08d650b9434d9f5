"""How well the fitted car follows real logs, and whether previews find planted habits.

python benchmarks/preview.py SAMPLES [--only car real tuned unseen cost] [--sheet lines.png]
"""

import argparse
import resource
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from preview_rewards import TUNED, UNSEEN, three_bands

import analysis_helpers as ah
from analysis_helpers.topics.car import fit
from analysis_helpers.topics.car.model import PAST

LEAST_STEPS, FITTED_SHARE = 5000, 0.6
WITHIN, SLIDING = 0.1, 15  # Metres of miss, and degrees of slip.
# The planted rewards take turns on these. A name alone gets the default car and actions.
PLACES = [
    "reinvent_base",
    "deepracer/2022-drfc-1-worker",
    "deepracer/2026-on-aws-continuous.tar.gz",
    "more/expert.tar.gz",
    "2022_reinvent_champ",
]
SPEED_SQUARED = TUNED["sound"]["speed squared on the track"]
REAL = {
    "more/converged.tar.gz": three_bands,  # Its own.
    "deepracer/2021-export-with-leaderboard": SPEED_SQUARED,
    "more/expert.tar.gz": TUNED["sound"]["progress gained, squared"],
}


def cars(samples: Path) -> None:
    """Fit to the earlier episodes of each run, and drive the later ones for a second."""
    rows = []
    for source in sorted(samples.glob("*/*")):
        if source.parent.name not in ("deepracer", "more"):
            continue
        try:
            runs = [run for run in ah.load_runs(source) if len(run.steps) >= LEAST_STEPS]
        except ah.PitwallError:
            continue
        for run in runs:
            earlier = run.episodes["steps"].cumsum() <= FITTED_SHARE * len(run.steps)
            first, later = (
                run.select(episodes=run.episodes["episode"][part]) for part in (earlier, ~earlier)
            )
            began = time.process_time()
            car = ah.fit_car(first)
            seconds = time.process_time() - began
            trace = fit.sample(later, fit.windows(later), 3000)
            straight_on = trace.point[PAST - 1] + 5 * (
                trace.point[PAST - 1] - trace.point[PAST - 4]
            )
            intervals = later.steps.groupby("episode")["time"].diff()
            rows.append({
                "run": f"{source.name} {run.model[-4:] if len(runs) > 1 else ''}",
                "miss_cm": 100 * fit.median_miss(car, trace),
                "own_error_cm": 100 * car.error,
                "straight_on_cm": 100 * np.median(np.abs(straight_on - trace.point[-1])),
                "jitter_ms": 1000 * np.ptp(intervals.quantile([0.25, 0.75])),
                "sliding_%": 100 * (ah.motion(later)["slip"].abs() > SLIDING).mean(),
                "speed": later.steps["speed"].mean(),
                **{name: getattr(car, name) for name in ("grip", "acceleration", "slew")},
                "cpu_s": seconds,
            })  # fmt: skip
    table = pd.DataFrame(rows)
    print(table.round(2).to_string(index=False))
    print(f"Under {WITHIN} m: {(table['miss_cm'] < 100 * WITHIN).sum()} of {len(table)} runs.")


def real_models(samples: Path, seeds: int) -> None:
    """Against the median lap of a model's first evaluation, or else of its training."""
    for source, reward in REAL.items():
        training, *others = ah.load_runs(samples / source)
        raced = next((run for run in others if run.kind == "evaluation"), training)
        real = raced.episodes.query("complete")["time"].median()
        for seed in range(seeds):
            preview = ah.preview_reward(training, reward, seed=seed)
            print(
                f"{source}, seed {seed}: {preview.completion_rate:.0%} finished, in "
                f"{preview.lap_time:.2f} s for a real {real:.2f} s "
                f"({preview.lap_time / real - 1:+.0%}) {preview.habits}",
                flush=True,
            )


def planted(samples: Path, rewards: dict[str, dict], turn: int) -> list:
    places = [ah.load_run(samples / place) if "/" in place else place for place in PLACES]
    previews = []
    for habit, functions in rewards.items():
        right = 0
        for number, (name, reward) in enumerate(functions.items(), turn):
            at = (number + number // len(places)) % len(places)
            previews.append(preview := ah.preview_reward(places[at], reward, name=name))
            right += (is_right := habit in (preview.habits or ["sound"]))
            print(
                f"{'  ' if is_right else 'X '}{name:40}{Path(PLACES[at]).name[:20]:22}"
                f"{preview.completion_rate:5.0%}{preview.lap_time:6.1f} s  {preview.habits}",
                flush=True,
            )
        print(f"{habit}: {right} of {len(functions)} right")
    return previews


def cost() -> None:
    """First of all, so that the peak memory is the preview's."""
    for track in "reinvent_base", "2022_september_pro":
        cpu, wall = time.process_time(), time.monotonic()
        ah.preview_reward(track, SPEED_SQUARED)
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        cpu, wall = time.process_time() - cpu, time.monotonic() - wall
        print(f"{track}: {cpu:.1f} s of CPU, {wall:.1f} s in all, peak {megabytes:.0f} MB")


def draw(previews: list, path: Path) -> None:
    rows = -(-len(previews) // 5)
    figure, panels = plt.subplots(rows, 5, figsize=(20, 3 * rows), layout="constrained")
    for ax, preview in zip(panels.flat, previews, strict=False):
        track, steps = preview.run.track, preview.run.steps.query("episode % 8 == 0")
        for border in track.inner, track.outer:
            ax.plot(*border.T, color="grey", linewidth=0.7)
        dots = ax.scatter(steps["x"], steps["y"], 2, steps["speed"], vmin=0, vmax=4)
        ax.set(title=f"{preview.run.model}\n{', '.join(preview.habits)}", aspect=1)
    figure.colorbar(dots, ax=panels, label="m/s", shrink=0.3)
    figure.savefig(path, dpi=80)


def main() -> None:
    parts = ["cost", "car", "real", "tuned", "unseen"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path, help="the folder of real logs")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--seeds", type=int, default=3, help="for each real model")
    parser.add_argument("--sheet", type=Path, help="draw the planted rewards' lines in this file")
    options = parser.parse_args()
    if "cost" in options.only:
        cost()
    if "car" in options.only:
        cars(options.samples)
    if "real" in options.only:
        real_models(options.samples, options.seeds)
    previews = planted(options.samples, TUNED, 0) if "tuned" in options.only else []
    previews += planted(options.samples, UNSEEN, 2) if "unseen" in options.only else []
    if options.sheet and previews:
        draw(previews, options.sheet)


if __name__ == "__main__":
    main()
