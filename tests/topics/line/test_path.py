import re

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.topics.line.path import smooth_center, solve_line
from analysis_helpers.topics.line.speed_profile import Limits, curvature, lap_time
from analysis_helpers.track.boxes import hits, place_boxes
from analysis_helpers.track.geometry import Track
from benchmarks.racing_line import k1999_line


def ring(wobble=0.0):
    angle = np.linspace(0, 2 * np.pi, 121)
    radius = 3 * (1 + wobble * np.sin(3 * angle))
    rays = np.column_stack([np.cos(angle), np.sin(angle)])
    return Track("ring", *(rays * (radius + shift)[:, None] for shift in (0, -0.5, 0.5)))


def assert_good(line, track, limits, margin):
    loop = shapely.LinearRing(line)
    road = shapely.Polygon(track.outer) ^ shapely.Polygon(track.inner)
    assert loop.is_simple, track.name
    assert road.contains_properly(loop), track.name
    assert loop.distance(road.boundary) >= margin, track.name
    assert loop.is_ccw == shapely.LinearRing(track.center).is_ccw
    assert lap_time(line, limits) < lap_time(smooth_center(track), limits), track.name


def test_on_a_ring_the_fastest_line_is_the_smallest_circle():
    assert np.hypot(*solve_line(ring(), Limits(), 0.2).T) == pytest.approx(2.71, abs=0.01)


def test_the_line_is_no_tighter_than_the_car_can_steer():
    loose, tight = (
        np.abs(curvature(solve_line(ring(0.35), Limits(9, 9, 9, radius, top_speed=1), 0.05))).max()
        for radius in (1.3, 0.2)
    )
    assert loose < 1.02 / 1.3 < tight


@settings(max_examples=15)
@given(st.tuples(*[st.floats(0.5, 10)] * 4), st.floats(0, 0.3), st.floats(0, 0.25))
def test_any_car_gets_a_legal_line(numbers, wobble, margin):
    track, limits = ring(wobble), Limits(*numbers[:3], top_speed=numbers[3])
    assert_good(solve_line(track, limits, margin), track, limits, margin)


@pytest.mark.parametrize(("margin", "words"), [(0.6, "no room"), (5, "no room"), (-1, "0 or more")])
def test_an_impossible_margin_is_refused(margin, words):
    with pytest.raises(PitwallError, match=words):
        solve_line(ring(), Limits(), margin)


@pytest.mark.parametrize("lanes", [(1, 1), (1, -1), (-1, -1)])
def test_the_line_passes_fixed_boxes_without_a_crash(lanes):
    track = ring(0.1)
    boxes = place_boxes(track, [3, 8], lanes)

    def crashes(line):
        heading = np.angle(np.diff(line, axis=0, append=line[:1]) @ [1, 1j], deg=True)
        return hits(boxes, *line.T, heading).any()

    line = solve_line(track, Limits(), 0.1, boxes)
    assert not crashes(line) and crashes(smooth_center(track))
    assert shapely.LinearRing(line).is_simple


def test_boxes_that_block_the_road_leave_the_line_on_it():
    track = ring()
    line = solve_line(track, Limits(), 0.1, place_boxes(track, [3, 3], [1, -1]))
    assert np.abs(np.hypot(*line.T) - 3).max() <= 0.4


def test_an_open_track_has_no_line():
    track = ring()
    half = Track("half", track.center[:60], track.inner[:60], track.outer[:60])
    with pytest.raises(NoDataError, match="half is not a closed loop"):
        solve_line(half, Limits(), 0.1)


def test_every_real_track_gets_a_legal_line(samples):
    # One file of each road. benchmarks/racing_line.py also solves the other direction and copies.
    paths = sorted((samples / "tracks").glob("*.npy"))
    roads = {re.sub("_c?cw$", "", path.stem): path for path in paths}
    for path in {path.read_bytes(): path for path in roads.values()}.values():
        track = Track(path.stem, *np.hsplit(np.load(path), 3))
        if np.allclose(track.center[0], track.center[-1]):
            assert_good(solve_line(track, Limits(), 0.1), track, Limits(), 0.1)


def test_the_line_beats_k1999_which_beats_the_centre():
    track, limits = ring(0.3), Limits()
    lines = solve_line(track, limits, 0.1), k1999_line(track, 0.1), smooth_center(track)
    ours, k1999, center = (lap_time(line, limits) for line in lines)
    assert ours < k1999 < center
