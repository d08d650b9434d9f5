"""Cut a lap into corners and straights, or into the user's own sectors."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.track.geometry import Track

Sectors = Mapping[str, tuple[int, int]] | int

SPACING = 0.05  # Metres between samples of the centre line.
SMOOTHING = 0.25  # Metres. Blurs the kinks at waypoints, and keeps a chicane's two bends.
BEND = 1 / 5  # Curvature at which a straight ends, in 1/m.
MIN_ANGLE = 20  # Degrees. Anything less is a kink in a straight.
MIN_STRAIGHT = 0.5  # Metres. Corners closer than this meet halfway.
DIP = 0.4  # A bend is two corners if its curvature falls to this share of both peaks.


def find_sections(track: Track, sectors: Sectors | None = None) -> pd.DataFrame:
    """A row per corner (T1, T2, ...) and straight (S1, S2, ...), in driving order.

    `sectors` replaces them: a number of equal parts, or {name: (first waypoint, last waypoint)}.
    `start`, `end` and `apex` are metres along the lap; `end` is below `start` across the line.
    `angle` is the turn in degrees (left is positive), `radius` the tightest in metres, and
    `x`, `y` the centre line at the apex. The undriven part of a rebuilt track is in no row.
    """
    curvature = _curvature(track)
    step = track.length / len(curvature)
    if sectors is None:
        spans = [(name, kind, a * step, b * step) for name, kind, a, b in _cut(track, curvature)]
    else:
        spans = [(name, "sector", a, b) for name, a, b in _sectors(track, sectors)]
    rows = [_describe(track, curvature, *span) for span in spans]
    columns = "section kind direction start end length first_waypoint last_waypoint"
    return pd.DataFrame(rows, columns=[*columns.split(), "angle", "radius", "apex", "x", "y"])


def section_at(sections: pd.DataFrame, distance: np.ndarray) -> np.ndarray:
    """The row of `sections` that holds each distance along the lap, or -1."""
    order = np.argsort(sections["start"].to_numpy())
    if not len(order):
        return np.full(len(distance), -1, np.int16)
    start, end = sections["start"].to_numpy()[order], sections["end"].to_numpy()[order]
    # Before the first start, -1 picks the last section, which may reach across the line.
    slot = np.searchsorted(start, distance, side="right") - 1
    after, before = distance >= start[slot], distance <= end[slot] + 1e-4
    inside = np.where((end <= start)[slot], after | before, after & before)
    return np.where(inside, order.astype(np.int16)[slot], np.int16(-1))


def _curvature(track: Track) -> np.ndarray:
    """Smoothed, in 1/m with left positive, for each equal piece of the lap. NaN where unknown."""
    count = int(np.clip(track.length / SPACING, 4, 100_000))
    step = track.length / count
    ahead = np.diff(track.point_at(np.linspace(0, track.length, count + 1)), axis=0)
    heading = ahead[:, 0] + 1j * ahead[:, 1]
    turn = np.angle(heading * np.roll(heading, 1).conj())
    if not track.closed:
        turn[0] = 0
    turn = np.nan_to_num(turn)
    turn = (turn + np.roll(turn, -1)) / 2
    # Coarse waypoints need more blurring, or a steady bend falls apart into kinks.
    chords = np.diff(track.distances)
    blur = max(SMOOTHING, 0.7 * float(np.median(chords[chords > 0]).clip(max=1)))
    reach = min(round(3 * blur / step), count)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) * step / blur) ** 2)
    padded = np.pad(turn, reach, mode="wrap" if track.closed else "constant")
    smooth = np.convolve(padded, kernel / kernel.sum(), mode="valid") / step
    return np.where(np.isnan(heading), np.nan, smooth)


def _runs(values: np.ndarray) -> list[tuple[int, int]]:
    """Start and stop of each stretch of equal values."""
    return list(pairwise([0, *(np.flatnonzero(np.diff(values)) + 1), len(values)]))


def _split(bend: np.ndarray, start: int, stop: int, least: float) -> list[tuple[int, int]]:
    """Cut a bend where it nearly straightens, if each side is a corner in its own right."""
    part = np.abs(bend[start:stop])
    peaks = np.minimum(np.maximum.accumulate(part), np.maximum.accumulate(part[::-1])[::-1])
    turned = part.cumsum()
    depth = np.where((turned >= least) & (turned[-1] - turned >= least), part / peaks, 1)
    if depth.min() > DIP:
        return [(start, stop)]
    cut = start + int(depth.argmin())
    return _split(bend, start, cut, least) + _split(bend, cut, stop, least)


def _label(bend: np.ndarray, step: float, limit: float) -> np.ndarray:
    """For each piece of the lap: -1 if unknown, 0 on a straight, or a number for its corner."""
    label = np.where(np.isnan(bend), -1, 0)
    least = np.radians(MIN_ANGLE) / step
    # The second pass finds long, gentle bends in what the first has left as straights.
    for sharpness, angle in (limit, least), (limit / 3, 1.5 * least):
        side = np.where((label == 0) & (np.abs(bend) > sharpness), np.sign(bend), 0)
        for start, stop in _runs(side):
            if side[start] and abs(bend[start:stop].sum()) >= angle:
                for a, b in _split(bend, start, stop, 1.5 * least):
                    label[a:b] = a + 1
    return label


def _cut(track: Track, curvature: np.ndarray) -> list[tuple[str, str, int, int]]:
    """Name, kind, first piece and end of each section."""
    count = len(curvature)
    step = track.length / count
    limit = min(BEND, 5 / track.length)  # Long tracks have wider corners.

    # Begin at an edge of the sharpest bend, so that no corner is cut by the ends of the array.
    shift = 0
    if track.closed:
        known = np.nan_to_num(curvature)
        peak = int(np.abs(known).argmax())
        shift = peak + _runs(np.roll(np.sign(known) * (np.abs(known) > limit), -peak))[-1][0]
    label = _label(np.roll(curvature, -shift), step, limit)
    for start, stop in _runs(label):
        inside = track.closed or (start > 0 and stop < count)
        if label[start] == 0 and (stop - start) * step < MIN_STRAIGHT and inside:
            middle = (start + stop) // 2
            before, after = label[[start - 1, stop % count]]
            label[start:middle] = before if before > 0 else max(after, 0)
            label[middle:stop] = after if after > 0 else max(before, 0)
    if track.closed:
        again = _runs(label)[-1][0] if label[0] == label[-1] else 0
        label, shift = np.roll(label, -again), shift + again

    spans = [
        ((a + shift) % count, b - a, "corner" if label[a] else "straight")
        for a, b in _runs(label)
        if label[a] >= 0
    ]
    # A corner across the start line is first or last according to its middle, and the
    # straight across it is S1.
    spans.sort(key=lambda s: (s[0] + (s[1] // 2 if s[2] == "corner" else s[1] - 1)) % count)
    numbers = {"corner": 0, "straight": 0}
    named = []
    for start, size, kind in spans:
        numbers[kind] += 1
        name = f"{'T' if kind == 'corner' else 'S'}{numbers[kind]}"
        named.append((name, kind, start, (start + size - 1) % count + 1))
    return named


def _sectors(track: Track, sectors: Sectors) -> list[tuple[str, float, float]]:
    if isinstance(sectors, int | np.integer) and 1 <= sectors <= 1000:
        edges = np.linspace(0, track.length, int(sectors) + 1)
        return [(f"Sector {i + 1}", a, b) for i, (a, b) in enumerate(pairwise(edges))]
    if not isinstance(sectors, Mapping) or not sectors:
        raise PitwallError(
            "Give sectors as a number from 1 to 1000, or as waypoint ranges such as "
            f"{{'hairpin': (20, 35)}}, not {sectors!r}."
        )
    last = len(track.center) - 1
    # A waypoint's share of the lap reaches halfway to its neighbours.
    edges = np.r_[0, (track.distances[1:] + track.distances[:-1]) / 2, track.length]
    owner: dict[int, str] = {}
    spans = []
    for name, pair in sectors.items():
        ends = np.asarray(pair, dtype=object)
        if ends.shape != (2,) or not all(
            isinstance(w, int | np.integer) and 0 <= w <= last for w in ends
        ):
            raise PitwallError(
                f"Sector {name!r} needs a first and a last waypoint from 0 to {last}, not {pair!r}."
            )
        a, b = ends
        if a > b and not track.closed:
            raise PitwallError(f"Sector {name!r} runs backwards, and {track.name} is not a loop.")
        # Sectors may share an end, as in (0, 20) and (20, 40). The later one has that waypoint.
        shared = a != b and any(np.ravel(other)[:1].tolist() == [b] for other in sectors.values())
        stop = b if shared else b + 1
        for waypoint in range(a, stop) if a <= b else [*range(a, last + 1), *range(stop)]:
            if owner.setdefault(waypoint, name) != name:
                raise PitwallError(
                    f"Sectors {owner[waypoint]!r} and {name!r} overlap at waypoint {waypoint}."
                )
        spans.append((str(name), edges[a], edges[stop]))
    return sorted(spans, key=lambda span: span[1])


def _describe(
    track: Track, curvature: np.ndarray, name: str, kind: str, start: float, end: float
) -> tuple:
    step = track.length / len(curvature)
    length = end - start if end > start else end - start + track.length
    pieces = round(start / step) + np.arange(max(round(length / step), 1))
    bend = np.nan_to_num(curvature.take(pieces, mode="wrap"))
    angle, sharpest = np.degrees(bend.sum() * step), np.abs(bend).max()
    # The apex is the middle of the tightest part, which in an even arc is the arc's middle.
    tight = np.abs(bend) >= (0.8 * sharpest if kind == "corner" else 0)
    apex = (pieces[tight].mean() + 0.5) * step % track.length
    direction = "" if kind != "corner" else "left" if angle > 0 else "right"
    first = np.searchsorted(track.distances, start - 1e-9)
    last = (
        np.searchsorted(track.distances, end + (1e-9 if end > track.length - 1e-9 else -1e-9)) - 1
    )
    if end > start and last < first:  # It lies between two waypoints.
        first, last = last, first
    radius = 1 / sharpest if sharpest > 1e-3 else np.inf
    x, y = track.point_at(apex)
    return name, kind, direction, start, end, length, first, last, angle, radius, apex, x, y
