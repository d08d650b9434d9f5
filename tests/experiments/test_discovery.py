"""What lies around trials: copies of them, unrelated files, and the cache."""

import gzip
import shutil
from types import SimpleNamespace

import pytest

import analysis_helpers as ah
from analysis_helpers.common import spreadsheet
from analysis_helpers.experiments import discovery, signal_log
from analysis_helpers.experiments.formats import coach_screen, ray
from analysis_helpers.experiments.formats.format import Format, read_csv
from analysis_helpers.experiments.formats.headers import Layout
from analysis_helpers.experiments.loading import read_experiments
from analysis_helpers.experiments.trials import Trial, with_standard_columns
from analysis_helpers.sources.files import File, Listing
from tests.experiments.files import COACH_HEADER, COACH_ROWS, ray_trial, result, write


def sweep(folder, iterations=3):
    """Two seeds a side, which luck alone often separates."""
    for number in range(4):
        returns = [float(number + n) for n in range(iterations)]
        ray_trial(folder / f"t{number}", returns, lr=number // 2, seed=None)
    return folder


@pytest.mark.parametrize("packing", ["zip", "gztar", "folder"])
def test_a_sweep_beside_its_copy_counts_once(tmp_path, packing):
    folder = sweep(tmp_path / "sweep")
    if packing == "folder":
        shutil.copytree(folder, tmp_path / "yesterday")
    else:
        shutil.make_archive(folder, packing, tmp_path, "sweep")
    experiments = ah.load_experiments(tmp_path)
    assert experiments.trials["trial"].tolist() == [f"sweep/t{number}" for number in range(4)]
    assert experiments.problems["reason"].str.contains("a copy of sweep/t").sum() == 4
    row = ah.compare_groups(experiments).iloc[0]
    assert (row["runs"], row["other_runs"], row["verdict"]) == (2, 2, "too few repeats")


def test_of_two_copies_the_later_one_counts(tmp_path):
    shutil.make_archive(tmp_path / "sweep", "zip", sweep(tmp_path / "sweep", iterations=5))
    sweep(tmp_path / "sweep", iterations=2)
    assert ah.load_experiments(tmp_path).trials["rows"].tolist() == [5] * 4


def test_of_two_copies_of_one_length_the_one_with_more_columns_counts(tmp_path):
    ray_trial(tmp_path / "filtered", [result(1, 1.0, time_total_s=3.0)], seed=1)
    ray_trial(tmp_path / "whole", [result(1, 1.0, time_total_s=3.0, loss=0.5)], seed=1)
    assert ah.load_experiments(tmp_path).trials["trial"].tolist() == ["whole"]


def test_a_packed_copy_needs_no_settings_to_be_known(tmp_path):
    write(tmp_path / "run" / "trace.csv", COACH_HEADER + COACH_ROWS)
    shutil.make_archive(tmp_path / "run", "zip", tmp_path / "run")
    assert ah.load_experiments(tmp_path).trials["trial"].tolist() == ["run"]


def test_a_rerun_with_its_own_clock_is_no_copy(tmp_path):
    for name, seconds in (("a", 3.0), ("b", 3.1)):
        ray_trial(tmp_path / name, [result(1, 1.0), result(2, 2.0, time_total_s=seconds)], seed=1)
    assert len(ah.load_experiments(tmp_path).trials) == 2


def test_a_signal_log_is_told_from_its_rerun_by_when_it_began(tmp_path, monkeypatch):
    monkeypatch.setattr(signal_log, "time", SimpleNamespace(monotonic=lambda: 0.0))
    for _ in range(2):  # Too quick for the clock, so their rows are the same.
        with ah.SignalLogger("run", {"seed": 1}, root=tmp_path, screen=False) as log:
            log.episode(1.0, steps=1)
    shutil.copytree(log.folder, tmp_path / "spare")
    for _ in ("read", "cached"):
        experiments = ah.load_experiments(tmp_path)
        assert len(experiments.trials) == 2
        assert experiments.problems["file"].tolist() == ["spare"]


def in_memory(path, data):
    return File(path, len(data), "1", lambda: data)


def test_large_unrelated_files_are_judged_by_their_start():
    def huge(path, line):
        def never():
            raise AssertionError(f"{path} was read whole")

        return File(path, 2**31, "1", never, read_start=lambda size: line * (size // len(line)))

    files = [in_memory("run/trace.csv", (COACH_HEADER + COACH_ROWS).encode())]
    files += [huge("a/server.log", b"GET / 200 OK\n"), huge("b/data.csv", b"x,y,z\n")]
    files += [huge("c/result.json", b"[1, 2, 3]\n"), huge("d/disk.img", bytes(512))]
    files += [huge("e/progress.csv", b"x,y,z\n")]
    experiments = read_experiments(Listing("project", "project", files), cached=False)
    assert experiments.trials["trial"].tolist() == ["run"] and experiments.problems.empty


def test_large_results_are_still_read(tmp_path, monkeypatch):
    monkeypatch.setattr(coach_screen, "MAX_START_UP_BYTES", 100)
    monkeypatch.setattr(ray, "LARGE_FILE_BYTES", 100)
    ray_trial(tmp_path / "a", [1.0] * 9)
    lines = (f"Training> Name=a, Episode={n}, Total reward=2\n" for n in range(9))
    write(tmp_path / "b" / "job.out", "Starting\n" + "".join(lines))
    assert ah.load_experiments(tmp_path).trials["rows"].tolist() == [9, 9]


def test_the_cache_holds_one_entry_for_a_live_trial_and_none_for_notes(tmp_path, monkeypatch):
    monkeypatch.setenv("PITWALL_CACHE", str(tmp_path / "cache"))
    for number in range(5):
        write(tmp_path / "project" / f"other{number}" / "notes.txt", "hello")
    for rows in (1, 2, 3):
        ray_trial(tmp_path / "project" / "live", [1.0] * rows)
        assert len(ah.load_experiments(tmp_path / "project").curves) == rows
    assert len(list((tmp_path / "cache").rglob("*.pitwall"))) == 1


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("monitor.csv", "r,l,t\n", "1\n"),
        ("progress.csv", "training_iteration\n", "1\n"),
        ("result.json", "", "{}\n"),
        ("log.txt", "Training> Episode=1, Total reward=2\n", "1\n"),
    ],
)
def test_a_flood_of_tiny_rows_is_refused(tmp_path, monkeypatch, name, header, row):
    monkeypatch.setattr(spreadsheet, "MAX_LINES", 1000)
    write(tmp_path / f"{name}.gz", gzip.compress((header + row * 1001).encode()))
    with pytest.raises(ah.PitwallError, match="over 1,000 lines"):
        ah.load_experiments(tmp_path)


def test_a_new_trainer_needs_only_its_format(tmp_path, monkeypatch):
    layout = Layout("garage", [{"TotalEnvSteps"}], ["TotalEnvSteps", "AverageReturn"])

    def read(found, fetched):
        logged = read_csv(found.data[0], fetched, layout).logged
        standard = {"step": logged["TotalEnvSteps"], "episode_return": logged["AverageReturn"]}
        return [Trial(with_standard_columns(logged, **standard))]

    monkeypatch.setitem(discovery.FORMATS, "garage", Format("garage", "Garage", read, layout))
    monkeypatch.setattr(discovery, "LAYOUTS", [*discovery.LAYOUTS, layout])
    write(tmp_path / "progress.csv", "total env steps;AverageReturn\n100;2,5\n")
    trial = ah.load_experiments(tmp_path).trials.iloc[0]
    assert trial[["format", "steps", "best_return"]].tolist() == ["Garage", 100, 2.5]
