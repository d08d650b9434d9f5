import io
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.track.geometry import parse_track, read_track
from tests.track.driving import bean, circuit

RING = circuit((2, 360))


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def test_measures():
    assert RING.length == pytest.approx(4 * np.pi)
    assert RING.width == pytest.approx(0.8, abs=0.001)
    assert RING.closed and not RING.clockwise and not RING.partial
    assert RING.point_at(5 * np.pi, offset=0.5) == pytest.approx([1.5, 2], abs=0.002)
    assert not circuit(5, closed=False).closed


def test_reversed():
    back = RING.reversed()
    assert back.clockwise and back.is_reversed and not back.reversed().is_reversed
    found = back.project([1.5], [2])
    assert (found.distance[0], found.offset[0]) == pytest.approx((3 * np.pi, -0.5), abs=0.02)


def test_saved_file_has_the_simulators_layout(tmp_path):
    path = RING.save(tmp_path / "new" / "my ring.npy")
    assert np.array_equal(np.load(path)[:, 2:4], RING.inner)
    again = read_track(path)
    assert again.name == "my ring" and np.array_equal(again.outer, RING.outer)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "not a whole NumPy array"),
        (b"<!DOCTYPE html>", "not a whole NumPy array"),
        (npy(np.ones((9, 6)))[:-8], "not a whole NumPy array"),
        (npy(np.array([{}], object)), "not a whole NumPy array"),
        (npy(np.ones((9, 2))), "six numbers a row"),
        (npy(np.ones((9, 6))), "no length"),
        (npy(np.ones((0, 6))), "no length"),
        (npy(np.full((9, 6), np.inf)), "coordinates beyond"),
        (npy(np.ones((30_000, 6))), "larger than"),
    ],
    ids=range(9),
)
def test_other_files_are_refused(data, reason):
    with pytest.raises(PitwallError, match=f"oval.npy is not a track file: .*{reason}"):
        parse_track(data, "oval")


@given(st.integers(0, 160), st.binary(min_size=1, max_size=4))
def test_damage_gives_a_track_or_a_clear_error(at, junk):
    data = npy(np.hstack([RING.center, RING.inner, RING.outer]))
    with suppress(PitwallError):
        assert parse_track(data[:at] + junk + data[at + len(junk) :], "ring").length > 0


def test_width_is_straight_across_when_rows_lie_askew(samples):
    # 26 inches of road. The border points of a row are 1.16 m apart.
    tokyo = read_track(samples / "tracks" / "Tokyo_Training_track.npy")
    assert tokyo.width == pytest.approx(0.66, abs=0.01)


def test_one_road_is_known_either_way_round_and_from_a_part_of_it():
    def shifted(metres):
        return replace(RING, center=RING.center + metres)

    half = np.where(
        np.arange(len(RING.center))[:, None] < len(RING.center) / 3, RING.center, np.nan
    )
    part = replace(RING, center=half, logged_length=RING.length)
    tracks = [shifted(0.02), RING.reversed(), part, shifted(1), circuit((2.1, 360))]
    assert [RING.direction_on(track) for track in tracks] == [1, -1, 1, 0, 0]
    assert [track.direction_on(RING.reversed()) for track in tracks] == [-1, 1, -1, 0, 0]


def test_saving_replaces_only_a_file_that_it_wrote(tmp_path):
    path = bean().save(tmp_path / "track.npy")
    wide = bean(width=2).save(path).read_bytes()
    assert read_track(path).width == pytest.approx(2, abs=0.01)
    (mine := tmp_path / "mine.npy").write_bytes(wide)
    with pytest.raises(PitwallError, match=r"already has mine\.npy"):
        bean().save(mine)
    assert mine.read_bytes() == wide
