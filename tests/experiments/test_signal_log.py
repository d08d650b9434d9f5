import errno
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_array_equal
from PIL import Image

import analysis_helpers as ah
from tests.experiments.files import pitwall, rows_of, write


def test_signals_per_step_and_per_episode(tmp_path):
    with ah.SignalLogger("run", {"lr": np.float64(0.1)}, root=tmp_path, keep_steps=True) as log:
        log.episode(3, steps=5, heatup=True)
        for loss in (1, 2, 6):
            log.step(np.float32(0.5), Loss=np.array([loss]))
        log.episode(evaluation=9, Epsilon=0.1)
        log.episode(-2, {"Grads (a, b)": 4}, steps=2)
    experiments = ah.load_experiments(tmp_path)
    curves = experiments.curves
    assert_array_equal(curves["step"], [5, 8, 10])
    assert_array_equal(curves["episode_return"], [nan, 1.5, -2])
    assert_array_equal(curves["Grads (a, b)"], [nan, nan, 4])
    assert curves.filter(like="Loss/").iloc[1].tolist() == pytest.approx([3, (14 / 3) ** 0.5, 6, 1])
    ((trial, settings),) = experiments.settings.items()
    assert settings == {"experiment": "run", "lr": 0.1}
    assert experiments.episode_steps(trial, 2)["Loss"].tolist() == [1, 2, 6]
    assert experiments.problems.empty
    summary = log.close()
    assert (summary["best_return"], summary["best_evaluation"], summary["steps"]) == (1.5, 9, 10)
    assert json.loads((log.folder / "signal_log.json").read_text())["summary"] == summary


def test_the_screen_lines_load_too(tmp_path, capsys):
    with ah.SignalLogger("run", root=tmp_path / "logs") as log:
        log.episode(1.234, steps=7, evaluation=5, Epsilon=0.5)
    text = capsys.readouterr().out
    assert (
        "Training> Name=run, Worker=0, Episode=1, Total reward=1.23, Steps=7, Epsilon=0.5" in text
    )
    assert "best training return 1.234, best evaluation return 5" in text
    trial = ah.load_experiments(write(tmp_path / "log.txt", text)).trials.iloc[0]
    assert (trial["best_return"], trial["best_evaluation"]) == (1.23, 5)


def test_folders_never_collide_or_escape(tmp_path):
    logs = [ah.SignalLogger("../../$x <b>", root=tmp_path, screen=False) for _ in range(20)]
    assert len({log.folder for log in logs}) == 20
    for log in logs:
        assert log.folder.parent == tmp_path.resolve() / "x_b"
        log.close()


@pytest.mark.parametrize(
    "signals", [{"a": "high"}, {"a": np.ones(2)}, {"a\nb": 1}, {"Episode #": 1}]
)
def test_a_bad_signal_changes_nothing(tmp_path, signals):
    with ah.SignalLogger("run", root=tmp_path, screen=False) as log:
        with pytest.raises(ah.PitwallError):
            log.episode(1, signals)
        log.episode(2)
    assert [row["Episode #"] for row in rows_of(log.folder / "worker_0.signal_log_0.csv")] == ["1"]
    with pytest.raises(ah.PitwallError, match="closed"):
        log.episode(3)


