"""Which runs can be set against each other: those on one track, driven one way."""

from collections.abc import Mapping
from typing import NamedTuple, TypeVar

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.run.run import Run
from analysis_helpers.track.geometry import Track

Key = TypeVar("Key")

SAME_LENGTH = 0.02  # Metres. Two logs of one track agree on its length to the centimetre.
_RACE_TYPES = {
    "OBJECT_AVOIDANCE": "with obstacles",
    "HEAD_TO_BOT": "against bots",
    "HEAD_TO_MODEL": "head to head",
}


class Course(NamedTuple):
    """What a run drove, as far as its logs show."""

    track: Track | None
    world: str | None
    length: float  # Metres.
    reverse: bool  # This and the next are as its settings state.
    clockwise: bool
    company: str | None  # Such as "with obstacles".

    def shares_track(self, other: "Course") -> bool:
        if self.track is not None and other.track is not None:
            return self.track.direction_on(other.track) > 0
        if (self.reverse, self.clockwise) != (other.reverse, other.clockwise):
            return False
        if self.world and other.world:
            return self.world == other.world
        return abs(self.length - other.length) < SAME_LENGTH

    @property
    def known(self) -> Track | None:
        """The track, unless it was only rebuilt from the logs."""
        return None if self.track is None or self.track.rebuilt else self.track

    @property
    def name(self) -> str:
        name, backwards = self.world or "an unnamed track", self.reverse
        if self.known is not None:
            name, backwards = self.known.name, self.known.is_reversed
        return ", ".join(filter(None, [name, "reversed" * backwards, self.company]))


def course_of(run: Run) -> Course:
    stated = run.settings.parameters
    return Course(
        run.track,
        run.settings.world_name,
        float(run.episodes["track_length"].median()),
        stated.get("REVERSE_DIR") is True,
        stated.get("TRACK_DIRECTION_CLOCKWISE") is True,
        _RACE_TYPES.get(run.settings.race_type or ""),
    )


def same_track(a: Run, b: Run) -> bool:
    """Whether the two drove one track the same way round, as far as their logs show."""
    return course_of(a).shares_track(course_of(b))


def check_comparable(a: Run, b: Run) -> None:
    """Raise NoDataError if the two drove different tracks or directions."""
    if not same_track(a, b):
        raise NoDataError(
            "These two did not drive the same track the same way round, as far as their logs "
            "show, so their times cannot be compared. Evaluate both on one track."
        )


def courses(runs: list[Run]) -> dict[Run, str]:
    """A name for what each run drove. Runs share one only if their race times can be compared."""
    return name_courses({run: course_of(run) for run in runs})


def name_courses(driven: Mapping[Key, Course]) -> dict[Key, str]:
    """Where two courses go by one name, the later says why it is another."""
    first_on: dict[str, Course] = {}
    names = {}
    # One with a track comes first, since that gives the better name.
    for key, course in sorted(driven.items(), key=lambda item: item[1].known is None):
        like = (
            name
            for name, first in first_on.items()
            if course.company == first.company and course.shares_track(first)
        )
        if (name := next(like, None)) is None:
            name = course.name
            if namesakes := [first for first in first_on.values() if first.name == name]:
                name += f" ({len(namesakes) + 1}: {_difference(course, namesakes[0])})"
            first_on[name] = course
        names[key] = name
    return names


def _difference(course: Course, first: Course) -> str:
    if abs(course.length - first.length) >= SAME_LENGTH:
        return f"another layout, of {course.length:.2f} m and not {first.length:.2f} m"
    if course.track is not None and first.track is not None:
        backwards = course.track.direction_on(first.track) < 0
        return "driven the other way" if backwards else "a layout of another shape"
    return "its logs do not show the same layout and direction"
