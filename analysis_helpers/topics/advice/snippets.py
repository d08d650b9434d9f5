"""Changes to a reward, as lines to paste just before it returns `reward`.

They need no import and nothing outside the function. Each is a multiple of `abs(reward)` or is
sized by its caller, so it suits a reward of any scale and sign.
"""

from textwrap import dedent, indent
from typing import Any, NamedTuple

from analysis_helpers.common.wording import listed
from analysis_helpers.topics.finding import place

HALF, FIFTH = 0.5, 0.2  # Of the reward: for what ends episodes, and for what only costs time.
GENTLE = 10  # Degrees of steering: a third of full lock, which is enough to hold a straight.


class Snippet(NamedTuple):
    text: str
    code: str


class Habit(NamedTuple):
    """Something that the car should do less of."""

    words: str  # As they read after "when".
    test: str  # A Python expression.
    setup: str = ""  # A line that it needs first.


STEERING = Habit(f"it steers by over {GENTLE}°", f'abs(params["steering_angle"]) > {GENTLE}')
WHEEL_OFF = Habit("a wheel is off the track", 'not params["all_wheels_on_track"]')


def speed(limit: float, *, over: bool) -> Habit:
    words = f"its speed is {'over' if over else 'under'} {limit:.2f} m/s"
    return Habit(words, f'params["speed"] {">" if over else "<"} {limit:.2f}')


def line(offset: float, *, left: bool) -> Habit:
    """Driving to one side of `offset`, which is metres to the left of the centre line."""
    return Habit(
        f"it is further {'left' if left else 'right'} than usual",
        f'side * params["distance_from_center"] {">" if left else "<"} {offset:.2f}',
        'side = 1 if params["is_left_of_center"] else -1',
    )


def pay_less(share: float, habit: Habit, places: list[Any]) -> Snippet:
    """`places` are sections, with their first and last waypoint."""
    code = f"""
        {habit.setup}
        waypoint = params["closest_waypoints"][0]
        if {" or ".join(map(_within, places))}:
            if {habit.test}:
                reward -= {share} * abs(reward)
    """
    return _snippet(
        f"Pay {share:.0%} less at {listed(map(place, places))} when {habit.words}", code
    )


def speed_bonus(weight: float) -> Snippet:
    """Only steps in a row are compared, so neither a new episode nor an early return can pay."""
    code = f"""
        step, progress = params["steps"], params["progress"]
        last_step, last_progress = getattr(reward_function, "last", (0, progress))
        reward_function.last = step, progress  # Remembered for the next step.
        if step == last_step + 1:  # Not when a new episode starts.
            reward += {weight:g} * max(progress - last_progress, 0) ** 2
    """
    return _snippet("Pay a bonus for the distance covered in each step", code)


def centre_line() -> Snippet:
    code = """
        off_centre = min(2 * params["distance_from_center"] / params["track_width"], 1)
        if not params["all_wheels_on_track"]:
            off_centre = 1
        reward -= 0.999 * off_centre * abs(reward)
    """
    return _snippet("Pay most on the centre line, and next to nothing with a wheel off", code)


def keeping_clear() -> Snippet:
    code = f"""
        lanes = params["objects_left_of_center"]
        for (x, y), is_left in zip(params["objects_location"], lanes):
            is_near = (x - params["x"]) ** 2 + (y - params["y"]) ** 2 < 1
            if is_near and is_left == params["is_left_of_center"]:
                reward -= {HALF} * abs(reward)
    """
    return _snippet(f"Pay {HALF:.0%} less within a metre of an object in the car's own lane", code)


def _within(section: Any) -> str:
    first, last = section["first_waypoint"], section["last_waypoint"]
    if first > last:
        return f"waypoint >= {first} or waypoint <= {last}"
    return f"{first} <= waypoint <= {last}"


def _snippet(does: str, code: str) -> Snippet:
    text = f"{does}: paste the lines below into reward_function, just before it returns `reward`."
    return Snippet(text, indent(dedent(code).strip(), "    "))
