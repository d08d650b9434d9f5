"""Which runs can be set against each other: those on one track, driven one way."""

import numpy as np

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.run.run import Run

SAME_LENGTH = 0.02  # Metres. Two logs of one track agree on its length to the centimetre.
_RACE_TYPES = {
    "OBJECT_AVOIDANCE": "with obstacles",
    "HEAD_TO_BOT": "against bots",
    "HEAD_TO_MODEL": "head to head",
}


def same_track(a: Run, b: Run) -> bool:
    """Whether the two drove one track the same way round, as far as their logs show."""
    if a.track is not None and b.track is not None:
        return a.track.direction_on(b.track) > 0
    if _stated_direction(a) != _stated_direction(b):
        return False
    if a.settings.world_name and b.settings.world_name:
        return a.settings.world_name == b.settings.world_name
    return bool(np.ptp([run.episodes["track_length"].median() for run in (a, b)]) < SAME_LENGTH)


def check_comparable(a: Run, b: Run) -> None:
    """Raise NoDataError if the two drove different tracks or directions."""
    if not same_track(a, b):
        raise NoDataError(
            "These two did not drive the same track the same way round, as far as their logs "
            "show, so their times cannot be compared. Evaluate both on one track."
        )


def courses(runs: list[Run]) -> dict[Run, str]:
    """A name for what each run drove. Runs share one only if their race times can be compared."""
    first_on: dict[str, Run] = {}
    names = {}
    # A run with a track comes first, since that gives the better name.
    for run in sorted(runs, key=lambda run: run.track is None or run.track.rebuilt):
        like = (name for name, first in first_on.items() if _same_course(run, first))
        if (name := next(like, None)) is None:
            name = _course_name(run)
            taken = sum(_course_name(first) == name for first in first_on.values())
            name += f" ({taken + 1})" * bool(taken)
            first_on[name] = run
        names[run] = name
    return names


def _stated_direction(run: Run) -> tuple[bool, bool]:
    stated = run.settings.parameters
    return stated.get("REVERSE_DIR") is True, stated.get("TRACK_DIRECTION_CLOCKWISE") is True


def _company(run: Run) -> str | None:
    return _RACE_TYPES.get(run.settings.race_type or "")


def _same_course(a: Run, b: Run) -> bool:
    return _company(a) == _company(b) and same_track(a, b)


def _course_name(run: Run) -> str:
    if run.track is not None and not run.track.rebuilt:
        name, backwards = run.track.name, run.track.is_reversed
    else:
        name, backwards = run.settings.world_name or "an unnamed track", _stated_direction(run)[0]
    return ", ".join(filter(None, [name, "reversed" * backwards, _company(run)]))
