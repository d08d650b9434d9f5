"""How often the findings are right, on simulated runs whose truth is known.

    python benchmarks/findings.py [--runs 200] [--first-seed 5000] [--only STUDY ...]

Every run is written in the real formats and loaded back. With PITWALL_SAMPLES set, the real runs
are shuffled and back-tested too. Exits with 1 if a line misses its goal.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import analysis_helpers as ah
from analysis_helpers.demo.jobs import race
from analysis_helpers.demo.scenario import GREEDY_EXITS, GREEDY_PACE, Scenario
from analysis_helpers.demo.writing import write_model
from analysis_helpers.run.steps import STEP_SECONDS
from analysis_helpers.topics.advice.step import NextStep
from analysis_helpers.topics.models.courses import check_comparable
from analysis_helpers.topics.training import trend_findings
from analysis_helpers.topics.training.performance import pace_or_usual, performance_of

LAPS, PENALTY = 3, 3.0
CORNERS = ["T1", "T2", "T3", "T4", "T5", "T6"]
ALARMS = {"improving", "worsening", "pays_fast", "pays_slow", "a", "b"}
STAGES = ["still learning", "on a plateau", "collapsed", "never learning"]
STEADY = Scenario(learns=False)  # 600 episodes, and nothing to find.
NOISY = replace(STEADY, iteration_noise=1.0)


class Line(NamedTuple):
    what: str
    value: float
    count: int
    least: float = -np.inf
    most: float = np.inf

    @property
    def holds(self) -> bool:
        return self.least <= self.value <= self.most


def simulate(scenario: Scenario) -> ah.Run:
    with tempfile.TemporaryDirectory() as folder:
        run = ah.load_run(write_model(scenario, Path(folder)), cache=False)
        assert run.track is not None  # Read while its file is still there.
    return run


def _answers(table: pd.DataFrame) -> pd.DataFrame:
    return table.set_index("topic")


def _names(finding: pd.Series, corner: str) -> bool:
    return finding["verdict"] == "found" and finding["text"].startswith(f"{corner} ")


def _shares(rows: list[dict[str, bool]], **goal: float) -> list[Line]:
    return [
        Line(what, share, len(rows), **goal) for what, share in pd.DataFrame(rows).mean().items()
    ]


def _pairs(scenario: Scenario, seeds: range) -> Iterator[tuple[ah.Run, ah.Run]]:
    """Each seed's run with the next one's, so that a run serves in two comparisons."""
    before = simulate(replace(scenario, seed=seeds.stop))
    for seed in seeds:
        run = simulate(replace(scenario, seed=seed, name=f"simulated-{seed}"))
        yield run, before
        before = run


def _false_alarms(scenario: Scenario, seeds: range, label: str) -> list[Line]:
    rows = []
    for run, other in _pairs(scenario, seeds):
        found = _answers(ah.findings(run))["verdict"]
        versus = _answers(ah.compare_models(run, other))["verdict"]
        topics = ["completion_trend", "pace_trend", "reward_alignment"]
        alarms = {topic: found[topic] in ALARMS for topic in topics}
        alarms |= {f"A against B, {topic}": verdict in ALARMS for topic, verdict in versus.items()}
        alarms["a dangerous corner"] = found["exits"] == "found"
        alarms["a slow corner"] = found["time_loss"] == "found"
        rows.append({f"False alarm, {label}: {what}": alarm for what, alarm in alarms.items()})
    return _shares(rows, most=0.1)


def steady(seeds: range) -> list[Line]:
    return _false_alarms(STEADY, seeds, "equal iterations")


def noisy(seeds: range) -> list[Line]:
    return _false_alarms(NOISY, seeds, "iterations differ")


def planted(seeds: range) -> list[Line]:
    """Four faults in one run that learns and whose iterations differ, so each can mask another."""
    rows = []
    for seed in seeds:
        slow, dangerous = np.random.default_rng(seed).choice(CORNERS, 2).tolist()
        faults = {
            "slow_corner": slow,
            "dangerous_corner": dangerous,
            "collapse": 0.2,
            "slow_by": 0.55,
        }
        run = simulate(Scenario(seed=seed, iteration_noise=1.0, reward="slow", **faults))
        found = _answers(ah.findings(run))
        verdict = found["verdict"]
        rows.append(
            {
                "Found: slow corner": _names(found.loc["time_loss"], slow),
                "Found: dangerous corner": _names(found.loc["exits"], dangerous),
                "Found: reward that pays for slowness": verdict["reward_alignment"] == "pays_slow",
                "Found: late collapse": verdict["completion_trend"] == "worsening",
            }
        )
    return _shares(rows, least=0.8)


def faster(seeds: range) -> list[Line]:
    """Both models also have a barely slow corner, to show where the method runs out."""
    rows, barely = [], []
    for seed in seeds:
        slow = CORNERS[seed % len(CORNERS)]
        scenario = replace(NOISY, seed=seed, slow_corner=slow)
        a = simulate(replace(scenario, pace=1.03, reward="fast", discount=0.99))
        b = simulate(replace(scenario, seed=seed + 10**6))
        found, versus = _answers(ah.findings(a)), _answers(ah.compare_models(a, b))
        rows.append(
            {
                "Found: 3% faster model": versus["verdict"]["pace"] == "a",
                "Found: reward that pays for speed": found["verdict"]["reward_alignment"]
                == "pays_fast",
            }
        )
        barely.append({"Found: barely slow corner": _names(found.loc["time_loss"], slow)})
    return _shares(rows, least=0.8) + _shares(barely)


def _race_time(scenario: Scenario, iteration: int, rng: np.random.Generator) -> float:
    time = race(scenario, iteration, rng, LAPS, PENALTY)["time"]
    return time.iloc[-1] - time.iloc[0] + STEP_SECONDS


def _true_costs(races: int) -> tuple[float, float]:
    """The simulator's clean race at pace 1, and the cost of an exit, measured by racing."""
    rng, unit = np.random.default_rng(0), replace(STEADY, pace=1 / GREEDY_PACE)
    clean, wild = replace(unit, exits=0), replace(unit, exits=2 / GREEDY_EXITS)
    base, cost = (np.mean([_race_time(s, 0, rng) for _ in range(races)]) for s in (clean, wild))
    return base, (cost - base) / (2 * LAPS)


