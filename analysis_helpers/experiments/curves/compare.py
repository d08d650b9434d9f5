"""Curves across repeats, and the chance that one group beats another."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.common.statistics.repeats import (
    bootstrap_band,
    chance_higher,
    interquartile_mean,
)
from analysis_helpers.common.wording import some_of
from analysis_helpers.experiments.curves.groups import environment_of, seeds_of, within_environments
from analysis_helpers.experiments.trials import AXES, Experiments

MOST_BINS = 200  # About four pixels each.
BAND_REPEATS = 3  # Resampling two runs only gives those two back.
VERDICT_REPEATS = 4  # With three a side, luck alone separates the groups one time in ten.
LAST_SHARE = 0.1  # Of the range, for a run's score: late, yet more than one noisy value.
GAP_SPACINGS = 5  # A silence of this many long spacings is an outage, not a slow episode.
MOST_GAPS, MOST_GAP_SHARE = 5, 0.1  # Any more long silences are the run's usual pace.
TELLING_VALUES = 5  # Curves with fewer distinct values can be equal by chance.
WINDOWS = (1, 3, 5, 10, 25, 50, 100, 250, 1000)
WINDOWS_IN_A_RUN = 8  # With fewer, smoothing flattens the curve itself and not just its noise.
_ROUNDING = 1e-9  # Keeps a value on a bin's edge from falling into the bin before.


class Curve(NamedTuple):
    """The finite values that one trial logged, in order of x."""

    x: np.ndarray
    y: np.ndarray


def choose_columns(experiments: Experiments, signal: str | None, x: str | None) -> tuple[str, str]:
    """The signal and the axis asked for, or else the first of each that was logged."""
    if x is not None and x not in AXES:
        raise PitwallError(f"No x axis {x!r}; choose from {', '.join(AXES)}.")
    if signal is not None and (signal not in experiments.curves or signal == "trial"):
        raise PitwallError(
            f"No signal {signal!r}; there are {some_of(experiments.signals, signal)}."
        )
    return (
        signal or next(iter(experiments.signals), "episode_return"),
        x or next(iter(experiments.axes), "step"),
    )


def grouped_curves(
    experiments: Experiments, groups: pd.Series, signal: str, x: str
) -> dict[str, dict[str, Curve]]:
    """By group and trial. Trials that never logged the signal are left out."""
    rows = experiments.curves.groupby("trial", sort=False).indices
    along, values = (experiments.curves[name].to_numpy(float) for name in (x, signal))
    curves: dict[str, dict[str, Curve]] = {}
    for trial, group in groups.sort_values(kind="stable").items():
        own = rows[trial]
        own = own[np.isfinite(along[own]) & np.isfinite(values[own])]
        own = own[np.argsort(along[own], kind="stable")]
        if len(own):
            curves.setdefault(str(group), {})[str(trial)] = Curve(along[own], values[own])
    if not curves:
        raise NoDataError(f"None of the chosen trials logged {signal} against {x}.")
    return curves


def repeats(experiments: Experiments, curves: dict[str, Curve]) -> list[Curve]:
    """A group's independent runs. Of those that share their luck, the longest stands for all.

    Runs share their luck if they have equal settings with a seed among them, or if they logged the
    very same values and no seed tells them apart, as when it is fixed in the program.
    """
    seen: set[object] = set()
    independent = []
    for trial, curve in sorted(curves.items(), key=lambda item: -item[1].x[-1]):
        settings = experiments.settings[trial]
        seeds = seeds_of(settings)
        signs: set[object] = {frozenset(settings.items())} if seeds else set()
        if len(pd.unique(curve.y)) >= TELLING_VALUES:
            signs.add((seeds, curve.y.tobytes()))
        if seen.isdisjoint(signs):
            independent.append(curve)
        seen |= signs
    return independent


def smoothed(curve: Curve, window: int) -> Curve:
    """A centred moving mean of `window` logged values, which does not reach across a gap."""
    if window < 1:
        raise PitwallError(f"Smoothing is a number of logged values, from 1 up, not {window}.")
    if window == 1:
        return curve
    parts = (pd.Series(part) for part in np.split(curve.y, gaps(curve.x)))
    means = [part.rolling(window, center=True, min_periods=1).mean() for part in parts]
    return Curve(curve.x, np.concatenate(means))


def usual_smoothing(experiments: Experiments, curves: dict[str, dict[str, Curve]]) -> int:
    """A window for the middling run of these. Ray's values are moving means already."""
    if (experiments.trials["format"] == "Ray Tune").all():
        return 1
    values = np.median([len(curve.y) for own in curves.values() for curve in own.values()])
    return max((window for window in WINDOWS if window * WINDOWS_IN_A_RUN <= values), default=1)


def gaps(x: np.ndarray) -> np.ndarray:
    """The positions of the values that follow a gap in the log."""
    spacing = _long_spacing(x)
    return np.flatnonzero(np.diff(x) > GAP_SPACINGS * spacing) + 1 if spacing else np.array([], int)


def _long_spacing(x: np.ndarray) -> float:
    """The longest spacing, bar a few that may be gaps."""
    spacings = np.sort(np.diff(x))
    if not len(spacings):
        return 0.0
    possible_gaps = min(MOST_GAPS, math.ceil(MOST_GAP_SHARE * (len(spacings) - 1)))
    return float(spacings[-1 - possible_gaps])


