"""Each kind of weaving, planted in a lap of the centre line."""

from dataclasses import replace

import numpy as np
import pytest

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