def racing(seeds: range) -> list[Line]:
    """Checkpoint advice and forecasts, on runs that learn. A third end in a collapse."""
    base, cost = _true_costs(len(seeds))
    losses, held = [], []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        exits, collapse = np.exp(rng.uniform(np.log(0.2), np.log(1.5))), 0.2 * (seed % 3 == 0)
        noise = rng.uniform(0, 1.5)
        scenario = Scenario(seed=seed, iteration_noise=noise, exits=exits, collapse=collapse)
        run, truth = simulate(scenario), scenario.checkpoints()
        times = base / (truth["pace"] * GREEDY_PACE) + LAPS * cost * truth["exits"] * GREEDY_EXITS
        table = ah.checkpoint_table(run, penalty=PENALTY).set_index("checkpoint")
        chosen = table[["quickest", "simulator_choice", "advised"]].idxmax()
        losses.append(times[chosen].to_numpy() - times.min())
        races = ah.race_forecast(run, penalty=PENALTY, checkpoint=chosen["quickest"])
        low, high = races["time"].quantile([0.1, 0.9])
        held += [low <= _race_time(scenario, chosen["quickest"], rng) <= high for _ in range(3)]
    quickest, theirs, kept = np.mean(losses, axis=0)
    return [
        Line("Seconds lost by the best estimate of all checkpoints", quickest, len(seeds)),
        Line("Seconds lost by the simulator's checkpoint", theirs, len(seeds)),
        Line("Their ratio", quickest / theirs, len(seeds), most=0.5),
        Line("Seconds lost by the advised one, of those kept", kept, len(seeds)),
        Line("Races inside the 80% forecast", np.mean(held), len(held), 0.7, 0.9),
    ]


def staged(stage: str, seed: int) -> Scenario:
    """A run at one of STAGES. Its length, noise and final skill vary with the seed."""
    rng = np.random.default_rng([seed, STAGES.index(stage)])
    count, either = int(rng.integers(22, 36)), seed % 2
    exits = np.exp(rng.uniform(np.log(0.15), np.log(1.5)))
    usual = Scenario(seed=seed, iterations=count, exits=exits, iteration_noise=rng.uniform(0, 1))
    wrecked = range(count - int(rng.integers(1, 7)), count)
    return {
        "still learning": replace(usual, learning_time=rng.uniform(1, 3)),
        "on a plateau": replace(usual, learns=either, learning_time=rng.uniform(0.1, 0.3)),
        "collapsed": replace(usual, collapse=0.2) if either else replace(usual, wrecked=wrecked),
        "never learning": replace(usual, learns=False, exits=rng.uniform(6, 25)),
    }[stage]


def is_right(stage: str, step: NextStep) -> bool:
    """A clone counts for a collapse only if it is for that reason."""
    declined = "collapsed" in step.text or "less safe" in step.text
    return {
        "still learning": step.action == "continue",
        "on a plateau": step.action in ("race", "clone") and not declined,
        "collapsed": step.action == "clone" and declined,
        "never learning": step.action == "restart",
    }[stage]


def decisions(seeds: range) -> list[Line]:
    rows = [
        {
            f"Right decision: {stage}": is_right(stage, ah.next_step(simulate(staged(stage, seed))))
            for stage in STAGES
        }
        for seed in seeds
    ]
    return _shares(rows, least=0.85)


def real_runs(samples: Path) -> Iterator[ah.Run]:
    for source in sorted([*samples.glob("deepracer/*"), *samples.glob("more/*")]):
        if source.name != "camera-frames":
            yield from ah.load_runs(source)


