"""Write frames as a GIF or an MP4."""

import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, islice, product
from os import PathLike
from pathlib import Path

import numpy as np
from PIL import Image

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.writing import Output, local_path

MAX_GIF_FPS = 50  # Browsers slow down a GIF that is any faster.
# Half of a GIF's palette serves colours that its first frame lacks.
COLOUR_CUBE = list(product((0, 64, 128, 192, 255), repeat=3))


def write_video(frames: Iterable[np.ndarray], path: str | PathLike[str], fps: float) -> Path:
    """Write uint8 frames of one size (grey, RGB or RGBA) to a .gif or .mp4, whole or not at all.

    The file lasts frames / fps seconds. MP4 needs the `video` extra.
    """
    path = local_path(path)
    write = {".gif": _write_gif, ".mp4": _write_mp4}.get(path.suffix.lower())
    if write is None:
        raise PitwallError(f"Cannot write {path}: the name must end in .gif or .mp4.")
    if not 0 < fps < math.inf:
        raise PitwallError(f"Frames per second must be above 0, not {fps}.")
    checked = _as_rgb(frames)
    first = next(checked, None)
    if first is None:
        raise PitwallError(f"Cannot write {path}: there are no frames.")
    Output(path.parent, "video").write({path.name: partial(write, first, checked, fps=fps)})
    return path


def _as_rgb(frames: Iterable[np.ndarray]) -> Iterator[Image.Image]:
    shape = None
    for number, frame in enumerate(map(np.atleast_3d, frames)):
        shape = shape or frame.shape
        if frame.dtype != np.uint8 or frame.shape != shape or shape[2:] not in ((1,), (3,), (4,)):
            raise PitwallError(
                f"Frame {number} is {frame.dtype} with shape {frame.shape}. Frames must be uint8 "
                "and all of one size: height by width, or height by width by 3 or 4."
            )
        yield Image.fromarray(frame[..., 0] if shape[2] == 1 else frame).convert("RGB")


def _write_gif(first: Image.Image, rest: Iterator[Image.Image], path: Path, fps: float) -> None:
    """All frames share a palette, so a still background does not flicker."""
    background = first.quantize(256 - len(COLOUR_CUBE), Image.Quantize.MAXCOVERAGE)
    palette = Image.new("P", (1, 1))
    palette.putpalette([*(background.getpalette() or []), *chain(*COLOUR_CUBE)])
    every = math.ceil(fps / MAX_GIF_FPS)
    frames = [
        frame.quantize(palette=palette, dither=Image.Dither.NONE)
        for frame in islice(chain([first], rest), None, None, every)
    ]
    # GIF counts in hundredths of a second. Rounding the clock keeps errors from adding up.
    clock = np.round(np.arange(len(frames) + 1) * every / fps * 100)
    milliseconds = (np.diff(clock) * 10).tolist()
    frames[0].save(
        path, "GIF", save_all=True, append_images=frames[1:], duration=milliseconds, loop=0
    )


def _write_mp4(first: Image.Image, rest: Iterator[Image.Image], path: Path, fps: float) -> None:
    try:
        import imageio_ffmpeg
    except ImportError:
        raise PitwallError(
            "MP4 needs an encoder: run `pip install imageio-ffmpeg` (in a notebook, `%pip`). "
            "Or make a GIF."
        ) from None
    even = "pad=ceil(iw/2)*2:ceil(ih/2)*2:color=white"  # H.264 needs even sides.
    writer = imageio_ffmpeg.write_frames(
        str(path.absolute()), first.size, fps=fps, macro_block_size=1, quality=6,
        output_params=["-vf", even, "-preset", "veryfast"],
    )  # fmt: skip
    written = 0
    with closing(writer):
        writer.send(None)
        for frame in chain([first], rest):
            writer.send(frame.tobytes())
            written += 1
    # The library ignores the encoder's exit status, so a full disk would otherwise go unnoticed.
    try:
        whole = imageio_ffmpeg.count_frames_and_secs(str(path.absolute()))[0] == written
    except RuntimeError:
        whole = False
    if not whole:
        raise PitwallError(f"The encoder could not finish the MP4 in {path.parent}. Is it full?")
