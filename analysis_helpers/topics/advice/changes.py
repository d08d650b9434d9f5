"""What to alter in the next job.

A cure is a function that gives a Change if the run holds evidence for it, and else None. Each goal
tries its cures in order, the most specific first, and takes the first two of different kinds.
"""

from collections.abc import Callable

from analysis_helpers.run.obstacles import traffic
from analysis_helpers.run.run import Run
from analysis_helpers.topics.actions.limits import saturated_limit
from analysis_helpers.topics.advice import rewards, speeds
from analysis_helpers.topics.advice.evidence import failures, found
from analysis_helpers.topics.advice.hyperparameters import (
    longer_discount,
    lower_learning_rate,
    more_entropy,
)
from analysis_helpers.topics.advice.step import Change
from analysis_helpers.topics.corners.exits_finding import weak_spot
from analysis_helpers.topics.finding import on_main_track, place
from analysis_helpers.topics.health.trust import same_starts
from analysis_helpers.topics.tracks.weakest import track_table
from analysis_helpers.topics.training.stage import gets_round, stage_of

Cure = Callable[[Run], Change | None]

MOST_CHANGES = 2  # With more, nobody can tell which of them worked.
# Factors on speed. A clone's policy survives only a small one. A new model has none to lose.
FASTER, SLOWER, MUCH_SLOWER, NEW_MODEL = 1.1, 0.9, 0.8, 0.7
RUN_UP = 2.0  # Metres from a standing start in which the car gets up to speed.
EVEN_ADVANCE, QUARTER_ADVANCE = 0.05, 0.25  # Of a lap between starts. The first is the default.


def for_safety(run: Run) -> tuple[Change, ...]:
    """For a model that fails too often, and is no longer getting better."""
    cures: list[Cure] = [lower_learning_rate]
    if stage_of(run) == "collapsed":  # How it drives now says nothing of the checkpoint to clone.
        return _first_two(cures, run)
    cures += [more_entropy, rewards.for_keeping_clear, _practise_weak_track, _even_starts]
    if gets_round(run):
        cures += [_practise_weak_spot, rewards.at_weak_spot, longer_discount, _slower(SLOWER)]
    else:
        cures += [_slower(MUCH_SLOWER), longer_discount]
    return _first_two([*cures, rewards.for_smooth_steering, rewards.for_staying_on], run)


def for_pace(run: Run, *, reliable: bool) -> tuple[Change, ...]:
    """For a model that gets round, and could be quicker."""
    cures: list[Cure] = [_faster, rewards.at_costly_corner] if reliable else []
    return _first_two([rewards.for_speed, *cures, rewards.for_smooth_steering, _even_starts], run)


def for_a_new_model(run: Run) -> tuple[Change, ...]:
    """For a model that never learnt."""
    cures = [lower_learning_rate, more_entropy, rewards.for_keeping_clear, _slower(NEW_MODEL)]
    return _first_two([*cures, rewards.for_staying_on], run)


def _first_two(cures: list[Cure], run: Run) -> tuple[Change, ...]:
    by_kind: dict[str, Change] = {}
    for cure in cures:
        if len(by_kind) < MOST_CHANGES and (change := cure(run)):
            by_kind.setdefault(change.kind, change)
    return tuple(by_kind.values())


def _slower(factor: float) -> Cure:
    def cure(run: Run) -> Change | None:
        return speeds.scaled(run, factor, f"{failures(run)} A slower car has longer to steer.")

    return cure


def _faster(run: Run) -> Change | None:
    if traffic(run):  # Its pace may be set by what is in its way.
        return None
    if (evidence := found(run, "actions", "saturated")) and saturated_limit(run) == "top speed":
        return speeds.scaled(run, FASTER, evidence, only_top=True)
    return speeds.scaled(run, FASTER, f"It has a margin to spend. {failures(run)}")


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
        f"{fault.capitalize()}.",
        {"CHANGE_START_POSITION": True, "ROUND_ROBIN_ADVANCE_DIST": EVEN_ADVANCE},
    )


def _practise_weak_track(run: Run) -> Change | None:
    if not (evidence := found(run, "tracks", "weak")):
        return None
    table = track_table(run)
    weakest = table["track"][table["exits_per_100m"].idxmax()]
    text = f"Move one more worker to {weakest}, or add one there, in its worker-N.env."
    return Change("workers", "more practice on its weakest track", text, evidence)


def _practise_weak_spot(run: Run) -> Change | None:
    evidence = found(run, "exits", "found")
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
