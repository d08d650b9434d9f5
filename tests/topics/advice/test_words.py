"""Words agree with their numbers, and with the decision, on simulated and real runs alike."""

import json
import re
from dataclasses import asdict
from itertools import chain

import numpy as np
import pytest

import analysis_helpers as ah
from analysis_helpers.demo.scenario import Scenario
from analysis_helpers.topics.finding import answer_and_figures
from benchmarks.findings import simulate

NUMBER = r"(?<![A-Za-z\d])\d[\d,]*(?:\.\d+)?"
ORDERS = re.compile(
    r"(?:^|[.:;,] (?:so |and |but )?)"
    r"(keep|train|stop|race (?:it|checkpoint|\d)|clone|restart|raise|lower|reward|pay|try)\b",
    re.IGNORECASE,
)
# What a plain answer claims of its interval and verdict.
CLAIMS = {
    "getting safer": lambda row: row.high < 0 and row.verdict == "improving",
    "getting less safe": lambda row: row.low > 0 and row.verdict == "worsening",
    "getting faster": lambda row: row.high < 0 and row.verdict == "improving",
    "getting slower": lambda row: row.low > 0 and row.verdict == "worsening",
    "not learning": lambda row: row.low > -50 and (row.high > 0 or row.estimate > -20),
    "hardly changing": lambda row: row.verdict == "flat",
    "no clear trend": lambda row: row.verdict == "unclear",
    "has not recovered": lambda row: row.verdict == "worsening",
    "pays for speed": lambda row: row.low > 0 and "% more" in row.text,
    "pays for slow": lambda row: row.high < 0 and "% less" in row.text,
    "most of the time": lambda row: row.low > 50,
}


def numbers(text):
    return [float(number.replace(",", "")) for number in re.findall(NUMBER, text)]


def check_findings(run, found):
    for row in found.itertuples():
        answer, _ = answer_and_figures(row.text)
        assert row.text.endswith(".") and not re.search(r"\b(nan|inf|None)\b", row.text), row
        assert not ORDERS.search(row.text), row
        assert all(holds(row) for words, holds in CLAIMS.items() if words in answer), row
        if row.verdict not in ("unclear", "warning"):
            assert len(numbers(re.sub(r"\(.*?\)", "", answer))) <= 3, row
        for verb, before, after in re.findall(r"(fell|rose) from ([\d.]+) to ([\d.]+)", row.text):
            assert (float(after) - float(before)) * (1 if verb == "rose" else -1) >= 0, row
        if told := re.search(r"a change of ([+-][\d.]+)", row.text):
            assert float(told[1]) == pytest.approx(
                row.estimate, abs=0.51 if "%" in row.text else 0.051
            )
        if told := re.search(r"gets (\d+)% of steps where chance would give (\d+)%", row.text):
            assert row.verdict != "balanced" or int(told[1]) - int(told[2]) <= 21, row
        if told := re.search(r"mostly by (a longer line|less speed)", row.text):
            path, speed = ah.time_loss_table(run)[["from_path", "from_speed"]].sum()
            assert (path > speed) == (told[1] == "a longer line"), row
    if found["verdict"]["forecast"] == "estimated":
        assert f"about {found['estimate']['forecast']:.1f} s" in found["text"]["forecast"]
    if "no exit" in found["text"]["exits"] and run.kind != "training":
        assert not run.episodes["resets"].any() and "this job's" in found["text"]["exits"]


def check_decision(run, found, step):
    verdict = found["verdict"]
    trends = verdict[["completion_trend", "pace_trend"]].tolist()
    assert len(re.findall(r"\.(?: |$)", step.text)) == 2 and len(numbers(step.text)) <= 3, step
    assert len(step.changes) <= 2 and all(change.evidence for change in step.changes)
    assert not re.search(r"\b(nan|inf|None)\b", str(step)) and run.model in str(step)
    json.dumps(asdict(step), allow_nan=False)
    for topic in "checkpoint", "forecast":
        if run.kind == "training" and verdict[topic] != "unclear" and step.action != "restart":
            assert found["text"][topic].startswith(f"Checkpoint {step.checkpoint} "), step
    deleted = run.checkpoints["checkpoint"][~run.checkpoints["on_disk"].fillna(True).astype(bool)]
    assert step.checkpoint not in set(deleted)

    assert (step.action in ("repair", "restart")) or verdict["health"] != "failed"
    hopeless = "not learning" in found["text"]["completion_trend"] or "both ways" in step.text
    assert step.action != "restart" or hopeless
    assert step.action != "continue" or "has not recovered" not in found["text"]["completion_trend"]
    assert "stopped improving" not in step.text or not {"improving", "worsening"} & set(trends)
    assert "still learning" not in step.text or trends[0] == "improving"
    assert "getting faster" not in step.text or trends[1] == "improving"
    assert "getting slower" not in step.text or trends[1] == "worsening"
    assert len({change.evidence for change in step.changes}) == len(step.changes)
    for change in step.changes:
        assert bool(change.code) == (change.kind == "reward")
        assert not re.search(r"\d-\d", re.sub(r"\(waypoints .*?\)", "", change.evidence)), change
        assert "bonus for speed" not in change.name or verdict["reward_alignment"] == "pays_slow"
        assert "higher" not in change.name or change.kind != "actions" or step.action == "race"


def check(run):
    found = ah.findings(run).set_index("topic")
    check_findings(run, found)
    check_decision(run, found, ah.next_step(run))


def any_scenario(seed):
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    count = pick(1, 4, 13, 16, 21, 24)
    fall = int(rng.integers(count))
    return Scenario(
        seed=seed,
        iterations=count,
        episodes_per_iteration=pick(6, 20, 20),
        eval_episodes=pick(0, 3, 3),
        continuous=pick(False, False, True),
        first_checkpoint=pick(0, 0, 70),
        reward=pick("even", "fast", "slow"),
        discount=pick(0.8, 0.999),
        learns=pick(True, False),
        learning_time=pick(0.2, 1, 3),
        exits=pick(0, 0.2, 1, 3, 12),
        iteration_noise=pick(0, 1, 2),
        dangerous_corner=pick(None, "T2"),
        slow_corner=pick(None, "T4"),
        collapse=pick(0, 0, 0.3),
        wrecked=pick(range(0), range(0), range(fall, fall + 1), range(fall, count)),
    )


@pytest.mark.parametrize("seed", range(12))
def test_simulated_runs(seed):
    check(simulate(any_scenario(seed)))


def test_real_runs(real_jobs):
    seen = set()
    for run in chain(*real_jobs.values()):
        # Of one model's many races, a clean one and one with exits will do.
        like = run.model, run.kind, run.episodes["resets"].any()
        if like not in seen:
            seen.add(like)
            check(run)
    assert len(seen) > 35


@pytest.mark.parametrize(
    ("source", "action", "words"),
    [
        ("more/slowly-learning", "clone", "learnt at first, but has stopped getting further"),
        ("more/expert.tar.gz", "clone", "on this plateau"),
        ("more/converged.tar.gz", "race", "at most"),
        ("more/trainer-log-only", "continue", "800 episodes"),
        ("deepracer/2022-drfc-3-workers", "clone", "checkpoint 22 with a bonus for speed"),
    ],
)
def test_real_decisions_agree_with_their_charts(real_jobs, source, action, words):
    step = ah.next_step(next(run for run in real_jobs[source] if run.kind == "training"))
    assert step.action == action and words in step.text
