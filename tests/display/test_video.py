import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image, ImageSequence

import analysis_helpers as ah
from analysis_helpers.display.video import write_video
from analysis_helpers.topics.evaluation.plots.replay import FPS
from tests.steady import Drive, steady_run


def seconds(path):
    if path.suffix == ".mp4":
        frames = imageio_ffmpeg.read_frames(str(path))
        fps = next(frames)["fps"]
        return sum(1 for _ in frames) / fps
    with Image.open(path) as image:
        return sum(frame.info["duration"] for frame in ImageSequence.Iterator(image)) / 1000


@pytest.mark.parametrize("suffix", [".gif", ".mp4"])
def test_a_replay_lasts_as_long_as_its_slowest_lap(tmp_path, suffix):
    fast, slow = Drive(8.0), Drive(6.3)
    run = steady_run(tmp_path / "model", [fast, slow])
    path = ah.save_replay([run, (run, 1)], tmp_path / f"race{suffix}")
    assert seconds(path) == pytest.approx(slow.time, abs=1 / FPS)


def test_a_real_replay_lasts_the_official_time_with_its_penalty(samples, tmp_path):
    (run,) = ah.load_runs(samples / "deepracer/2026-on-aws-evaluation-only.tar.gz")
    path = ah.save_replay((run, 0), tmp_path / "lap.gif")
    assert seconds(path) == pytest.approx(run.metrics["time"][0], abs=1 / FPS)


@pytest.mark.parametrize("fps", [15, 30, 120])
def test_a_gif_keeps_time_and_content(tmp_path, fps):
    frames = np.zeros((fps, 9, 121), np.uint8)
    frames[np.arange(fps), 4, np.arange(fps)] = 255
    path = write_video(frames, tmp_path / "dot.gif", fps)
    assert seconds(path) == pytest.approx(1, abs=0.011)
    with Image.open(path) as image:
        for frame in ImageSequence.Iterator(image):
            assert (np.asarray(frame.convert("L")) > 128).sum() == 1


def test_a_gif_keeps_close_shades_apart(tmp_path):
    frames = np.tile(np.array([255, 240], np.uint8), (3, 8, 4))
    frames[1, 0, 0] = frames[1, 7, 7] = 0
    with Image.open(write_video(frames, tmp_path / "pale.gif", 10)) as image:
        read = [np.asarray(frame.convert("L")) for frame in ImageSequence.Iterator(image)]
    assert np.array_equal(read, frames)


@pytest.mark.parametrize("suffix", [".gif", ".mp4"])
def test_a_bad_frame_leaves_the_earlier_file(tmp_path, suffix):
    path = tmp_path / f"old{suffix}"
    earlier = write_video([np.zeros((4, 4), np.uint8)], path, 10).read_bytes()
    with pytest.raises(ah.PitwallError, match="Frame 1"):
        write_video([np.zeros((4, 4), np.uint8), np.zeros((5, 4), np.uint8)], path, 10)
    assert [file.read_bytes() for file in tmp_path.glob(f"*{suffix}")] == [earlier]


def test_only_its_own_video_is_replaced(tmp_path):
    path, frames = tmp_path / "lap.gif", np.zeros((2, 4, 4), np.uint8)
    write_video(frames, path, 10)
    assert seconds(write_video(frames, path, 1)) == 2
    path.write_bytes(b"mine")
    with pytest.raises(ah.PitwallError, match=r"lap\.gif"):
        write_video(frames, path, 10)
    assert path.read_bytes() == b"mine"
