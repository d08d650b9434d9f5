from dataclasses import replace

import numpy as np
import pytest
import shapely

import analysis_helpers as ah
from analysis_helpers.track.geometry import read_track
from tests.track.driving import bean, circuit, drive, make_run

BEAN = bean()


@pytest.fixture(autouse=True)
def no_track_files(tmp_path, monkeypatch):
    (tmp_path / "none").mkdir()
    monkeypatch.setenv("PITWALL_TRACKS", str(tmp_path / "none"))


def errors(rebuilt, true):
    known = rebuilt.center[~np.isnan(rebuilt.center[:, 0])]
    return shapely.distance(shapely.LineString(true.center), shapely.points(known))


def reasons(run):
    return " ".join(run.problems["reason"])


@pytest.mark.parametrize("true", [BEAN, BEAN.reversed()], ids=["ccw", "cw"])
def test_the_waypoints_themselves_come_back(true):
    steps = drive(true)
    run = make_run(steps, world="custom")
    track = run.track
    assert track.rebuilt and track.closed and track.name == "custom" and "rebuilt" in reasons(run)
    for line in "center", "inner", "outer":
        assert getattr(track, line) == pytest.approx(getattr(true, line), abs=0.02)
    assert np.array_equal(make_run(steps).track.center, track.center)


def test_undriven_parts_are_left_out_and_it_can_be_saved(tmp_path):
    steps = drive(BEAN, advance=0)
    run = make_run(steps)
    assert np.isfinite(run.track.center[:25]).all() and np.isnan(run.track.center[50:]).all()
    assert errors(run.track, BEAN).max() < 0.02
    assert run.track.length == pytest.approx(BEAN.length, abs=0.01)
    again = make_run(steps, track=run.track.save(tmp_path / "mine.npy"))
    assert again.track.rebuilt and again.track.partial and reasons(again) == ""


def test_an_open_track_stays_open():
    true = circuit(3, (2, 60), 3, closed=False)
    track = make_run(drive(true, advance=0)).track
    assert np.nanmax(track.distances) == pytest.approx(true.length, abs=0.05)
    assert errors(track, true).max() < 0.02


def test_too_little_data_gives_no_track():
    run = make_run(drive(BEAN, 2, 30))
    assert run.track is None and "drawn alone" in reasons(run)


def test_a_guessed_width_is_called_one():
    assert "width is a guess" in reasons(make_run(drive(BEAN, sway=0.2)))


@pytest.mark.parametrize("advance", [0.05, 0], ids=["whole", "part"])
def test_alternating_direction(advance):
    ways = BEAN, BEAN.reversed()
    run = make_run(*(drive(way, 20, 70, advance=advance, seed=i) for i, way in enumerate(ways)))
    which = run.placement.track_of
    assert len(set(which[::2])) == len(set(which[1::2])) == 1 and {*which} == {0, 1}
    for way, number in zip(ways, which, strict=False):
        assert run.placement.tracks[number].center[2:15] == pytest.approx(
            way.center[2:15], abs=0.05
        )


def test_workers_on_a_clockwise_and_a_counter_clockwise_file():
    ways = BEAN, bean(turn=2 * np.pi / 3).reversed()
    run = make_run(*(drive(way, 20, worker=i) for i, way in enumerate(ways)))
    for way, number in zip(ways, run.placement.track_of, strict=False):
        assert run.placement.tracks[number].center == pytest.approx(way.center, abs=0.05)


def test_opposite_directions_that_never_overlap():
    ways = BEAN, BEAN.reversed()
    run = make_run(*(drive(way, 40, 16, advance=0.25) for way in ways))
    assert run.placement.track_of.tolist() in ([0, 1] * 40, [1, 0] * 40)


def test_the_border_does_not_fold_inside_a_tight_bend():
    track = make_run(
        drive(circuit(2, (0.3, 90), 3, (0.3, 90), 4, (0.3, 90), 3, (0.3, 90), 2))
    ).track
    assert ((np.diff(track.inner, axis=0) * np.diff(track.center, axis=0)).sum(axis=1) >= 0).all()


def test_damaged_rows_do_not_bend_it():
    steps = drive(BEAN)
    steps.loc[50::97, "x"] += 3
    steps.loc[60::131, "progress"] = 55.0
    steps.loc[70::301, "y"] = np.nan
    steps.loc[80::801, "waypoint"] = 700
    track = make_run(steps).track
    assert track.center == pytest.approx(BEAN.center, abs=0.03)


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("2022-drfc-3-workers", "reinvent_base"),
        ("2022-drfc-obstacles-log", "2022_june_pro"),
        ("2023-drfc-6-workers-reversed", "2022_september_pro"),
        ("2026-on-aws-continuous.tar.gz", "reInvent2019_wide_cw"),
    ],
)
def test_real_runs(samples, source, name):
    track = replace(ah.load_run(samples / "deepracer" / source)).track
    true = read_track(samples / "tracks" / f"{name}.npy")
    assert track.rebuilt and not track.partial and len(track.center) == len(true.center)
    assert errors(track, true).max() < 0.01
    assert track.width == pytest.approx(true.width, abs=0.01)
