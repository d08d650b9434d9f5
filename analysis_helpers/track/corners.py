"""Cut a lap into corners and straights, or into the user's own sectors.

Corners are found by curvature segmentation: smooth the centre line's curvature with a Gaussian
kernel, threshold it, and split a bend at a deep minimum between two peaks. It assumes that
waypoints are much closer together than a corner is long.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.track.geometry import Track

Sectors = Mapping[str, tuple[int, int]] | int

SPACING = 0.05  # Metres between samples of the centre line.
SMOOTHING = 0.25  # Metres. Blurs the kinks at waypoints, and keeps a chicane's two bends.
BLUR_PER_SEGMENT = 0.7  # Coarse waypoints need more, or a steady bend falls apart into kinks.
COARSEST = 1  # Metres. A longer segment is a straight, not a coarse bend.
MAX_SAMPLES = 100_000  # Bounds the time on a huge track.
WIDEST_RADIUS = 5  # Metres. Anything wider is driven flat out, as a straight...
WIDEST_SHARE = 1 / 5  # ...unless it is under this share of the lap: long tracks have wider corners.
GENTLE = 3  # A bend this many times as wide is still a corner, if it turns by CLEAR_ANGLE.
MIN_ANGLE = 20  # Degrees. Anything less is a kink in a straight.
CLEAR_ANGLE = 30  # Degrees. A gentle bend needs this, and so does each half of a split one.
MIN_STRAIGHT = 0.5  # Metres. Corners closer than this meet halfway.
DIP = 0.4  # A bend is two corners if its curvature falls to this share of both peaks.
APEX = 0.8  # The tightest part of a corner has this share of its peak curvature, or more.
FLAT = 1e-3  # Curvature, in 1/m, under which the radius is given as infinite.
MAX_SECTORS = 1000  # Each is then centimetres long: shorter than a step.
ROUNDING = 1e-4  # Metres by which a float32 distance may overshoot a section's end.
TINY = 1e-9  # Metres. It decides which section has a waypoint that lies right on their border.
UNKNOWN, STRAIGHT = -1, 0  # Labels of samples. Each corner has its own number above these.


class _Span(NamedTuple):
    """Samples of the lap. They may run on across the start line."""

    start: int
    size: int
    kind: str


def find_sections(track: Track, sectors: Sectors | None = None) -> pd.DataFrame:
    """A row per corner (T1, T2, ...) and straight (S1, S2, ...), in driving order.

    `sectors` replaces them: a number of equal parts, or {name: (first waypoint, last waypoint)}.
    `start`, `end` and `apex` are metres along the lap; `end` is below `start` across the line.
    `angle` is the turn in degrees (left is positive), `radius` the tightest in metres, and
    `x`, `y` the centre line at the apex. The undriven part of a rebuilt track is in no row.
    """
    curvature = _curvature(track)
    if sectors is None:
        spans = _corners_and_straights(track, curvature)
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
    after, before = distance >= start[slot], distance <= end[slot] + ROUNDING
    inside = np.where((end <= start)[slot], after | before, after & before)
    return np.where(inside, order.astype(np.int16)[slot], np.int16(-1))


def _curvature(track: Track) -> np.ndarray:
    """Smoothed, in 1/m with left positive, for each sample of the lap. NaN where unknown."""
    count = int(np.clip(track.length / SPACING, 4, MAX_SAMPLES))
    step = track.length / count
    ahead = np.diff(track.point_at(np.linspace(0, track.length, count + 1)), axis=0)
    heading = ahead[:, 0] + 1j * ahead[:, 1]
    turn = np.angle(heading * np.roll(heading, 1).conj())
    if not track.closed:
        turn[0] = 0
    turn = np.nan_to_num(turn)
    turn = (turn + np.roll(turn, -1)) / 2
    chords = np.diff(track.distances)
    blur = max(SMOOTHING, BLUR_PER_SEGMENT * min(float(np.median(chords[chords > 0])), COARSEST))
    reach = min(round(3 * blur / step), count)  # Three standard deviations.
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) * step / blur) ** 2)
    padded = np.pad(turn, reach, mode="wrap" if track.closed else "constant")
    smooth = np.convolve(padded, kernel / kernel.sum(), mode="valid") / step
    return np.where(np.isnan(heading), np.nan, smooth)


def _runs(values: np.ndarray) -> list[tuple[int, int]]:
    """Start and stop of each stretch of equal values."""
    return list(pairwise([0, *(np.flatnonzero(np.diff(values)) + 1), len(values)]))


def _split(curvature: np.ndarray, start: int, stop: int, step: float) -> list[tuple[int, int]]:
    """Cut a bend where it nearly straightens, if each side is a corner in its own right."""
    part = np.abs(curvature[start:stop])
    peak_before, peak_after = np.maximum.accumulate(part), np.maximum.accumulate(part[::-1])[::-1]
    turned = np.degrees(part.cumsum() * step)
    may_cut = (turned >= CLEAR_ANGLE) & (turned[-1] - turned >= CLEAR_ANGLE)
    share_of_peaks = np.where(may_cut, part / np.minimum(peak_before, peak_after), 1)
    if share_of_peaks.min() > DIP:
        return [(start, stop)]
    cut = start + int(share_of_peaks.argmin())
    return _split(curvature, start, cut, step) + _split(curvature, cut, stop, step)


def _label(curvature: np.ndarray, step: float, threshold: float) -> np.ndarray:
    """For each sample of the lap: UNKNOWN, STRAIGHT, or a number for its corner."""
    label = np.where(np.isnan(curvature), UNKNOWN, STRAIGHT)
    # The second pass finds long, gentle bends in what the first has left as straights.
    for least_curvature, least_angle in (threshold, MIN_ANGLE), (threshold / GENTLE, CLEAR_ANGLE):
        bends = (label == STRAIGHT) & (np.abs(curvature) > least_curvature)
        side = np.where(bends, np.sign(curvature), 0)
        for start, stop in _runs(side):
            if side[start] and np.degrees(abs(curvature[start:stop].sum()) * step) >= least_angle:
                for first, end in _split(curvature, start, stop, step):
                    label[first:end] = first + 1
    return label


def _absorb_short_straights(label: np.ndarray, step: float, closed: bool) -> None:
    """Share each one out between the corners at its ends."""
    for start, stop in _runs(label):
        between_two = closed or (start > 0 and stop < len(label))
        if label[start] == STRAIGHT and (stop - start) * step < MIN_STRAIGHT and between_two:
            middle = (start + stop) // 2
            before, after = label[[start - 1, stop % len(label)]]
            label[start:middle] = before if before > STRAIGHT else max(after, STRAIGHT)
            label[middle:stop] = after if after > STRAIGHT else max(before, STRAIGHT)


def _spans(track: Track, curvature: np.ndarray) -> list[_Span]:
    """The corners and straights, in any order."""
    count = len(curvature)
    step = track.length / count
    threshold = 1 / max(WIDEST_RADIUS, WIDEST_SHARE * track.length)
    # On a loop, begin where the sharpest bend does, so that the array's ends cut no corner.
    shift = 0
    if track.closed:
        known = np.nan_to_num(curvature)
        peak = int(np.abs(known).argmax())
        side = np.sign(known) * (np.abs(known) > threshold)
        shift = peak + _last_run_start(np.roll(side, -peak))
    label = _label(np.roll(curvature, -shift), step, threshold)
    _absorb_short_straights(label, step, track.closed)
    if track.closed and label[0] == label[-1]:  # One section still lies across the array's ends.
        again = _last_run_start(label)
        label, shift = np.roll(label, -again), shift + again
    return [
        _Span((start + shift) % count, stop - start, "corner" if label[start] else "straight")
        for start, stop in _runs(label)
        if label[start] != UNKNOWN
    ]


def _last_run_start(values: np.ndarray) -> int:
    start, _ = _runs(values)[-1]
    return start


def _corners_and_straights(
    track: Track, curvature: np.ndarray
) -> list[tuple[str, str, float, float]]:
    """Name, kind, and metres to the start and the end of each, in driving order."""
    count = len(curvature)
    step = track.length / count

    def place_in_order(span: _Span) -> int:
        # A corner across the start line is first or last according to its middle, and the
        # straight across it is S1.
        return (span.start + (span.size // 2 if span.kind == "corner" else span.size - 1)) % count

    numbers = {"corner": 0, "straight": 0}
    named = []
    for start, size, kind in sorted(_spans(track, curvature), key=place_in_order):
        numbers[kind] += 1
        name = f"{'T' if kind == 'corner' else 'S'}{numbers[kind]}"
        last = (start + size - 1) % count
        named.append((name, kind, start * step, (last + 1) * step))
    return named


def _sectors(track: Track, sectors: Sectors) -> list[tuple[str, float, float]]:
    if isinstance(sectors, int | np.integer) and 1 <= sectors <= MAX_SECTORS:
        edges = np.linspace(0, track.length, int(sectors) + 1)
        return [(f"Sector {i + 1}", a, b) for i, (a, b) in enumerate(pairwise(edges))]
    if not isinstance(sectors, Mapping) or not sectors:
        raise PitwallError(
            f"Give sectors as a number from 1 to {MAX_SECTORS}, or as waypoint ranges such as "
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
    samples = round(start / step) + np.arange(max(round(length / step), 1))
    bend = np.nan_to_num(curvature.take(samples, mode="wrap"))
    angle, sharpest = np.degrees(bend.sum() * step), np.abs(bend).max()
    # The apex is the middle of the tightest part, which in an even arc is the arc's middle.
    tight = np.abs(bend) >= (APEX * sharpest if kind == "corner" else 0)
    apex = (samples[tight].mean() + 0.5) * step % track.length
    direction = "" if kind != "corner" else "left" if angle > 0 else "right"
    first = np.searchsorted(track.distances, start - TINY)
    ends_the_lap = end > track.length - TINY
    last = np.searchsorted(track.distances, end + TINY if ends_the_lap else end - TINY) - 1
    if end > start and last < first:  # It lies between two waypoints.
        first, last = last, first
    radius = 1 / sharpest if sharpest > FLAT else np.inf
    x, y = track.point_at(apex)
    return name, kind, direction, start, end, length, first, last, angle, radius, apex, x, y
