import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import analysis_helpers as ah
from analysis_helpers.common.errors import PitwallError
from analysis_helpers.run.settings import Settings
from tests.track.driving import bean, circuit, drive, make_run

BEAN = bean()
STEPS = drive(BEAN, 20)
SHIFTED = bean(turn=2 * np.pi / 3)  # The same road and length, with another start line.
OVAL = circuit(2, (1, 180), 4, (1, 180), 2)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """PITWALL_TRACKS, holding tracks that the index does not know."""
    monkeypatch.setenv("PITWALL_TRACKS", str(tmp_path))
    files = {"bean": BEAN, "bean_cw": SHIFTED.reversed(), "bean_ccw": SHIFTED, "oval": OVAL}
    for name, track in files.items():
        track.save(tmp_path / f"{name}.npy")
    np.save(tmp_path / "racing_line.npy", BEAN.center)
    return tmp_path


def reasons(run):
    return " ".join(run.problems["reason"])


@pytest.mark.parametrize("world", ["bean", None])
@pytest.mark.parametrize(
    ("name", "true"),
    [
        ("bean", BEAN),
        ("bean", BEAN.reversed()),
        ("bean_ccw", SHIFTED),
        ("bean_cw", SHIFTED.reversed()),
    ],
)
def test_finds_the_file_and_direction(folder, world, name, true):
    run = make_run(drive(true, 10), world=world)
    assert np.array_equal(run.track.center, true.center)
    assert run.track.name[:4] == name[:4] and reasons(run) == ""


def test_a_wrong_world_name_is_overruled(folder):
    run = make_run(STEPS, world="oval")
    assert run.track.name == "bean" and "name the track oval" in reasons(run)


def test_a_name_whose_file_has_changed_is_not_trusted(folder):
    run = make_run(drive(bean(count=60)), world="bean")
    assert run.track.rebuilt and len(run.track.center) == 61


@pytest.mark.parametrize("width", [0.8, 1.1])
def test_tracks_that_differ_only_in_width(folder, width):
    bean(width=1.1).save(folder / "wide.npy")
    assert make_run(drive(bean(width=width))).track.width == pytest.approx(width, abs=0.01)
    timid = make_run(drive(BEAN, 10, sway=0.1))
    assert "fit wide as well as bean" in reasons(timid)


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize("dropped", [False, True])
def test_a_repeated_waypoint_is_kept_or_dropped_as_logged(folder, dropped, backwards):
    doubled = BEAN.take(np.sort(np.r_[np.arange(91), 40]))
    doubled.save(folder / "bean.npy")
    true = BEAN if dropped else doubled
    true = true.reversed() if backwards else true
    assert np.array_equal(make_run(drive(true, 20), world="bean").track.center, true.center)


def test_alternating_direction(folder):
    run = make_run(drive(BEAN, 70, 20), drive(BEAN.reversed(), 70, 25), world="bean")
    assert [track.is_reversed for track in run.placement.tracks] == [True, False]
    assert run.placement.track_of.tolist() == [1, 0] * 70


def test_reversed_with_the_old_numbering(folder):
    steps = drive(BEAN.reversed(), 10)
    run = make_run(steps.assign(waypoint=90 - steps["waypoint"]), world="bean")
    assert run.track.is_reversed and not run.track.rebuilt and "count down" in reasons(run)


def test_workers_on_different_tracks(folder):
    drives = drive(BEAN, 9), drive(OVAL, 9, 50, worker=1), drive(SHIFTED, 2, worker=2)
    for given in None, "oval":
        run = make_run(*drives, track=given)
        assert [track.name for track in run.placement.tracks] == ["bean", "oval", "bean_ccw"]
        assert run.placement.track_of.tolist() == run.episodes["worker"].tolist()


def test_an_open_track(folder):
    circuit(6, closed=False).save(folder / "straight.npy")
    track = make_run(drive(circuit(6, closed=False), 4, advance=0)).track
    assert track.name == "straight" and not track.closed


def test_order_is_given_then_beside_then_library(folder):
    beside = {"mine": (folder / "bean.npy").read_bytes, "line": lambda: b"not a track"}
    assert make_run(STEPS, world="bean", beside=beside, track="bean").track.name == "bean"
    run = make_run(STEPS, world="bean", beside=beside)
    assert run.track.name == "mine"


