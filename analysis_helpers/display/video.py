"""Write frames as a GIF or an MP4, one at a time, so that length costs no memory."""

import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from os import PathLike
from pathlib import Path

import numpy as np
from PIL import GifImagePlugin, Image

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.writing import replacing

CLEAR = 255  # The palette index of a GIF's transparent pixels.


def write_video(frames: Iterable[np.ndarray], path: str | PathLike[str], fps: float) -> Path:
    """Write uint8 frames of one size (grey, RGB or RGBA) to a .gif or .mp4, whole or not at all.

    The file lasts frames / fps seconds. MP4 needs the `video` extra.
    """
    path = Path(path).expanduser()
    write = {".gif": _write_gif, ".mp4": _write_mp4}.get(path.suffix.lower())
    if write is None:
        raise PitwallError(f"Cannot write {path}: the name must end in .gif or .mp4.")
    if not 0 < fps < math.inf:
        raise PitwallError(f"Frames per second must be above 0, not {fps}.")
    checked = _as_rgba(frames)
    first = next(checked, None)
    if first is None:
        raise PitwallError(f"Cannot write {path}: there are no frames.")
    with replacing(path) as scratch:
        write(chain([first], checked), first.shape[1::-1], scratch, fps)
    return path


def _as_rgba(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    shape = None
    for number, frame in enumerate(map(np.atleast_3d, frames)):
        shape = shape or frame.shape
        if frame.dtype != np.uint8 or frame.shape != shape or shape[2:] not in ((1,), (3,), (4,)):
            raise PitwallError(
                f"Frame {number} is {frame.dtype} with shape {frame.shape}. Frames must be uint8 "
                "and all of one size: height by width, or height by width by 3 or 4."
            )
        # Four bytes a pixel compare as one number. A copy, since renderers reuse their buffer.
        rgba = np.empty((*shape[:2], 4), np.uint8)
        rgba[..., : max(shape[2], 3)] = frame
        rgba[..., 3] = 255
        yield rgba


def _write_gif(frames: Iterator[np.ndarray], size: tuple[int, ...], path: Path, fps: float) -> None:
    with path.open("wb") as stream:
        stream.writelines(GifImagePlugin.getheader(Image.new("P", size), info={"loop": 0})[0])  # type: ignore[arg-type]
        shown, clock = None, 0
        for count, frame in enumerate(frames, 1):
            # GIF counts in hundredths of a second, and browsers slow down frames of fewer than 2.
            ticks = round(count * 100 / fps) - clock
            if ticks < 2 and shown is not None:
                continue
            patch, corner = _changes(frame, shown)
            options = {"include_color_table": True, "disposal": 1, "transparency": CLEAR}
            stream.writelines(
                GifImagePlugin.getdata(patch, corner, duration=10 * max(ticks, 2), **options)
            )
            shown, clock = frame, clock + max(ticks, 2)
        stream.write(b";")


def _changes(frame: np.ndarray, shown: np.ndarray | None) -> tuple[Image.Image, tuple[int, int]]:
    """The pixels that differ from the frame on show, with the rest clear, and their top left."""
    changed = np.ones(frame.shape[:2], bool)
    if shown is not None:
        changed = (frame.view(np.uint32) != shown.view(np.uint32))[..., 0]
        changed[0, 0] |= not changed.any()
    rows, columns = np.flatnonzero(changed.any(axis=1)), np.flatnonzero(changed.any(axis=0))
    box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    pixels = frame.view(np.uint32)[box][changed[box]].view(np.uint8)[:, :3]
    # The quick method merges close shades, which would show as patches on a still background.
    exact = shown is None or len(pixels) < 20_000
    method = Image.Quantize.MEDIANCUT if exact else Image.Quantize.FASTOCTREE
    reduced = Image.fromarray(pixels[None]).quantize(CLEAR, method)
    indices = np.full(changed[box].shape, CLEAR, np.uint8)
    indices[changed[box]] = np.asarray(reduced)[0]
    patch = Image.fromarray(indices)
    patch.putpalette(bytes(reduced.getpalette() or []).ljust(768, b"\0"))
    return patch, (int(columns[0]), int(rows[0]))


def _write_mp4(frames: Iterator[np.ndarray], size: tuple[int, ...], path: Path, fps: float) -> None:
    try:
        import imageio_ffmpeg
    except ImportError:
        raise PitwallError(
            "MP4 needs an encoder: run `pip install imageio-ffmpeg` (in a notebook, `%pip`). "
            "Or make a GIF."
        ) from None
    even = "pad=ceil(iw/2)*2:ceil(ih/2)*2:color=white"  # H.264 needs even sides.
    writer = imageio_ffmpeg.write_frames(
        str(path.absolute()), size, pix_fmt_in="rgba", fps=fps, macro_block_size=1, quality=6,
        output_params=["-vf", even, "-preset", "veryfast"],
    )  # fmt: skip
    written = 0
    with closing(writer):
        writer.send(None)
        for frame in frames:
            writer.send(frame)
            written += 1
    # The library ignores the encoder's exit status, so a full disk would otherwise go unnoticed.
    try:
        whole = imageio_ffmpeg.count_frames_and_secs(str(path.absolute()))[0] == written
    except RuntimeError:
        whole = False
    if not whole:
        raise PitwallError(f"The encoder could not finish the MP4 in {path.parent}. Is it full?")
