"""The simulated tracks, each drawn as a polygon with rounded vertices."""

from functools import cache

import numpy as np

from analysis_helpers.track.geometry import Track

WORLD_NAME = "Simulated_Circuit"
WIDTH = 0.76
# Vertex x, y and corner radius in metres, counter-clockwise.
VERTICES = [
    (8.2, 0.6, 1.1),
    (8.2, 4.8, 0.75),
    (5.4, 4.8, 0.8),
    (4.3, 2.5, 0.85),
    (0.6, 4.6, 0.75),
    (0.6, 0.6, 1.0),
]
LOOP_VERTICES = [
    (6.6, 0.6, 0.9),
    (6.6, 3.6, 1.4),
    (3.4, 5.2, 1.2),
    (0.6, 3.4, 1.0),
    (0.6, 0.6, 0.8),
]
START = 3.4 + 0.6j


@cache
def circuit() -> Track:
    """The track of six corners that a simulated model drives, unless it is given others."""
    return _rounded(WORLD_NAME, VERTICES)


@cache
def layout_track(layout: str) -> Track:
    """The "circuit", the same "reversed", or the shorter "loop" of five left corners."""
    if layout == "loop":
        return _rounded("Simulated_Loop", LOOP_VERTICES)
    return {"circuit": circuit(), "reversed": circuit().reversed()}[layout]


def _rounded(name: str, corners: list[tuple[float, float, float]]) -> Track:
    vertices = np.array([complex(x, y) for x, y, _ in corners])
    outline = [START]
    for i, (*_, radius) in enumerate(corners):
        into = vertices[i] - vertices[i - 1]
        turn = np.angle((vertices[(i + 1) % len(vertices)] - vertices[i]) / into)
        into /= abs(into)
        entry = vertices[i] - into * radius * np.tan(abs(turn) / 2)
        spoke = -1j * into * radius * np.sign(turn)
        outline.extend(entry + spoke * (np.exp(1j * np.linspace(0, turn, 40)) - 1))
    line = np.array([*outline, START])
    along = np.r_[0, np.abs(np.diff(line)).cumsum()]
    center = np.interp(np.linspace(0, along[-1], round(along[-1] / 0.15)), along, line)[:-1]
    ahead = np.roll(center, -1) - np.roll(center, 1)
    left = 1j * ahead / np.abs(ahead) * WIDTH / 2
    closed = (np.r_[side, side[0]] for side in (center, center + left, center - left))
    return Track(name, *(np.c_[side.real, side.imag] for side in closed))
