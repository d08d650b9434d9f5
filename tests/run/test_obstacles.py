from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shapely import LineString, Polygon

import analysis_helpers as ah
from analysis_helpers.run.obstacles import boxes_of, crashes, unplaced
from analysis_helpers.run.run import driving
from analysis_helpers.track.boxes import hits, outlines, place_boxes
from tests.boxes import as_array, shapely_boxes, with_settings
from tests.circuit import circuit, drive, write_run
from tests.planted import Plan, between, planted_run
from tests.steady import LENGTH, TRACK

LISTED = ["0.8,1", "0.25,-1"]


@pytest.fixture(scope="module")
def lap(tmp_path_factory):
    return planted_run(tmp_path_factory.mktemp("lap"), [Plan()])


def assert_at(boxes, track, distances, lanes):
    assert boxes["lane"].tolist() == lanes
    expected = as_array(shapely_boxes(track, distances, lanes))
    np.testing.assert_allclose(boxes[["x", "y"]], expected, atol=1e-9)


@given(st.floats(0.001, 0.999), st.sampled_from([1, -1]), st.booleans(), st.booleans())
def test_a_box_stands_where_shapely_puts_it(share, lane, clockwise, backwards):
    track = circuit(clockwise=clockwise)
    track = track.reversed() if backwards else track
    boxes = place_boxes(track, [share * track.length], [lane])
    assert_at(boxes, track, [share * track.length], [lane])
    point = shapely_boxes(track, [share * track.length], [lane])[0]
    assert boxes["distance"].item() == pytest.approx(LineString(track.center).project(point))
    outline = Polygon(outlines(boxes)[0])
    assert (outline.area, outline.centroid.distance(point)) == pytest.approx((0.4 * 0.3, 0))


def test_a_list_overrides_the_number_and_randomising(lap):
    others = {"NUMBER_OF_OBSTACLES": 6, "RANDOMIZE_OBSTACLE_LOCATIONS": True}
    run = with_settings(lap, OBJECT_POSITIONS=LISTED, **others)
    assert_at(boxes_of(run), TRACK, [0.8 * LENGTH, 0.25 * LENGTH], [1, -1])
    assert boxes_of(run)["name"].tolist() == ["box 1", "box 2"]
    assert unplaced(run) == ""
    assert run.obstacles.equals(boxes_of(run)[["x", "y", "lane", "distance"]])
    assert lap.obstacles.empty
    assert lap.obstacles.columns.tolist() == ["x", "y", "lane", "distance"]


@pytest.mark.parametrize(("era", "start"), [(2021, 4.0), (2026, 0.04 * LENGTH)])
def test_boxes_with_no_list_are_evenly_spaced_in_alternate_lanes(lap, era, start):
    run = with_settings(lap, NUMBER_OF_OBSTACLES=3, MIN_DISTANCE_BETWEEN_OBSTACLES=4.0)
    run = replace(run, settings=replace(run.settings, era=era))
    assert_at(boxes_of(run), TRACK, np.linspace(start, LENGTH - 1, 3), [1, -1, 1])


@pytest.mark.parametrize(
    "plan",
    [
        Plan(end=0.04 * LENGTH - 0.2, outcome="crashed"),
        Plan(offset=between(3, 5, 0.19, -0.19), end=6),
    ],
    ids=["a crash at the one", "driving through the other"],
)
def test_the_driving_tells_whether_the_spacing_is_metres_or_percent(tmp_path, plan):
    settings = {"NUMBER_OF_OBSTACLES": 2, "MIN_DISTANCE_BETWEEN_OBSTACLES": 4.0}
    run = with_settings(planted_run(tmp_path, [plan]), **settings)
    assert_at(boxes_of(run), TRACK, [0.04 * LENGTH, LENGTH - 1], [1, -1])


@pytest.mark.parametrize(
    ("settings", "boxes", "words"),
    [
        ({"RACE_TYPE": "TIME_TRIAL", "NUMBER_OF_OBSTACLES": 0}, 0, ""),
        ({"NUMBER_OF_OBSTACLES": 2, "RANDOMIZE_OBSTACLE_LOCATIONS": True}, 0, "boxes placed at random"),  # noqa: E501
        ({}, 0, "boxes"),
        ({"NUMBER_OF_OBSTACLES": 10**9}, 0, "boxes"),
        ({"NUMBER_OF_OBSTACLES": "many"}, 0, "boxes"),
        ({"OBJECT_POSITIONS": ["0.1.2,1", "0.5,1"]}, 1, "boxes off the known road"),
        ({"RACE_TYPE": "HEAD_TO_BOT"}, 0, "other cars"),
        ({"OBJECT_POSITIONS": LISTED, "NUMBER_OF_BOT_CARS": 1}, 2, "other cars"),
    ],
)  # fmt: skip
def test_what_cannot_be_placed_is_named(lap, settings, boxes, words):
    run = with_settings(lap, **settings)
    assert (len(boxes_of(run)), unplaced(run)) == (boxes, words)


def test_each_worker_and_direction_has_its_own_boxes(tmp_path):
    track = circuit()
    back = track.reversed()
    workers = [[drive(track, 0), drive(track, 1)], [drive(track, 0, speed=3)], [drive(back, 0)]]
    run = write_run(tmp_path, track, workers)
    run = with_settings(run, {1: {"OBJECT_POSITIONS": ["0.5,1"]}}, OBJECT_POSITIONS=LISTED)
    distances = np.array([0.8, 0.25, 0.5]) * track.length
    assert_at(boxes_of(run), track, distances, [1, -1, 1])
    second, third = (boxes_of(run, run.episodes.query(f"worker == {n}")) for n in (1, 2))
    assert second["name"].tolist() == ["box 3"]
    assert_at(third, back, distances[:2], [1, -1])


@pytest.mark.parametrize(
    ("source", "name", "count"),
    [("2022-drfc-obstacles-log", None, 25), ("2022-console-obstacles", "oa-purple", 8)],
)
def test_every_real_crash_is_at_a_box(samples, source, name, count):
    run = ah.load_run(samples / "deepracer" / source, name)
    boxes, crashed = boxes_of(run), crashes(run)
    gaps = np.linalg.norm(
        boxes[["x", "y"]].to_numpy()[:, None] - crashed[["x", "y"]].to_numpy(), axis=2
    )
    assert len(crashed) == count
    assert gaps.min(axis=0).max() < 0.45
    steps = run.steps[driving(run.steps)]
    touching = steps.index[hits(boxes, steps["x"], steps["y"], steps["heading"])]
    assert set(touching) >= set(crashed.index)
    assert len(touching) - count < 0.01 * len(steps)
