"""Weaving and crawling, planted in a lap of the centre line."""

from dataclasses import replace

import numpy as np
import pytest

from analysis_helpers.run.motion import position
from analysis_helpers.topics.car.model import Car
from analysis_helpers.topics.reward.preview.habits import find_habits
from tests.circuit import circuit, drive, write_run

COMMANDS = np.array([(-30, 1.5), (0, 1.5), (30, 1.5)])


@pytest.fixture(scope="module")
def lap(tmp_path_factory):
    track = circuit(wobble=0)
    return write_run(tmp_path_factory.mktemp("run"), track, [[drive(track, 0, weave=0)]])


@pytest.mark.parametrize(
    ("steering", "swing", "words"),
    [
        ([10], lambda step: 0, None),
        ([30, 30, 30, -30, -30], lambda step: 0, "24° of its steering is undone"),
        ([15, 5], lambda step: 0, "to and fro by 10°"),
        ([10], lambda step: 30 * np.sin(step / 4), "where the track turns by 29°"),
        ([10], lambda step: 4 * step, None),  # It turns much, and only one way.
    ],
)
def test_weaving(lap, steering, swing, words):
    steps = lap.steps.assign(
        steering=np.resize(steering, len(lap.steps)).astype(float),
        heading=lap.steps["heading"] + swing(lap.steps["step"]),
    )
    found = find_habits(replace(lap, steps=steps), Car(), COMMANDS)
    assert list(found) == ["weaves"] * bool(words)
    assert not words or words in found["weaves"]


@pytest.mark.parametrize(("sway", "habits"), [(0.03, ["weaves"]), (0, [])])
def test_a_slight_swing_is_weaving_if_it_keeps_crossing_the_centre_line(lap, sway, habits):
    phase = lap.steps["step"].to_numpy() * 2 * np.pi / 9  # 3.3 crossings a second.
    center, left = (lap.track.point_at(position(lap)["distance"], offset) for offset in (0, 1))
    x, y = center.T + (left - center).T * (0.01 + sway * np.sin(phase))
    heading = lap.steps["heading"] + 6 * np.cos(phase)
    steps = lap.steps.assign(x=x, y=y, heading=heading, steering=10.0)
    assert list(find_habits(replace(lap, steps=steps), Car(), COMMANDS)) == habits


@pytest.mark.parametrize(("throttle", "crawls"), [(2.1, True), (2.6, False)])
def test_a_crawl_is_measured_from_the_slowest_actions_that_steer_as_needed(lap, throttle, crawls):
    # Going straight takes 2 m/s or more, though one sharp turn is much slower.
    commands = np.array([(30, 0.5), (0, 2), (0, 3)])
    steps = lap.steps.assign(steering=0.0, throttle=throttle)
    assert ("crawls" in find_habits(replace(lap, steps=steps), Car(), commands)) == crawls
