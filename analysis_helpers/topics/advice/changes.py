"""What to alter in the next job.

A cure is a function that gives a Change if the run holds evidence for it, and else None. Each goal
tries its cures in order, the most specific first, and takes the first two of different kinds.
"""

from collections.abc import Callable

from analysis_helpers.common.wording import listed
from analysis_helpers.run.obstacles import traffic
from analysis_helpers.run.run import Run
from analysis_helpers.run.selection import steps_of
from analysis_helpers.topics.actions.limits import saturated_limit
from analysis_helpers.topics.advice import speeds
from analysis_helpers.topics.advice.findings import findings
from analysis_helpers.topics.advice.hyperparameters import (
    longer_discount,
    lower_learning_rate,
    more_entropy,
)
from analysis_helpers.topics.advice.step import Change
from analysis_helpers.topics.corners.exits_finding import weak_spot
from analysis_helpers.topics.corners.time_loss import time_loss_table
from analysis_helpers.topics.corners.time_loss_finding import by_line, costly_corner
from analysis_helpers.topics.finding import exits_words, on_main_track, place, recent
from analysis_helpers.topics.health.trust import same_starts
from analysis_helpers.topics.reward.alignment import reward_alignment
from analysis_helpers.topics.steering.weaving import sample_of
from analysis_helpers.topics.tracks.weakest import track_table
from analysis_helpers.topics.training.performance import late_tally
from analysis_helpers.topics.training.stage import gets_round, stage_of

Cure = Callable[[Run], Change | None]

MOST_CHANGES = 2  # With more, nobody can tell which of them worked.
# Factors on speed. A clone's policy survives only a small one. A new model has none to lose.
FASTER, SLOWER, MUCH_SLOWER, NEW_MODEL = 1.1, 0.9, 0.8, 0.7
RUN_UP = 2.0  # Metres from a standing start in which the car gets up to speed.
EVEN_ADVANCE, QUARTER_ADVANCE = 0.05, 0.25  # Of a lap between starts. The first is the default.
BONUS_SIZES = (1, 3, 10)  # To try in turn, in multiples of the mean reward that it is added to.
REWARDS_BY_MANNER = {
    "by running wide": "an earlier or slower turn",
    "by cutting inside": "keeping off the inside edge",
    "": "keeping its wheels on the track",
}


def for_safety(run: Run) -> tuple[Change, ...]:
    """For a model that fails too often, and is no longer getting better."""
    cures: list[Cure] = [lower_learning_rate]
    if stage_of(run) == "collapsed":  # How it drives now says nothing of the checkpoint to clone.
        return _first_two(cures, run)
    cures += [more_entropy, _avoid_crashes, _practise_weak_track, _even_starts]
    if gets_round(run):
        cures += [_practise_weak_spot, _reward_at_weak_spot, longer_discount, _slower(SLOWER)]
    else:
        cures += [_slower(MUCH_SLOWER), longer_discount]
    return _first_two([*cures, _smooth_steering, _reward_staying_on], run)


def for_pace(run: Run, *, reliable: bool) -> tuple[Change, ...]:
    """For a model that gets round, and could be quicker."""
    cures = [_pay_for_speed, _faster, _reward_at_costly_corner] if reliable else [_pay_for_speed]
    return _first_two([*cures, _smooth_steering, _even_starts], run)


def for_a_new_model(run: Run) -> tuple[Change, ...]:
    """For a model that never learnt."""
    cures = [lower_learning_rate, more_entropy, _avoid_crashes, _slower(NEW_MODEL)]
    return _first_two([*cures, _reward_staying_on], run)


def _first_two(cures: list[Cure], run: Run) -> tuple[Change, ...]:
    by_kind: dict[str, Change] = {}
    for cure in cures:
        if len(by_kind) < MOST_CHANGES and (change := cure(run)):
            by_kind.setdefault(change.kind, change)
    return tuple(by_kind.values())


def _found(run: Run, topic: str, verdict: str) -> str:
    """The text of a finding if it has this verdict, or else nothing."""
    rows = findings(run).query("topic == @topic and verdict == @verdict")
    return "".join(rows["text"])


def _failures(run: Run) -> str:
    late = late_tally(run)
    did = exits_words(late["exits"], late["crashes"])
    return f"In its last {late['episodes']:,.0f} episodes it {did}."


def _mostly_crashes(run: Run) -> bool:
    late = late_tally(run)
    return bool(late["crashes"] > late["exits"] / 2)


def _slower(factor: float) -> Cure:
    def cure(run: Run) -> Change | None:
        return speeds.scaled(run, factor, f"{_failures(run)} A slower car has longer to steer.")

    return cure


def _faster(run: Run) -> Change | None:
    if traffic(run):  # Its pace may be set by what is in its way.
        return None
    if (evidence := _found(run, "actions", "saturated")) and saturated_limit(run) == "top speed":
        return speeds.scaled(run, FASTER, evidence, only_top=True)
    return speeds.scaled(run, FASTER, f"It has a margin to spend. {_failures(run)}")


def _can_set_starts(run: Run) -> bool:
    return run.settings.platform != "droa"


