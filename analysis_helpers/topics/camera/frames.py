"""Pictures and videos, turned into what the simulator gives a model: 160 by 120, in grey."""

import io
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from analysis_helpers.common.errors import PitwallError, UnreadableError
from analysis_helpers.common.wording import natural_order
from analysis_helpers.demo.camera import frames_folder
from analysis_helpers.sources.files import File, Source
from analysis_helpers.sources.listing import list_files, open_archives, read_all

WIDTH, HEIGHT = 160, 120
GREY = np.array([0.2989, 0.587, 0.114])  # The simulator's weights for red, green and blue.
MAX_FRAMES = 10_000  # Eleven minutes at the car's 15 a second, and 770 MB.
PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".tif", ".tiff")
VIDEOS = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm")
# Files are told by their content, and some formats would run a program or fetch an address.
_PICTURE_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "TIFF")
_VIDEO_FORMATS = ["-format_whitelist", "mov,avi,matroska", "-protocol_whitelist", "file"]

NamedPixels = Iterator[tuple[str | None, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Frames:
    """Named frames. Each is HEIGHT by WIDTH by 1, or by 2 for a stereo pair, from 0 to 255."""

    names: list[str | int]
    pixels: list[np.ndarray]

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, at: int | slice) -> "Frames":
        places = np.atleast_1d(np.arange(len(self))[at])
        return Frames([self.names[i] for i in places], [self.pixels[i] for i in places])

    def __repr__(self) -> str:
        """What charts and tables call them."""
        first = f"frame {self.names[0]}" if self.names else "no frames"
        return f"{len(self):,} frames, from {self.names[0]}" if len(self) > 1 else first


def load_frames(
    source: Any, *, profile: str | None = None, endpoint_url: str | None = None
) -> Frames:
    """Read a picture, a video, a folder, archive or S3 prefix of them, an array, or a list of any.

    An array is height by width, grey or with 3 or 4 colours, or 2 for a stereo pair; or it is a
    stack of these. Its values run from 0 to 255, or from 0 to 1 if they are floats.
    """
    if isinstance(source, Frames):
        return source
    access = {"profile": profile, "endpoint_url": endpoint_url}
    found = list(islice(_read(source, access), MAX_FRAMES + 1))
    if not found:
        raise PitwallError("There are no frames. Give pictures, a video or arrays.")
    if len(found) > MAX_FRAMES:
        raise PitwallError(f"There are over {MAX_FRAMES:,} frames. Give a lap or two of them.")
    names = [name or number for number, (name, _) in enumerate(found)]
    return Frames(names, [pixels for _, pixels in found])


def _read(source: Any, access: dict[str, Any]) -> NamedPixels:
    if isinstance(source, str | PathLike):
        yield from _read_files(frames_folder() if source == "demo" else source, access)
    elif isinstance(source, Image.Image):
        yield None, _from_image(source)
    elif isinstance(source, np.ndarray) and _is_one_frame(source):
        yield None, _from_array(source)
    elif isinstance(source, Iterable) and getattr(source, "ndim", 3) >= 3:
        for item in source:
            yield from _read(item, access)
    else:
        raise PitwallError(f"A frame must be a path, a picture or an array, not {source!r:.60}.")


def _read_files(source: Source, access: dict[str, Any]) -> NamedPixels:
    listing = list_files(source, **access)
    open_archives(listing, is_related=lambda path, _: _is_shown(path))
    files = [file for file in listing.files if _is_shown(file.path)]
    if not files:
        raise PitwallError(
            f"{listing.name} holds no picture or video ({', '.join(PICTURES + VIDEOS)})."
        )
    if len(files) > MAX_FRAMES:
        raise PitwallError(f"{listing.name} holds over {MAX_FRAMES:,} pictures. Name a part of it.")
    files.sort(key=lambda file: natural_order(file.path))
    contents = read_all([file for file in files if not _is_video(file)])
    for file in files:
        try:
            yield from _read_video(file) if _is_video(file) else _read_picture(*next(contents))
        except UnreadableError as error:
            raise PitwallError(f"{file.path}: {error}") from None


def _is_video(file: File) -> bool:
    return file.name.lower().endswith(VIDEOS)


def _is_shown(path: str) -> bool:
    return path.lower().endswith(PICTURES + VIDEOS)


def _read_picture(file: File, data: bytes | PitwallError) -> NamedPixels:
    if isinstance(data, PitwallError):
        raise data
    try:
        with Image.open(io.BytesIO(data), formats=_PICTURE_FORMATS) as image:
            # A phone's JPEG may hold a second picture, such as a depth map, which is no frame.
            if image.format == "GIF" and getattr(image, "is_animated", False):
                for number, each in enumerate(ImageSequence.Iterator(image)):
                    yield f"{file.path} #{number}", _from_image(each)
            else:
                yield file.path, _from_image(image)
    except Image.DecompressionBombError:
        raise UnreadableError("Refused: it has far more pixels than any camera.") from None
    except (OSError, SyntaxError, ValueError):  # All of them are Pillow's words for damage.
        raise UnreadableError("It is cut, or is not a picture.") from None


def _read_video(file: File) -> NamedPixels:
    try:
        import imageio_ffmpeg
    except ImportError:
        raise UnreadableError(
            "A video needs a decoder: run `pip install imageio-ffmpeg`."
        ) from None
    with tempfile.TemporaryDirectory(prefix="pitwall-") as folder:
        path = Path(file.on_disk or Path(folder, "video"))
        if not file.on_disk:  # The decoder must be able to seek.
            path.write_bytes(file.read())
        try:
            with closing(imageio_ffmpeg.read_frames(path, input_params=_VIDEO_FORMATS)) as reader:
                size = next(reader)["size"]
                for number, frame in enumerate(reader):
                    yield f"{file.path} #{number}", _from_image(Image.frombytes("RGB", size, frame))
        except (OSError, RuntimeError):
            raise UnreadableError("It is cut, or is not a video.") from None


def _from_image(image: Image.Image) -> np.ndarray:
    """Shrink and then turn grey, in the simulator's order and with its filter."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):
        return _from_array(np.asarray(image) / np.iinfo(np.uint16).max)
    image = image if image.mode in ("L", "F") else image.convert("RGB")
    pixels = np.asarray(image.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR))
    return _grey(np.atleast_3d(pixels))


def _is_one_frame(array: np.ndarray) -> bool:
    return array.ndim == 2 or (array.ndim == 3 and array.shape[-1] <= 4)


def _from_array(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind not in "uif" or not array.size or not 0 <= array.min() <= array.max() < 256:
        raise PitwallError("A frame's array must hold numbers from 0 to 255, or from 0 to 1.")
    pixels = np.atleast_3d(array)[..., :3]
    if pixels.dtype == np.uint8 and pixels.shape[-1] == 3:
        return _from_image(Image.fromarray(pixels))
    if pixels.dtype.kind == "f" and pixels.max() <= 1:  # As matplotlib reads a PNG.
        pixels = pixels * 255
    channels = np.moveaxis(_grey(pixels), -1, 0)
    return np.dstack([_from_image(Image.fromarray(channel)) for channel in channels])


def _grey(pixels: np.ndarray) -> np.ndarray:
    return (pixels @ GREY[:, None] if pixels.shape[-1] == 3 else pixels).astype(np.float32)