def cut_at(run: ah.Run, iteration: int) -> ah.Run:
    """The run as it stood after this iteration, with no word of its end."""
    tables = {name: getattr(run, name) for name in ("steps", "episodes", "metrics", "updates")}
    tables = {name: table[table["iteration"] <= iteration] for name, table in tables.items()}
    return replace(run, **tables, checkpoints=run.checkpoints[:0], events=run.events[:0])


def cut(_seeds: range, samples: Path) -> list[Line]:
    """Each real training run that finished a lap, stopped after each of its iterations."""
    actions = []
    for run in real_runs(samples):
        if run.kind == "training" and (
            run.episodes["complete"].any() or run.metrics["complete"].any()
        ):
            iterations = performance_of(run)["iteration"]
            actions += [ah.next_step(cut_at(run, iteration)).action for iteration in iterations]
    restarts = actions.count("restart")
    return [
        Line("Real runs that finish laps, cut and told to restart", restarts, len(actions), most=0)
    ]


def shuffle_iterations(run: ah.Run, rng: np.random.Generator) -> ah.Run:
    """The same episodes, with the iterations' numbers dealt out at random."""
    numbers = run.iterations["iteration"].to_numpy()
    dealt = pd.Series(rng.permutation(numbers), numbers)
    tables = {"steps": run.steps, "episodes": run.episodes}
    tables["metrics"] = run.metrics[run.metrics["iteration"].isin(numbers)]
    shuffled = replace(
        run, **{name: t.assign(iteration=t["iteration"].map(dealt)) for name, t in tables.items()}
    )
    shuffled.placement = run.placement
    return shuffled


def shuffled(seeds: range, samples: Path) -> list[Line]:
    lines = []
    for name in "2022-console", "2022-drfc-1-worker", "2022-drfc-3-workers":
        run, rows = ah.load_run(samples / "deepracer" / name), []
        for seed in seeds:
            mixed = shuffle_iterations(run, np.random.default_rng(seed))
            finders = {
                "completion_trend": trend_findings.completion_finding,
                "pace_trend": trend_findings.pace_finding,
            }
            rows.append(
                {f"False alarm, {name} shuffled: {t}": _alarm(f, mixed) for t, f in finders.items()}
            )
        lines += _shares(rows, most=0.1)
    return lines


def _alarm(find, run: ah.Run) -> bool:
    try:
        return find(run).verdict in ALARMS
    except ah.NoDataError:
        return False


def back_test(samples: Path) -> pd.DataFrame:
    """A row per real evaluation or race whose model's training is there: forecast and result.

    The forecast is for the checkpoint that the job's log names, or else the simulator's choice.
    """
    rows = []
    for source in sorted((samples / "deepracer").iterdir()):
        runs = ah.load_runs(source)
        trained = {run.model: run for run in runs if run.kind == "training"}
        for job in runs:
            laps, training = job.episodes, trained.get(job.model)
            if job.kind == "training" or training is None or not laps["complete"].all():
                continue
            try:
                check_comparable(training, job)
                table = ah.checkpoint_table(training)
                named = table["checkpoint"] == job.settings.first_checkpoint
                number = table["checkpoint"][
                    named if named.any() else table["simulator_choice"]
                ].item()
                penalty = job.settings.off_track_penalty
                races = ah.race_forecast(
                    training, laps=len(laps), penalty=penalty, checkpoint=number
                )
            except ah.NoDataError:
                continue
            # Some evaluations start every lap from rest, and a race starts only its first so.
            restarts = (laps["standing_start"].sum() - 1) * pace_or_usual(training).line_start
            low, median, high = races["time"].quantile([0.1, 0.5, 0.9]) + restarts
            result = laps["time"].sum(), laps["resets"].sum(), races["exits"].mean()
            rows.append((source.name, job.kind, number, low, median, high, *result))
    columns = "source kind checkpoint low median high time exits expected_exits"
    return pd.DataFrame(rows, columns=columns.split())


def back_tested(_seeds: range, samples: Path) -> list[Line]:
    table = back_test(samples)
    print(table.round(1).to_string(), flush=True)
    error = (table["median"] / table["time"] - 1).abs().median()
    inside = table["time"].between(table["low"], table["high"]).mean()
    return [
        Line("Real races inside the 80% forecast", inside, len(table)),
        Line("Median relative error of the forecast", error, len(table)),
    ]


def main() -> int:
    studies = {
        study.__name__: study for study in (steady, noisy, planted, faster, racing, decisions)
    }
    if samples := os.environ.get("PITWALL_SAMPLES"):
        for study in shuffled, back_tested, cut:
            studies[study.__name__] = lambda seeds, study=study: study(seeds, Path(samples))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=5000)
    parser.add_argument("--only", nargs="+", choices=list(studies), default=list(studies))
    arguments = parser.parse_args()
    misses = 0
    for name in arguments.only:
        for line in studies[name](
            range(arguments.first_seed, arguments.first_seed + arguments.runs)
        ):
            misses += not line.holds
            flag = "" if line.holds else "  MISS"
            print(f"{line.what:<64}{line.value:7.3f}  of {line.count}{flag}", flush=True)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
