"""Frames need no TensorFlow."""

import shutil

import numpy as np
import pytest
from PIL import Image

import analysis_helpers as ah
from analysis_helpers.display.video import write_video
from analysis_helpers.topics.camera import frames

COLOUR, GREY = (200, 100, 50), 0.2989 * 200 + 0.587 * 100 + 0.114 * 50


def picture(size=(640, 480)):
    """Coloured on the left, and black on the right."""
    image = Image.new("RGB", size)
    image.paste(COLOUR, (0, 0, size[0] // 2, size[1]))
    return image


def assert_is_picture(pixels, within=0.01):
    assert pixels.shape == (120, 160, 1)
    assert pixels[:, :70] == pytest.approx(GREY, abs=within)
    assert pixels[:, 90:] == pytest.approx(0, abs=within)


@pytest.mark.parametrize(
    "form",
    [
        lambda image: image,
        lambda image: image.convert("RGBA"),
        lambda image: image.quantize(),
        np.asarray,
        lambda image: np.asarray(image.convert("RGBA")) / 255,
        lambda image: np.asarray(image).astype(int),
        lambda image: np.asarray(image) @ [0.2989, 0.587, 0.114],
        lambda image: np.asarray(image)[None],
    ],
)
def test_any_form_of_a_picture_gives_the_simulators_grey(form):
    (pixels,) = ah.load_frames(form(picture((320, 240)))).pixels
    assert_is_picture(pixels)


def test_grey_frames_of_the_right_size_are_untouched():
    stack = np.random.default_rng(0).uniform(0, 255, (3, 120, 160, 1)).astype("f")
    for given in stack, stack[..., 0], list(stack):
        loaded = ah.load_frames(given)
        assert loaded.names == [0, 1, 2]
        np.testing.assert_array_equal(loaded.pixels, stack)


def test_a_folder_or_its_archive_is_read_in_natural_order(tmp_path):
    (tmp_path / "lap").mkdir()
    turned = Image.Exif()
    turned[0x0112] = 3  # A phone held upside down.
    picture().save(tmp_path / "lap" / "f10.PNG")
    picture().rotate(180).save(tmp_path / "lap" / "f2.jpg", exif=turned)
    deep = np.asarray(picture()) @ [0.2989, 0.587, 0.114] * 257
    Image.fromarray(deep.astype(np.uint16)).save(tmp_path / "lap" / "f3.png")
    (tmp_path / "lap" / "notes.txt").write_text("lap one")
    for source in tmp_path / "lap", shutil.make_archive(tmp_path / "z", "zip", tmp_path / "lap"):
        loaded = ah.load_frames(source)
        assert [name.split("/")[-1] for name in loaded.names] == ["f2.jpg", "f3.png", "f10.PNG"]
        for pixels in loaded.pixels:
            assert_is_picture(pixels, within=2)


@pytest.mark.parametrize("name", ["lap.mp4", "lap.gif"])
def test_a_video_gives_each_frame(tmp_path, name):
    pytest.importorskip("imageio_ffmpeg")
    write_video([np.full((48, 64), 64 * n, np.uint8) for n in range(4)], tmp_path / name, 15)
    loaded = ah.load_frames(tmp_path / name)
    assert loaded.names == [f"{name} #{n}" for n in range(4)]
    assert np.mean(loaded.pixels, axis=(1, 2, 3)) == pytest.approx([0, 64, 128, 192], abs=3)
    assert loaded[1:3].names == loaded.names[1:3] and loaded[-1].names == loaded.names[3:]
    packed = shutil.make_archive(tmp_path / "packed", "zip", tmp_path, name)
    np.testing.assert_array_equal(ah.load_frames(packed).pixels, loaded.pixels)


@pytest.mark.parametrize("name", ["cut.png", "cut.mp4"])
def test_a_damaged_file_is_named(tmp_path, name):
    picture().save(tmp_path / "whole.png")
    (tmp_path / name).write_bytes((tmp_path / "whole.png").read_bytes()[:300])
    with pytest.raises(ah.PitwallError, match=f"^{name}: "):
        ah.load_frames(tmp_path)


@pytest.mark.parametrize(
    "given", [[], None, 3, b"ab", np.zeros(5), np.full((4, 4), np.nan), np.full((4, 4), 999)]
)
def test_what_is_no_frame_is_refused(given):
    with pytest.raises(ah.PitwallError, match="frame"):
        ah.load_frames(given)


def test_endless_frames_and_an_empty_folder_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "MAX_FRAMES", 3)
    with pytest.raises(ah.PitwallError, match="over 3 frames"):
        ah.load_frames(iter(picture, None))
    with pytest.raises(ah.PitwallError, match="no picture or video"):
        ah.load_frames(tmp_path)