def test_a_full_disk_while_widening_loses_no_row(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with ah.SignalLogger("run", root=tmp_path, screen=False) as log:
        log.episode(1)
        with monkeypatch.context() as patch, pytest.raises(OSError):
            patch.setattr(Path, "replace", full)
            log.episode(2, late=1)
        log.episode(3, late=1)
    assert ah.load_experiments(tmp_path).curves["episode_return"].tolist() == [1, 3]


@pytest.mark.parametrize("room", [0, 5])
def test_a_full_disk_costs_its_rows_and_nothing_else(tmp_path, room):
    resource = pytest.importorskip("resource")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    with ah.SignalLogger("run", root=tmp_path, screen=False) as log:
        log.episode(1, steps=1)
        size = (log.folder / "worker_0.signal_log_0.csv").stat().st_size
        log.step(2)
        with pytest.raises(OSError):
            resource.setrlimit(resource.RLIMIT_FSIZE, (size + room, usual[1]))
            try:
                log.episode()
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        log.step(3)
        log.episode()
    experiments = ah.load_experiments(tmp_path)
    rows = experiments.curves[["episode", "step", "episode_return"]].to_numpy().tolist()
    assert rows == [[1, 1, 1], [3, 3, 3]] and experiments.problems.empty


def test_a_killed_process_keeps_its_rows(tmp_path):
    code = """
import itertools, sys, analysis_helpers as ah
log = ah.SignalLogger("run", root=sys.argv[1])
for number in itertools.count(1):
    log.episode(number, {f"late {number // 20}": 1})
"""
    command = [sys.executable, "-u", "-c", code, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        lines = [process.stdout.readline() for _ in range(200)]
        process.kill()
        lines += process.stdout.readlines()
    returns = ah.load_experiments(tmp_path).curves["episode_return"].tolist()
    assert len(returns) >= len(lines) and returns == list(range(1, len(returns) + 1))


def test_videos_do_not_replace_one_another(tmp_path):
    frames = [np.full((8, 8, 3), shade, np.uint8) for shade in (0, 100, 200)]
    with ah.SignalLogger("run", root=tmp_path, screen=False) as log:
        paths = log.video(frames, fps=10), log.video(frames[:2], fps=10)
    for path, count in zip(paths, (3, 2), strict=True):
        with Image.open(path) as image:
            assert image.n_frames == count


def test_version_1_still_opens_and_a_later_one_is_refused(tmp_path):
    write(tmp_path / "worker_0.signal_log_0.csv", "Episode #,Training Reward\n1,2.0\n")
    manifest = {"format": "pitwall-signal-log", "version": 1, "name": "a", "parameters": {"lr": 1}}
    write(tmp_path / "signal_log.json", json.dumps(manifest))
    assert ah.load_experiments(tmp_path).settings[tmp_path.name] == {"experiment": "a", "lr": 1}
    write(tmp_path / "signal_log.json", json.dumps(manifest | {"version": 22}))
    with pytest.raises(ah.PitwallError, match="Upgrade Pitwall"):
        ah.load_experiments(tmp_path)


def train_cartpole(root, rate):
    """REINFORCE with a logistic policy of four weights."""
    env = pytest.importorskip("gymnasium").make("CartPole-v1")
    random, weights = np.random.default_rng(0), np.zeros(4)
    with ah.SignalLogger("cartpole", {"lr": rate}, root=root, screen=False) as log:
        for episode in range(100):
            state, _ = env.reset(seed=episode)
            gradients, over = [], False
            while not over:
                right = 1 / (1 + np.exp(-weights @ state))
                action = int(random.random() < right)
                gradients.append((action - right) * state)
                state, reward, *ended, _ = env.step(action)
                log.step(reward, Right=right)
                over = any(ended)
            to_go = np.cumsum(0.99 ** np.arange(len(gradients)))[::-1]
            weights += rate * (to_go - to_go.mean()) / to_go.std() @ np.array(gradients)
            log.episode(Weights=np.linalg.norm(weights))
    return root


def test_cartpole_passes_against_itself_and_fails_with_another_rate(tmp_path):
    golden, first = tmp_path / "golden", train_cartpole(tmp_path / "first", 0.05)
    returns = ah.load_experiments(first).curves["episode_return"]
    assert returns.tail(20).mean() > 2 * returns.head(20).mean()
    assert pitwall("check", golden, first, "--update").exit_code == 0
    assert pitwall("check", golden, train_cartpole(tmp_path / "again", 0.05)).exit_code == 0
    run = pitwall("check", golden, train_cartpole(tmp_path / "changed", 0.04))
    assert run.exit_code == 1 and "first at episode 1, in Weights" in run.output


@pytest.mark.parametrize("address", ["s3://bucket/x", "gs://bucket/x"])
def test_an_address_makes_no_local_folder(tmp_path, monkeypatch, address):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ah.PitwallError, match="local path"):
        ah.SignalLogger("run", root=address)
    archived = pitwall("archive", "--experiment-dir", "demo", "--output-dir", address)
    assert archived.exit_code == 2
    assert "local path" in archived.output
    assert not list(tmp_path.iterdir())