def test_a_damaged_file_beside_the_logs_is_reported(folder):
    run = make_run(STEPS, world="bean", beside={"bean": lambda: b""})
    assert not run.track.rebuilt and run.problems["file"].tolist() == ["bean.npy"]


def test_given_as_a_name_a_path_or_a_track(folder):
    for given in "bean", " BEAN.npy", folder / "bean.npy", str(folder / "bean.npy"), BEAN:
        assert np.array_equal(make_run(STEPS, track=given).track.center, BEAN.center)
    assert make_run(drive(SHIFTED, 5), track="bean").track.name == "bean_ccw"


def test_a_given_file_with_other_waypoints_is_used_with_a_note(folder):
    run = make_run(drive(BEAN.reversed(), 9), track=bean(count=60))
    assert run.track.is_reversed and "not the logged ones" in reasons(run)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("oval", "'oval' .* does not fit"),
        ("beam", "Did you mean bean"),
        ("racing_line", "six numbers a row"),
        ("missing/bean.npy", "no such file"),
        ("x" * 5000, "no such file"),
        (3, "takes a world name"),
    ],
    ids=range(6),
)
def test_a_given_track_that_cannot_be_used(folder, given, message):
    with pytest.raises(PitwallError, match=message):
        _ = make_run(STEPS, track=given).track


def test_a_missing_folder_is_reported(tmp_path, monkeypatch):
    monkeypatch.setenv("PITWALL_TRACKS", str(tmp_path / "typo"))
    assert "PITWALL_TRACKS is not a readable folder" in reasons(make_run(STEPS))


def test_runs_with_next_to_no_steps(folder):
    assert make_run(STEPS[:0], world="bean").track is None
    assert make_run(STEPS[:2], world="bean").track is None
    assert make_run(STEPS[:0], track="bean").track.name == "bean"
    assert make_run(STEPS[:5], world="bean").track.name == "bean"


def test_a_known_track_needs_no_heavy_library(samples):
    code = (
        "import sys, analysis_helpers as ah; assert not ah.load_run(sys.argv[1]).track.rebuilt; "
        "assert not {'scipy', 'requests', 'shapely'} & set(sys.modules)"
    )
    source = samples / "deepracer" / "2022-drfc-obstacles-log"
    subprocess.run([sys.executable, "-c", code, source], check=True)


# From the world names in the logs or, where there is none, the only shape that has their waypoints.
REAL = {
    "2019-cloudwatch-export": {"London_Loop_Train"},
    "2019-evaluation-logs": {"rebuilt"},
    "2020-cloudwatch-insights": {"rebuilt"},
    "2020-console-loose-logs": {"rebuilt"},
    "2020-redis-failure": {"rebuilt"},
    "2020-workshop": {"reInvent2019_track", "Belille"},
    "2021-export-with-leaderboard": {"AmericasGeneratedInclStart"},
    "2022-console": {"reinvent_base"},
    "2022-console-obstacles": {"2022_reinvent_champ"},
    "2022-console-sac": {"2022_reinvent_champ", "2022_september_pro"},
    "2022-drfc-1-worker": {"reinvent_base"},
    "2022-drfc-3-workers": {"reinvent_base"},
    "2022-drfc-4-worker-logs": {"2022_reinvent_champ"},
    "2022-drfc-head-to-bot": {"2022_reinvent_champ"},
    "2022-drfc-obstacles-log": {"2022_june_pro"},
    "2023-drfc-6-workers-reversed": {"2022_september_pro"},
    "2026-on-aws-continuous.tar.gz": {"reInvent2019_wide_cw"},
    "2026-on-aws-evaluation-only.tar.gz": {"Spain_track"},
    "2026-on-aws-spain.tar.gz": {"Spain_track"},
}


@pytest.mark.parametrize("source", REAL)
def test_real_runs_with_and_without_their_world_name(samples, source):
    runs = [run for run in ah.load_runs(samples / "deepracer" / source) if len(run.steps)]
    for group in runs, [replace(run, settings=Settings()) for run in runs]:
        names = {"rebuilt" if run.track.rebuilt else run.track.name for run in group}
        assert names == REAL[source]
        for run in group:
            assert (run.placement.track_of == 0).all()
            assert run.track.is_reversed == ("reversed" in source)
