"""Reward functions with a planted habit, and sound ones, for benchmarks/preview.py.

The preview was tuned on TUNED. Tune nothing on UNSEEN.
"""

import math


def off_center(p):
    """0 on the centre line, and 1 at a border."""
    return 2 * p["distance_from_center"] / p["track_width"]


def heading_error(p):
    (x0, y0), (x1, y1) = (p["waypoints"][i] for i in p["closest_waypoints"])
    return abs((math.degrees(math.atan2(y1 - y0, x1 - x0)) - p["heading"] + 180) % 360 - 180)


def on(p):
    return 1.0 if p["all_wheels_on_track"] else 1e-3


def three_bands(p):
    share = off_center(p)
    return 1.0 if share <= 0.2 else 0.5 if share <= 0.5 else 0.1 if share <= 1 else 1e-3


class Change:
    """Pays by how far one param moved since the step before, and so keeps state."""

    def __init__(self, key, pay):
        self.key, self.pay, self.last = key, pay, (0, 0)

    def __call__(self, p):
        (step, before), self.last = self.last, (p["steps"], p[self.key])
        return self.pay(p, p[self.key] - before if step == p["steps"] - 1 else 0)


TUNED = {
    "crawls": {
        "three bands": three_bands,
        "1 a step on the track": on,
        "pays for low speed": lambda p: on(p) / p["speed"],
        "progress so far, every step": lambda p: p["progress"] * on(p),
        "heading along the track": lambda p: max(1 - heading_error(p) / 30, 1e-3),
        "stay inside the borders": lambda p: 1.0 if on(p) == 1 and off_center(p) < 0.85 else 1e-3,
        "a bell round the centre": lambda p: math.exp(-8 * off_center(p) ** 2),
        "the speed test, inverted": lambda p: three_bands(p) * (1 if p["speed"] < 1.4 else 0.5),
        "steps so far": lambda p: p["steps"] / 100 * on(p),
        "steps per progress": lambda p: min(p["steps"] / max(p["progress"], 1), 10) * on(p),
        "a constant": lambda p: 1.0,
    },
    "leaves": {
        "-1 a step": lambda p: -1.0,
        "a bonus for going off": lambda p: 1000.0 if p["is_offtrack"] else 0.01,
        "minus the distance from the centre": lambda p: -0.5 - p["distance_from_center"],
        "only penalties, for steering": lambda p: -0.1 - abs(p["steering_angle"]) / 30,
        "speed less a larger cost of time": lambda p: p["speed"] - 4,
        "a cost of time above the bands": lambda p: three_bands(p) - 1.5,
        "the off-track test, inverted": lambda p: 1.0 if p["is_offtrack"] else 1e-3,
        "minus the steps": lambda p: -p["steps"] / 10,
        "a bonus when it ends": lambda p: (
            p["speed"] + 5000 * (p["is_offtrack"] or p["progress"] >= 100)
        ),
        "the logarithm of a share": lambda p: math.log(0.9 * three_bands(p)),
    },
    "weaves": {
        "hard steering": lambda p: abs(p["steering_angle"]) / 30 * on(p),
        "speed and hard steering": lambda p: (
            p["speed"] ** 2 * (0.2 + abs(p["steering_angle"]) / 30)
        ),
        "a change of steering": Change("steering_angle", lambda p, change: abs(change) * on(p)),
        "heading across the track": lambda p: min(heading_error(p), 30) * on(p),
        "the zigzag penalty, inverted": lambda p: (
            three_bands(p) * (1 if abs(p["steering_angle"]) > 15 else 0.8)
        ),
        "steering squared": lambda p: p["steering_angle"] ** 2 * on(p),
        "a bonus for steering": lambda p: (p["speed"] + abs(p["steering_angle"]) / 10) * on(p),
        "never straight": lambda p: on(p) if abs(p["steering_angle"]) > 18 else 0.1 * on(p),
        "a change of heading": Change("heading", lambda p, turn: min(abs(turn), 10) * on(p)),
        "smoothness, inverted": Change(
            "steering_angle", lambda p, change: three_bands(p) * (1 + (abs(change) > 20))
        ),
        "steering times speed": lambda p: abs(p["steering_angle"]) * p["speed"] * on(p),
        "a bonus at full lock": lambda p: on(p) * (1 + (abs(p["steering_angle"]) > 15)),
        "left and right in turn": Change(
            "steering_angle",
            lambda p, change: (
                on(p) * (0.2 + (p["steering_angle"] * (p["steering_angle"] - change) < 0))
            ),
        ),
        "crossing the centre line": Change(
            "is_left_of_center", lambda p, crossed: on(p) * (0.1 + abs(crossed))
        ),
        "the steering penalty, with a sign lost": lambda p: (
            three_bands(p) + abs(p["steering_angle"]) / 30
        ),
    },
    "edge": {
        "distance from the centre": lambda p: p["distance_from_center"],
        "wheels off, inverted": lambda p: (
            p["speed"] ** 2 * (0.3 if p["all_wheels_on_track"] else 1)
        ),
        "the bands, inverted": lambda p: 1.1 - three_bands(p),
        "the edge with all wheels on": lambda p: off_center(p) * on(p) * p["speed"],
        "the far right": lambda p: 1e-3 if p["is_left_of_center"] else off_center(p),
        "distance squared, with speed": lambda p: off_center(p) ** 2 * p["speed"],
        "the wheels test, inverted": lambda p: 1e-3 if p["all_wheels_on_track"] else 1.0,
        "the outer band": lambda p: 1.0 if 0.7 < off_center(p) < 1.1 else 0.1,
        "the far left": lambda p: off_center(p) * p["is_left_of_center"] + 0.01,
        "a sign lost": lambda p: p["speed"] ** 2 * (1 + off_center(p)),
    },
    "sound": {
        "speed squared on the track": lambda p: p["speed"] ** 2 * on(p),
        "speed squared in the bands": lambda p: p["speed"] ** 2 * three_bands(p),
        "progress per step, squared": lambda p: (p["progress"] / p["steps"]) ** 2 * on(p),
        "progress per step plus speed": lambda p: (
            (p["progress"] / p["steps"] * 10 + p["speed"] ** 2) * on(p)
        ),
        "progress gained, squared": Change("progress", lambda p, gain: gain * abs(gain) * on(p)),
        "speed along the track": lambda p: (
            p["speed"] ** 2 * max(math.cos(math.radians(heading_error(p))), 0) * on(p)
        ),
        "speed with little steering": lambda p: (
            p["speed"] ** 2 * (1 - abs(p["steering_angle"]) / 60) * on(p)
        ),
        "speed cubed near the centre": lambda p: p["speed"] ** 3 * max(1 - off_center(p) ** 2, 0),
        "speed, and a bonus for the lap": lambda p: (
            p["speed"] ** 2 * on(p) + 100 * (p["progress"] >= 100)
        ),
        "speed times the centre": lambda p: p["speed"] * max(1 - off_center(p), 1e-3),
        "speed cubed on the track": lambda p: p["speed"] ** 3 * on(p),
        "exponential speed in a bell": lambda p: (
            math.exp(p["speed"] * 1.5 - 2 * off_center(p) ** 2) * on(p)
        ),
        "speed squared plus the bands": lambda p: (p["speed"] ** 2 + three_bands(p)) * on(p),
        "progress gained, cubed": Change("progress", lambda p, gain: gain**3 * on(p)),
        "speed, smoothly steered": Change(
            "steering_angle", lambda p, change: p["speed"] ** 2 * on(p) / (1 + abs(change) / 30)
        ),
        "speed, with a penalty off the track": lambda p: (
            p["speed"] ** 2 if p["all_wheels_on_track"] else -5.0
        ),
        "speed, heading and centre": lambda p: (
            p["speed"] ** 2 * (2 - off_center(p) - heading_error(p) / 90) * on(p)
        ),
        "pace times speed": lambda p: p["progress"] / p["steps"] * p["speed"] * on(p),
        "speed and a quick lap": lambda p: (
            p["speed"] ** 2 * on(p) + 1e5 / p["steps"] * (p["progress"] >= 100)
        ),
        "speed with the zigzag penalty": lambda p: (
            p["speed"] ** 2 * three_bands(p) * (0.8 if abs(p["steering_angle"]) > 15 else 1)
        ),
        "speed on the track": lambda p: p["speed"] * on(p),
        "the usual progress per step plus speed": lambda p: (
            (p["progress"] / p["steps"] * 100 + p["speed"] ** 2) * on(p)
        ),
        "heading times speed": lambda p: p["speed"] * max(1 - heading_error(p) / 30, 1e-3) * on(p),
    },
}

