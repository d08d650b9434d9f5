"""The object params against a plain, slow version that follows the simulator's use of shapely."""

import bisect

import numpy as np
import pytest
from shapely import LinearRing, Point, Polygon

import analysis_helpers as ah
from tests.boxes import shapely_boxes, with_settings
from tests.circuit import circuit, drive, write_run
from tests.topics.reward.test_params import received

SHARES, LANES = [0.97, 0.62, 0.1], [1, 1, -1]
LISTED = [f"{share},{lane}" for share, lane in zip(SHARES, LANES, strict=True)]


def expected(track, step):
    center = LinearRing(track.center)
    boxes = shapely_boxes(track, [share * center.length for share in SHARES], LANES)
    along = [center.project(box) for box in boxes]
    order = sorted(range(len(boxes)), key=along.__getitem__)
    ahead = bisect.bisect_right(sorted(along), center.project(Point(step.x, step.y)))
    inner_half = Polygon(center, [track.inner])
    return {
        "objects_location": [[box.x, box.y] for box in boxes],
        "objects_distance": along,
        "objects_distance_from_center": [center.distance(box) for box in boxes],
        "objects_left_of_center": [inner_half.contains(box) == center.is_ccw for box in boxes],
        "objects_heading": [0.0] * len(boxes),
        "objects_speed": [0.0] * len(boxes),
        "closest_objects": [order[ahead - 1], order[ahead % len(boxes)]],
    }


@pytest.mark.parametrize("clockwise", [False, True])
def test_they_match_shapely_as_the_direction_alternates(tmp_path, clockwise):
    track = circuit(clockwise=clockwise)
    tracks = [track, track.reversed(), track]
    episodes = [drive(one, number, speed=4) for number, one in enumerate(tracks)]
    run = with_settings(write_run(tmp_path, track, [episodes]), OBJECT_POSITIONS=LISTED)
    calls = received(run)
    assert len(calls) == len(run.steps) - 3
    for step in run.steps.loc[list(calls)].itertuples():
        for key, values in expected(tracks[step.episode], step).items():
            given = calls[step.Index][key]
            assert (type(given), type(given[0])) == (list, type(values[0])), key
            assert np.allclose(given, values, rtol=0, atol=1e-9), key


@pytest.fixture(scope="module")
def lap(tmp_path_factory):
    track = circuit()
    return write_run(tmp_path_factory.mktemp("lap"), track, [[drive(track, 0, speed=4)]])


def test_a_function_that_changes_the_lists_does_not_spoil_the_next_step(lap):
    def reward(params):
        return len(params["objects_location"].pop()) + params["objects_location"][0].pop() * 0

    assert set(ah.replay_reward(with_settings(lap, OBJECT_POSITIONS=LISTED), reward).dropna()) == {
        2
    }


@pytest.mark.parametrize(
    ("key", "settings", "reason"),
    [
        ("object_in_camera", {"OBJECT_POSITIONS": LISTED}, "camera"),
        ("objects_speed", {"OBJECT_POSITIONS": LISTED, "NUMBER_OF_BOT_CARS": 2}, "other cars"),
        ("objects_location", {"NUMBER_OF_OBSTACLES": 2, "RANDOMIZE_OBSTACLE_LOCATIONS": True}, "random"),  # noqa: E501
    ],
)  # fmt: skip
def test_what_does_not_follow_from_the_settings_is_not_invented(lap, key, settings, reason):
    with pytest.raises(ah.NoDataError, match=rf"{key}.*cannot be rebuilt.*{reason}"):
        ah.replay_reward(with_settings(lap, **settings), lambda params: 1 if params[key] else 2)
