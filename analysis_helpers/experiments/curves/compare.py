"""Curves across repeats, and the chance that one group beats another."""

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
from analysis_helpers.experiments.curves.groups import environment_of, group_trials
from analysis_helpers.experiments.trials import AXES, Experiments

MOST_BINS = 200
BAND_REPEATS = 3
VERDICT_REPEATS = 4  # With three a side, luck alone separates the groups one time in ten.
LAST_SHARE = 0.1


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
    experiments: Experiments, groups: pd.Series, signal: str, x: str, smoothing: int = 1
) -> dict[str, dict[str, Curve]]:
    """By group and trial. `smoothing` is the number of logged values in a centred moving mean."""
    rows = experiments.curves.groupby("trial", sort=False).indices
    along, values = (experiments.curves[name].to_numpy(float) for name in (x, signal))
    curves: dict[str, dict[str, Curve]] = {}
    for trial, group in groups.sort_values(kind="stable").items():
        own = rows[trial]
        own = own[np.isfinite(along[own]) & np.isfinite(values[own])]
        own = own[np.argsort(along[own], kind="stable")]
        if len(own):
            curve = smoothed(Curve(along[own], values[own]), smoothing)
            curves.setdefault(str(group), {})[str(trial)] = curve
    if not curves:
        raise NoDataError(f"None of the chosen trials logged {signal} against {x}.")
    return curves


def smoothed(curve: Curve, window: int) -> Curve:
    """A centred moving mean, which does not reach across a gap."""
    if window < 1:
        raise PitwallError(f"Smoothing is a number of logged values, from 1 up, not {window}.")
    if window == 1:
        return curve
    parts = (pd.Series(part) for part in np.split(curve.y, gaps(curve.x)))
    means = [part.rolling(window, center=True, min_periods=1).mean() for part in parts]
    return Curve(curve.x, np.concatenate(means))


def gaps(x: np.ndarray) -> np.ndarray:
    """The positions of the values that follow a silence of over five long spacings."""
    spacing = _long_spacing(x)
    return np.flatnonzero(np.diff(x) > 5 * spacing) + 1 if spacing else np.array([], int)


def _long_spacing(x: np.ndarray) -> float:
    """The longest spacing, bar a few (a tenth, and five at most) that may be gaps."""
    spacings = np.sort(np.diff(x))
    if not len(spacings):
        return 0.0
    return float(spacings[max(int(0.9 * (len(spacings) - 1)), len(spacings) - 6)])


def band(curves: list[Curve]) -> pd.DataFrame:
    """A row per bin of the shared range: `x`, `iqm`, `low`, `high`. NaN where a trial is silent."""
    start, end = max(curve.x[0] for curve in curves), min(curve.x[-1] for curve in curves)
    if start > end:
        return pd.DataFrame(columns=["x", "iqm", "low", "high"], dtype=float)
    shared = [slice(c.x.searchsorted(start), c.x.searchsorted(end, "right")) for c in curves]
    spacing = max(_long_spacing(c.x[own]) for c, own in zip(curves, shared, strict=True))
    width = max((end - start) / MOST_BINS, spacing) or 1.0
    count = int((end - start) / width + 1e-9) + 1
    xs, ys = np.empty((2, len(curves), count))
    with np.errstate(invalid="ignore", over="ignore"):
        for row, (curve, own) in enumerate(zip(curves, shared, strict=True)):
            bins = ((curve.x[own] - start) / width + 1e-9).astype(int)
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
    groups = group_trials(experiments) if groups is None else groups
    curves = grouped_curves(experiments, groups, *choose_columns(experiments, signal, x), smoothing)
    bands = [band([*own.values()]).assign(group=g, repeats=len(own)) for g, own in curves.items()]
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
    """
    groups = group_trials(experiments) if groups is None else groups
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
    for pair in combinations(curves, 2):
        runs = [curve for group in pair for curve in curves[group].values()]
        start, end = max(run.x[0] for run in runs), min(run.x[-1] for run in runs)
        if start > end or places[pair[0]] != places[pair[1]]:
            continue
        scores = {g: np.array([_score(c, start, end) for c in curves[g].values()]) for g in pair}
        options = [(chance_higher(scores[a], scores[b]), a, b) for a, b in (pair, pair[::-1])]
        (chance, low, high), group, other = max(options, key=lambda option: option[0][0])
        sizes = len(scores[group]), len(scores[other])
        verdict = "higher" if low > 0.5 else "unclear"
        verdict = verdict if min(sizes) >= VERDICT_REPEATS else "too few repeats"
        yield group, other, *sizes, end, chance, low, high, verdict


def _score(curve: Curve, start: float, end: float) -> float:
    last = int(curve.x.searchsorted(end, "right"))
    first = int(curve.x.searchsorted(end - LAST_SHARE * (end - start)))
    return float(curve.y[min(first, last - 1) : last].mean())  # At least its latest value by then.
