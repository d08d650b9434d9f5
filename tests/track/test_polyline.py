import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from analysis_helpers.track.polyline import Polyline

SQUARE = np.array([[0, 0], [2, 0], [2, 0], [2, 2], [0, 2], [0, 0]], float)


@given(st.integers(0, 10**6), st.integers(2, 25), st.booleans(), st.sampled_from([50, 3000]))
def test_agrees_with_shapely_on_any_tangle(seed, corners, closed, count):
    random = np.random.default_rng(seed)
    points = random.normal(0, 0.6, (corners, 2)).cumsum(axis=0)
    points = np.repeat(points, random.integers(1, 3, corners), axis=0)
    if closed and corners > 2:
        points = np.vstack([points, points[:1]])
    places = random.normal(points.mean(axis=0), 2, (count, 2))
    found = Polyline(points).project(*places.T)
    line, places = shapely.LineString(points), shapely.points(places)
    assert np.abs(found.offset) == pytest.approx(shapely.distance(line, places), abs=1e-9)
    gap = np.abs(found.distance - shapely.line_locate_point(line, places))
    assert np.minimum(gap, line.length - gap).max() < 1e-6


def test_left_is_positive():
    found = Polyline(SQUARE).project([0.5, 1.5], [0.2, -0.3])
    assert found.offset == pytest.approx([0.2, -0.3])
    assert found.waypoint.tolist() == [0, 1]


def test_outside_a_bend_belongs_to_the_next_segment_with_any_length():
    found = Polyline(SQUARE).project([2.3, -0.3], [-0.4, -0.4])
    assert found.segment.tolist() == [2, 0]
    assert found.distance.tolist() == [2, 0]
    assert found.offset == pytest.approx([-0.5, -0.5])


def test_the_side_is_right_beyond_a_hairpin():
    hairpin = Polyline(np.array([[0, 0], [2, 0], [0, 0.2]]))
    assert (hairpin.project([2.5, 2.5], [0.3, -0.3]).offset < 0).all()


def test_missing_points_give_nan():
    found = Polyline(SQUARE).project([np.nan, 1, np.inf], [0, 0, 0])
    assert np.isnan(found.distance).tolist() == [True, False, True]


def test_a_gap_is_not_a_segment_and_takes_the_missing_length():
    line = Polyline(np.array([[0, 0], [1, 0], [np.nan] * 2, [4, 0], [5, 0]]), total=9)
    assert line.distances.tolist() == [0, 1, 4.5, 8, 9]
    assert abs(line.project([2], [0]).offset[0]) == 1
