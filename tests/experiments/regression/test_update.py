"""`check --update` replaces a baseline, and nothing else, with a whole run's trace."""

import errno
import shutil
from pathlib import Path

import pytest

from tests.experiments.files import (
    COACH,
    COACH_HEADER,
    COACH_ROWS,
    pitwall,
    progress_csv,
    result,
    rows_of,
    snapshot,
    write,
)

LOGS = {
    "0.monitor.csv": '#{"t_start": 1.5, "env_id": "a"}\nr,l,t\r\n1,2,3\r\n4,5,6\r\n',
    COACH.format(0): COACH_HEADER + COACH_ROWS,
    "trace.csv": COACH_HEADER + COACH_ROWS,
    "ray/progress.csv": progress_csv([result(1, 1.0)]),
    "sb3/progress.csv": "time/total_timesteps,time/fps,train/loss\n64,900,0.5\n",
}


def episodes(*lengths, reward=1):
    rows = [f"{n},{sum(lengths[:n])},{reward}\n" for n in range(1, len(lengths) + 1)]
    return "Episode #,Total steps,Training Reward\n" + "".join(rows)


@pytest.fixture
def update(tmp_path):
    """Returns the command's result, and whether the old file is as it was."""

    def run(old, new):
        golden = write(tmp_path / "golden.csv", old)
        outcome = pitwall("check", golden, write(tmp_path / "new.csv", new), "--update")
        return outcome, golden.read_bytes() == old.encode()

    return run


@pytest.mark.parametrize("name", LOGS)
def test_raw_logs_are_never_rewritten(tmp_path, name):
    for folder in "ab":
        write(tmp_path / folder / name, LOGS[name])
    before = snapshot(tmp_path)
    run = pitwall("check", tmp_path / "a", tmp_path / "b", "--update")
    assert run.exit_code == 2 and f"{name} was not replaced" in run.output
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("name", LOGS)
def test_a_baseline_of_each_trainer_is_updated(tmp_path, name):
    words = "check", tmp_path / "golden", tmp_path / "new"
    for text in (LOGS[name], LOGS[name].replace("4", "8").replace("1.0", "2.0")):
        write(tmp_path / "new" / name, text)
        assert pitwall(*words, "--update").exit_code == 0
        assert len(snapshot(tmp_path / "golden")) == 1


def test_real_monitor_files_are_never_rewritten(samples, tmp_path):
    source = samples / "experiments" / "sb3-monitor"
    before = snapshot(shutil.copytree(source, tmp_path / "a", copy_function=shutil.copyfile))
    assert pitwall("check", tmp_path / "a", source, "--update").exit_code == 2
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    "old", ["item,price\ntea,3\n", "# pitwall-baseline 2\n" + episodes(5), "My notes\n"]
)
def test_other_files_are_not_replaced(update, old):
    run, kept = update(old, episodes(5, 5))
    assert run.exit_code == 2 and "golden.csv was not replaced" in run.output and kept


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        (episodes(10, 10, 10), "It has 4 rows and the new trace only 3"),
        (episodes(10, 10, 10, reward=7), "It has 4 rows and the new trace only 3"),
        (episodes(12, 9), "It has 4 rows and the new trace only 2"),
        (episodes(10, 10, 10, 10, 10) + "6,", "mid-row"),
        (episodes(), "no rows"),
    ],
)
def test_a_killed_run_does_not_replace_a_baseline(update, new, reason):
    run, kept = update(episodes(10, 10, 10, 10), new)
    assert run.exit_code == 2 and reason in run.output and kept


@pytest.mark.parametrize(
    "lengths",
    [(10, 10, 10, 10), (5, 5, 5, 5), (10, 10, 10, 10, 10), (18, 19)],
    ids=["other rewards", "shorter episodes", "a longer run", "longer episodes in the same steps"],
)
def test_a_whole_run_does(update, tmp_path, lengths):
    run, _ = update(episodes(10, 10, 10, 10), episodes(*lengths, reward=7))
    assert run.exit_code == 0
    assert [row["Training Reward"] for row in rows_of(tmp_path / "golden.csv")] == ["7"] * len(
        lengths
    )


def test_a_full_disk_keeps_the_baseline(tmp_path, monkeypatch):
    old, new = write(tmp_path / "old.csv", episodes(1)), write(tmp_path / "new.csv", episodes(2))
    before = snapshot(tmp_path)

    def full(path, data):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    run = pitwall("check", old, new, "--update")
    assert run.exit_code == 2 and "No space left" in run.output
    assert snapshot(tmp_path) == before