def band(curves: list[Curve]) -> pd.DataFrame:
    """A row per bin of the shared range: `x`, `iqm`, `low`, `high`. NaN where a trial is silent."""
    start, end = max(curve.x[0] for curve in curves), min(curve.x[-1] for curve in curves)
    if start > end:
        return pd.DataFrame(columns=["x", "iqm", "low", "high"], dtype=float)
    shared = [slice(c.x.searchsorted(start), c.x.searchsorted(end, "right")) for c in curves]
    spacing = max(_long_spacing(c.x[own]) for c, own in zip(curves, shared, strict=True))
    width = max((end - start) / MOST_BINS, spacing) or 1.0
    count = int((end - start) / width + _ROUNDING) + 1
    xs, ys = np.empty((2, len(curves), count))
    with np.errstate(invalid="ignore", over="ignore"):
        for row, (curve, own) in enumerate(zip(curves, shared, strict=True)):
            bins = ((curve.x[own] - start) / width + _ROUNDING).astype(int)
            sizes = np.bincount(bins, minlength=count)
            xs[row] = np.bincount(bins, curve.x[own], count) / sizes
            ys[row] = np.bincount(bins, curve.y[own], count) / sizes
        whole = np.isfinite(ys).all(axis=0)
        middle, limits = np.full(count, np.nan), np.full((2, count), np.nan)
        middle[whole] = interquartile_mean(ys[:, whole])
        if len(curves) >= BAND_REPEATS and whole.any():
            limits[:, whole] = bootstrap_band(ys[:, whole])
    x = np.where(whole, xs.mean(axis=0), np.minimum(start + width * (np.arange(count) + 0.5), end))
    return pd.DataFrame({"x": x, "iqm": middle, "low": limits[0], "high": limits[1]})


def curve_bands(
    experiments: Experiments,
    signal: str | None = None,
    *,
    x: str | None = None,
    smoothing: int = 1,
    groups: pd.Series | None = None,
) -> pd.DataFrame:
    """The numbers behind `plot_curves`: `group`, `repeats`, `x`, `iqm`, `low`, `high`."""
    groups = within_environments(experiments, groups)
    curves = grouped_curves(experiments, groups, *choose_columns(experiments, signal, x))
    bands = []
    for group, own in curves.items():
        runs = [smoothed(curve, smoothing) for curve in repeats(experiments, own)]
        bands.append(band(runs).assign(group=group, repeats=len(runs)))
    return pd.concat(bands, ignore_index=True)[["group", "repeats", "x", "iqm", "low", "high"]]


def compare_groups(
    experiments: Experiments,
    signal: str | None = None,
    *,
    x: str | None = None,
    groups: pd.Series | None = None,
) -> pd.DataFrame:
    """For each pair of groups, the chance that a run of `group` scores above a run of `other`.

    A run's score is its mean over the last tenth of the range that all runs of the pair reached,
    which ends at `up_to`. Groups of one run, and pairs on different environments, are left out.
    Runs with one seed count as one.
    """
    groups = within_environments(experiments, groups)
    curves = grouped_curves(experiments, groups, *choose_columns(experiments, signal, x))
    rows = list(_pairs(experiments, {g: own for g, own in curves.items() if len(own) > 1}))
    if not rows:
        raise NoDataError(
            "Comparing needs two groups on the same environment, each with repeats. If repeats"
            " differ in a setting that does not matter, ignore it."
        )
    names = ["group", "other", "runs", "other_runs", "up_to", "chance", "low", "high", "verdict"]
    table = pd.DataFrame(rows, columns=names)
    return table.sort_values("low", ascending=False, kind="stable", ignore_index=True)


def _pairs(experiments: Experiments, curves: dict[str, dict[str, Curve]]) -> Iterator[tuple]:
    places = {
        group: {environment_of(experiments, trial) for trial in own}
        for group, own in curves.items()
    }
    independent = {group: repeats(experiments, own) for group, own in curves.items()}
    for pair in combinations(curves, 2):
        runs = [curve for group in pair for curve in independent[group]]
        start, end = max(run.x[0] for run in runs), min(run.x[-1] for run in runs)
        if start > end or places[pair[0]] != places[pair[1]]:
            continue
        scores = {g: np.array([_score(c, start, end) for c in independent[g]]) for g in pair}
        group, other = pair
        if chance_higher(scores[group], scores[other])[0] < 0.5:
            group, other = other, group  # The likelier winner is named first.
        chance, low, high = chance_higher(scores[group], scores[other])
        sizes = len(scores[group]), len(scores[other])
        yield group, other, *sizes, end, chance, low, high, _verdict(low, min(sizes))


def _verdict(lowest_chance: float, runs: int) -> str:
    if runs < VERDICT_REPEATS:
        return "too few repeats"
    return "higher" if lowest_chance > 0.5 else "unclear"


def _score(curve: Curve, start: float, end: float) -> float:
    last = int(curve.x.searchsorted(end, "right"))
    first = int(curve.x.searchsorted(end - LAST_SHARE * (end - start)))
    return float(curve.y[min(first, last - 1) : last].mean())  # At least its latest value by then.
