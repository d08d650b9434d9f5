from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.track.corners import find_sections, section_at
from analysis_helpers.track.geometry import read_track
from tests.track.driving import circuit

OVAL = circuit(2, (1, 180), 4, (1, 180), 2)


def corners(track):
    return find_sections(track).query("kind == 'corner'")


def test_an_oval():
    table = find_sections(OVAL)
    assert table["section"].tolist() == ["S1", "T1", "S2", "T2"]
    turns = corners(OVAL)
    assert turns["angle"].tolist() == pytest.approx([180, 180], abs=5)
    assert turns["radius"].tolist() == pytest.approx([1, 1], abs=0.03)
    assert turns["apex"].tolist() == pytest.approx([2 + np.pi / 2, 6 + 1.5 * np.pi], abs=0.1)
    assert turns["first_waypoint"].tolist() == pytest.approx([20, 91], abs=3)
    assert section_at(table, np.array([0, 3, 7, 11, 14, np.nan])).tolist() == [0, 1, 2, 3, 0, -1]
    assert corners(OVAL.reversed())["direction"].tolist() == ["right", "right"]


def test_a_chicane_is_two_corners_and_a_kink_none():
    road = circuit(2, (1, 45), (1, -45), 3, (1, 10), 3, (8, 60), 2, closed=False)
    assert corners(road)["direction"].tolist() == ["left", "right", "left"]


def test_a_ring_is_one_corner_and_a_straight_none():
    ring = find_sections(circuit((3, 360)))
    assert ring["section"].tolist() == ["T1"]
    assert (section_at(ring, np.arange(18.0)) == 0).all()
    assert find_sections(circuit(5, closed=False))["section"].tolist() == ["S1"]


@given(st.integers(0, len(OVAL.center) - 2))
def test_the_start_line_can_be_anywhere(start):
    rows = (start + np.arange(len(OVAL.center))) % (len(OVAL.center) - 1)
    table = find_sections(OVAL.take(rows))
    assert sorted(table["section"]) == ["S1", "S2", "T1", "T2"]
    assert (section_at(table, np.linspace(0, OVAL.length, 200)) >= 0).all()


def test_an_undriven_part_is_in_no_section():
    center = OVAL.center.copy()
    center[80:135] = np.nan
    table = find_sections(replace(OVAL, center=center, logged_length=OVAL.length))
    assert table["section"].tolist() == ["S1", "T1", "S2"]
    assert section_at(table, np.array([3.0, 11.0])).tolist() == [1, -1]


def test_own_sectors():
    table = find_sections(OVAL, {"home": (120, 10), "hairpin": (20, 50), "back": (50, 90)})
    ranges = table[["section", "first_waypoint", "last_waypoint"]].to_numpy().tolist()
    assert ranges == [["hairpin", 20, 49], ["back", 50, 90], ["home", 120, 10]]
    assert section_at(table, OVAL.distances[[0, 15, 20, 50, 90]]).tolist() == [2, -1, 0, 1, 1]
    assert find_sections(OVAL, 3)["length"].tolist() == pytest.approx([OVAL.length / 3] * 3)


@pytest.mark.parametrize(
    ("sectors", "message"),
    [
        (0, "a number from 1"),
        ("T1", "a number from 1"),
        ({"a": (0, 999)}, "from 0 to 142"),
        ({"a": 5}, "a first and a last"),
        ({"a": (0, 20), "b": (10, 30)}, "overlap at waypoint 10"),
    ],
)
def test_bad_sectors(sectors, message):
    with pytest.raises(PitwallError, match=message):
        find_sections(OVAL, sectors)


def test_every_real_track_is_cut_up_whole(samples):
    paths = sorted((samples / "tracks").glob("*.npy"))
    assert len(paths) == 135
    for track in map(read_track, paths):
        table = find_sections(track)
        assert table["length"].sum() == pytest.approx(track.length), track
        assert table.query("kind == 'straight'")["angle"].abs().max() < 45, track
        if track.closed:
            assert table["angle"].sum() == pytest.approx(-360 if track.clockwise else 360), track