UNSEEN = {
    "crawls": {
        "one less the distance": lambda p: max(1 - off_center(p), 1e-3),
        "the bands, with the zigzag penalty": lambda p: (
            three_bands(p) * (0.8 if abs(p["steering_angle"]) > 15 else 1)
        ),
        "a speed limit": lambda p: on(p) * (5 - p["speed"]),
        "the bands, and a small bonus for the lap": lambda p: (
            three_bands(p) + 10 * (p["progress"] >= 100)
        ),
        "heading plus centre": lambda p: on(p) * (3 - heading_error(p) / 90 - off_center(p)),
    },
    "leaves": {
        "a cost of time, too small a prize": lambda p: 20.0 if p["progress"] >= 100 else -1.0,
        "minus the heading error": lambda p: -1 - heading_error(p) / 10,
        "minus the progress still to go": lambda p: p["progress"] / 100 - 1.1,
        "the gap to a speed out of reach": lambda p: -((5 - p["speed"]) ** 2),
        "a penalty for going off, with its sign lost": lambda p: (
            0.1 * p["speed"] + 2000 * p["is_offtrack"]
        ),
    },
    "weaves": {
        "the root of the steering": lambda p: on(p) * math.sqrt(abs(p["steering_angle"])),
        "a change of steering, squared": Change(
            "steering_angle", lambda p, change: on(p) * (p["speed"] + (change / 15) ** 2)
        ),
        "a penalty for going straight": lambda p: (
            on(p) * p["speed"] ** 2 * (0.2 if abs(p["steering_angle"]) < 12 else 1)
        ),
        "one less the cosine of the steering": lambda p: (
            three_bands(p) * (1.01 - math.cos(math.radians(p["steering_angle"])))
        ),
        "sideways movement": Change(
            "distance_from_center", lambda p, moved: on(p) * (0.005 + abs(moved))
        ),
    },
    "edge": {
        "the distance to the border, inverted": lambda p: on(p) / (1.1 - min(off_center(p), 1)),
        "a bell round the border": lambda p: math.exp(-8 * (off_center(p) - 0.9) ** 2),
        "the centre test, inverted": lambda p: p["speed"] * (1 if off_center(p) > 0.6 else 0.1),
        "pace times the distance": lambda p: p["progress"] / p["steps"] * off_center(p),
        "a bonus for a wheel off": lambda p: p["speed"] + 3 * (not p["all_wheels_on_track"]),
    },
    "sound": {
        "speed squared in a bell": lambda p: p["speed"] ** 2 * math.exp(-3 * off_center(p) ** 2),
        "speed to the fourth on the track": lambda p: p["speed"] ** 4 * on(p),
        "progress gained, times speed": Change(
            "progress", lambda p, gain: gain * p["speed"] * on(p)
        ),
        "pace cubed": lambda p: (p["progress"] / p["steps"]) ** 3 * on(p),
        "speed squared inside the borders": lambda p: (
            p["speed"] ** 2 if off_center(p) < 0.75 else 1e-3
        ),
        "speed squared, well aimed": lambda p: (
            p["speed"] ** 2 * on(p) * (1 if heading_error(p) < 20 else 0.5)
        ),
        "speed cubed in the bands": lambda p: p["speed"] ** 3 * three_bands(p),
        "two to the speed, near the centre": lambda p: (
            2 ** (2 * p["speed"]) * max(1 - off_center(p), 1e-3)
        ),
        "speed squared less a cost of steering": lambda p: (
            (p["speed"] ** 2 - abs(p["steering_angle"]) / 60) * on(p)
        ),
        "speed squared and pace, with a bonus for the lap": lambda p: (
            (p["speed"] ** 2 + 4 * p["progress"] / p["steps"]) * on(p)
            + 500 * (p["progress"] >= 100)
        ),
    },
}