def _even_starts(run: Run) -> Change | None:
    if not (_can_set_starts(run) and (fault := same_starts(run))):
        return None
    return Change(
        "starts",
        "more start points",
        "Start the episodes all round the lap: set DR_TRAIN_CHANGE_START_POSITION=True and "
        f"DR_TRAIN_ROUND_ROBIN_ADVANCE_DIST={EVEN_ADVANCE}.",
        f"N{fault[1:]}.",
        {"CHANGE_START_POSITION": True, "ROUND_ROBIN_ADVANCE_DIST": EVEN_ADVANCE},
    )


def _practise_weak_track(run: Run) -> Change | None:
    if not (evidence := _found(run, "tracks", "weak")):
        return None
    table = track_table(run)
    weakest = table["track"][table["exits_per_100m"].idxmax()]
    text = f"Move one more worker to {weakest}, or add one there, in its worker-N.env."
    return Change("workers", "more practice on its weakest track", text, evidence)


def _practise_weak_spot(run: Run) -> Change | None:
    evidence = _found(run, "exits", "found")
    if not evidence or not _can_set_starts(run):
        return None
    if run.track is None or run.track.partial:  # Then a share of the lap is not known.
        return None
    section = weak_spot(on_main_track(run)).section
    offset = round(float((section["start"] - RUN_UP) / run.track.length), 2) % 1
    return Change(
        "starts",
        "new start points",
        f"Start every fourth episode just before {place(section)}: set "
        f"DR_TRAIN_CHANGE_START_POSITION=True, DR_TRAIN_START_POSITION_OFFSET={offset:.2f} and "
        f"DR_TRAIN_ROUND_ROBIN_ADVANCE_DIST={QUARTER_ADVANCE}.",
        evidence,
        {
            "CHANGE_START_POSITION": True,
            "START_POSITION_OFFSET": round(offset, 2),
            "ROUND_ROBIN_ADVANCE_DIST": QUARTER_ADVANCE,
        },
    )


def _reward_at_weak_spot(run: Run) -> Change | None:
    if not (evidence := _found(run, "exits", "found")):
        return None
    spot = weak_spot(on_main_track(run))
    if spot.manner not in REWARDS_BY_MANNER:  # Crashes have their own cure.
        return None
    aims = ["a slower entry"] if spot.signs.get("speed", 0) > 0 or "slip" in spot.signs else []
    if "offset" in spot.signs:
        aims.append(f"a line further {'right' if spot.signs['offset'] > 0 else 'left'}")
    aim = listed(aims) or REWARDS_BY_MANNER[spot.manner]
    text = f"Add a reward for {aim} at {place(spot.section)}."
    return Change("reward", "a reward for getting through its worst place", text, evidence)


def _avoid_crashes(run: Run) -> Change | None:
    if not _mostly_crashes(run):
        return None
    text = (
        'Add a reward for keeping clear of the next object: params["closest_objects"] says which '
        'it is, and params["objects_left_of_center"] its lane.'
    )
    return Change("reward", "a reward for keeping clear", text, _failures(run))


def _smooth_steering(run: Run) -> Change | None:
    evidence = _found(run, "steering", "found")
    if not evidence or not gets_round(run):
        return None
    straights = listed(place(row) for _, row in sample_of(run).straights.iterrows())
    text = f'Pay a fifth less when abs(params["steering_angle"]) is over 10 on {straights}.'
    return Change("reward", "a reward for smooth steering", text, evidence)


def _reward_staying_on(run: Run) -> Change:
    text = (
        "Make the reward pay most near the centre line, and next to nothing unless "
        'params["all_wheels_on_track"]. Check it in the reward_lab notebook.'
    )
    return Change("reward", "a reward for staying on the track", text, _failures(run))


def _pay_for_speed(run: Run) -> Change | None:
    """A bonus per step that goes as speed squared, and so per metre as speed.

    Its size is tried on the logged steps, so the advice holds whatever the reward already does.
    """
    if not (evidence := _found(run, "reward_alignment", "pays_slow")):
        return None
    steps = steps_of(run, recent(run))
    gain = steps["progress"].diff().where(steps["episode"].diff() == 0, 0).clip(lower=0)
    for size in BONUS_SIZES:
        weight = float(f"{size * steps['reward'].abs().mean() / (gain**2).mean():.2g}")
        tried = reward_alignment(run, steps["reward"] + weight * gain**2)
        if tried.verdict == "pays_fast":
            evidence += f" With this change it would earn {tried.gain.estimate:.1f}% more."
            break
    text = (
        f'Add {weight:g} * gain ** 2 to the reward, where gain is params["progress"] less its '
        "value at the step before, or 0 if that is negative."
    )
    return Change("reward", "a bonus for speed", text, evidence)


def _reward_at_costly_corner(run: Run) -> Change | None:
    if not (evidence := _found(run, "time_loss", "found")):
        return None
    corner, _ = costly_corner(time_loss_table(on_main_track(run)))
    aim = "a shorter line" if by_line(corner) else "speed"
    text = f"Add a reward for {aim} through {place(corner)}."
    return Change("reward", f"a reward for {aim}", text, evidence)
