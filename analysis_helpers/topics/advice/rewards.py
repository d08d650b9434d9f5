"""Changes to the reward, each only where the run holds evidence for it."""

import pandas as pd

from analysis_helpers.common.wording import counted
from analysis_helpers.run.run import Run
from analysis_helpers.run.sections import require_track, waypoint_at
from analysis_helpers.run.selection import steps_of
from analysis_helpers.topics.advice import snippets
from analysis_helpers.topics.advice.evidence import failures, found
from analysis_helpers.topics.advice.snippets import FIFTH, HALF, Habit, Snippet, pay_less
from analysis_helpers.topics.advice.step import Change
from analysis_helpers.topics.corners.exits_finding import NOTABLE_SPEED, signs_words, weak_spot
from analysis_helpers.topics.corners.stints import recent_stints
from analysis_helpers.topics.corners.time_loss import time_loss_table
from analysis_helpers.topics.corners.time_loss_finding import by_line, costly_corner
from analysis_helpers.topics.finding import on_main_track, recent
from analysis_helpers.topics.reward.alignment import reward_alignment
from analysis_helpers.topics.steering.weaving import steering_table
from analysis_helpers.topics.training.performance import late_tally
from analysis_helpers.topics.training.stage import gets_round

BONUS_SIZES = (1, 3, 10)  # To try in turn, in multiples of the mean reward that it is added to.
APPROACH = 1.0  # Metres before a section in which the car sets its speed and line for it.
LEAST_SAVING = 0.1  # Seconds a lap. Less is lost in the scatter between one clone and the next.


def at_weak_spot(run: Run) -> Change | None:
    if not found(run, "exits", "found"):
        return None
    main = on_main_track(run)
    section, manner, signs = weak_spot(main)
    if manner == "in a crash":  # Crashes have their own cure.
        return None
    first = waypoint_at(require_track(main), section["start"] - APPROACH)
    entry = {**section, "section": f"{section['section']} and its entry", "first_waypoint": first}
    steps, habit = _steps_at(main, entry), None
    if signs.get("speed", 0) > 0 or "slip" in signs or (manner == "by running wide" and not signs):
        habit = _speed_habit(steps, over=True)
    if not habit and "offset" in signs:
        habit = snippets.line(steps["offset"].mean(), left=signs["offset"] > 0)
    passes = counted(section["passes"], "pass")
    evidence = f"It failed at {section['section']} in {section['exits']} of {passes}."
    if signs:
        evidence += f" Just before it fails, it tends to be {signs_words(signs)}."
    snippet = pay_less(HALF, habit or snippets.WHEEL_OFF, [entry])
    return _change("a reward for getting through its worst place", snippet, evidence)


def at_costly_corner(run: Run) -> Change | None:
    if not (evidence := found(run, "time_loss", "found")):
        return None
    corner, _ = costly_corner(time_loss_table(on_main_track(run)))
    steps = _steps_at(on_main_track(run), corner)
    if not by_line(corner):
        aim, habit = "speed", _speed_habit(steps, over=False)
    elif corner["direction"]:
        outside = snippets.line(steps["offset"].mean(), left=corner["direction"] == "right")
        aim, habit = "a shorter line", outside
    else:
        aim, habit = "a shorter line", snippets.STEERING
    if not habit or corner["loss"] < LEAST_SAVING:
        return None
    return _change(f"a reward for {aim}", pay_less(FIFTH, habit, [corner]), evidence)


def for_smooth_steering(run: Run) -> Change | None:
    if not (evidence := found(run, "steering", "found")) or not gets_round(run):
        return None
    straights = steering_table(run)
    if (cost := straights["extra_time"].sum()) < LEAST_SAVING:
        return None
    snippet = pay_less(FIFTH, snippets.STEERING, straights.to_dict("records"))
    evidence += f" The straights cost it {cost:.2f} s a lap."
    return _change("a reward for smooth steering", snippet, evidence)


def for_keeping_clear(run: Run) -> Change | None:
    late = late_tally(run)
    if not late["crashes"] > late["exits"] / 2:
        return None
    return _change("a reward for keeping clear", snippets.keeping_clear(), failures(run))


def for_staying_on(run: Run) -> Change:
    late = late_tally(run)
    laps = counted(late["finished"], "clean lap") if late["finished"] else "no clean lap"
    evidence = f"It drove {laps} in its last {late['episodes']:,.0f} episodes."
    return _change("a reward for staying on the track", snippets.centre_line(), evidence)


def for_speed(run: Run) -> Change | None:
    """A bonus per step that goes as speed squared, and so per metre as speed.

    Its size is tried on the logged steps, so the advice holds whatever the reward already does.
    """
    if not (evidence := found(run, "reward_alignment", "pays_slow")):
        return None
    steps = steps_of(run, recent(run))
    gain = steps["progress"].diff().where(steps["episode"].diff() == 0, 0).clip(lower=0)
    for size in BONUS_SIZES:
        weight = float(f"{size * steps['reward'].abs().mean() / (gain**2).mean():.2g}")
        tried = reward_alignment(run, steps["reward"] + weight * gain**2)
        if tried.verdict == "pays_fast":
            evidence += f" With this change it would earn {tried.gain.estimate:.0f}% more."
            break
    return _change("a bonus for speed", snippets.speed_bonus(weight), evidence)


def _change(name: str, snippet: Snippet, evidence: str) -> Change:
    return Change("reward", name, snippet.text, evidence, code=snippet.code)


def _steps_at(run: Run, section: pd.Series | dict) -> pd.DataFrame:
    """The `throttle` and `offset` of the recent steps at its waypoints."""
    stints, track = recent_stints(run), require_track(run)
    waypoint = waypoint_at(track, stints.along)
    first, last, count = section["first_waypoint"], section["last_waypoint"], len(track.distances)
    steps = stints.steps[(waypoint - first) % count <= (last - first) % count]
    return steps[["offset"]].assign(throttle=run.steps["throttle"].to_numpy()[steps["row"]])


def _speed_habit(steps: pd.DataFrame, *, over: bool) -> Habit | None:
    """Asking for more, or less, than it does there on average. None if it has no choice."""
    asked = steps["throttle"]
    return snippets.speed(asked.mean(), over=over) if asked.std() >= NOTABLE_SPEED else None
