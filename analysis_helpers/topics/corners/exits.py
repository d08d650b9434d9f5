"""Where the car leaves the track, per pass, and how it was driving just before."""

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.common.statistics.intervals import t_interval, wilson_interval
from analysis_helpers.run.motion import dynamics
from analysis_helpers.run.options import with_options
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.run.sections import require_track, sections
from analysis_helpers.topics.corners.box_passes import box_passes, box_stretches
from analysis_helpers.topics.corners.passes import SAME_PLACE, passes_of
from analysis_helpers.topics.corners.stints import RUN_OUT, recent_stints
from analysis_helpers.topics.finding import groups_of
from analysis_helpers.track.corners import Sectors

MIN_VARIANCE = 0.5  # Of a count of exits. It is zero where no pass fails, or every one.
WARNING = 1.0  # Metres before the usual exit point at which passes are compared.
MIN_COMPARED = 5  # Passes that failed, and that survived. The spread of fewer is a guess.
SIGN_LEVEL = 0.99  # Stricter than 95%, since three signs are tested.


def exit_table(run: Run, *, sectors: Sectors | None = None) -> pd.DataFrame:
    """A row per corner, straight and fixed box: recent `passes`, `exits` and, of those, `crashes`.

    `rate` is exits per 100 passes, with a 95% interval from `low` to `high`. An exit within 0.6 m
    after a corner counts as the corner's, and a part pass counts in part. A crash into a fixed box
    counts as the box's alone.
    """
    return exit_rates(with_options(run, sectors)).drop(columns=["start", "length", "design_effect"])


@per_run
def exit_rates(run: Run) -> pd.DataFrame:
    """`exit_table`, with the `start` and `length` counted over, and the `design_effect`."""
    table, passes = _places(run), _passes(run)
    crashed = passes["stretch"][passes["exit"] & (passes["status"] == "crashed")]
    crashes = np.bincount(crashed, minlength=len(table))
    return table.join(rates_of(passes, table.index)).assign(crashes=crashes)


@per_run
def _places(run: Run) -> pd.DataFrame:
    """The sections, and then the boxes."""
    table, boxes = _with_run_outs(sections(run), require_track(run).length), box_stretches(run)
    return pd.concat([table[boxes.columns], boxes], ignore_index=True)


@per_run
def _passes(run: Run) -> pd.DataFrame:
    """As `passes_of` for `_places`, with the `end` in `stints.steps` and the `status` there."""
    stints, road = recent_stints(run), _places(run).query("kind != 'box'")
    passes, at_boxes = passes_of(stints, road["start"], road["length"]), box_passes(run, stints)
    passes["exit"] &= ~passes["leave"].round().isin(at_boxes["leave"][at_boxes["exit"]].round())
    at_boxes["stretch"] += len(road)
    passes = pd.concat([passes, at_boxes], ignore_index=True)
    passes["end"] = passes["leave"].round().astype(int)
    return passes.assign(status=run.steps["status"].array[stints.rows(passes["end"])])


def _with_run_outs(table: pd.DataFrame, lap_length: float) -> pd.DataFrame:
    """Lengthen each section by up to RUN_OUT, into the straight or unknown road that follows."""
    # Wrapped round the start line, but so that a rounding error below zero stays small.
    unknown_before = (table["start"] - np.roll(table["end"], 1) + 1) % lap_length - 1
    gives_way = (table["kind"] == "straight") & (unknown_before < SAME_PLACE)
    given = np.minimum(RUN_OUT, table["length"] / 2).where(gives_way, 0)
    gained = np.roll(given + np.minimum(unknown_before, RUN_OUT).round(2), -1)
    return table.assign(start=table["start"] + given, length=table["length"] - given + gained)


def rates_of(passes: pd.DataFrame, stretches: pd.Index) -> pd.DataFrame:
    """A row per stretch: `passes`, `exits`, and their `rate` in percent with Wilson's interval.

    Exits come in bunches, by checkpoint, so the passes are worth fewer independent ones. The counts
    are divided by Kish's design effect: the cluster-robust variance over the binomial one. That
    assumes only that iterations (or episodes, if those are few) are independent.
    """
    passes = passes.assign(group=groups_of(passes), tries=passes["covered"].mask(passes["exit"], 1))
    by_group = passes.groupby(["group", "stretch"])
    group_exits, group_tries = (
        by_group[name].sum().unstack(fill_value=0).reindex(columns=stretches, fill_value=0)
        for name in ("exit", "tries")
    )
    exits, tries, groups = group_exits.sum(), group_tries.sum().round(), len(group_exits)
    rate = exits / np.maximum(tries, 1)
    residuals = group_exits - rate * group_tries
    robust_variance = (residuals**2).sum() * groups / max(groups - 1, 1)
    binomial_variance = np.maximum(exits * (1 - rate), MIN_VARIANCE)
    design_effect = np.maximum(robust_variance / binomial_variance, 1)
    low, high = wilson_interval(exits / design_effect, tries / design_effect)
    return pd.DataFrame(
        {
            "passes": tries.astype(int),
            "exits": exits.astype(int),
            "rate": 100 * rate.where(tries > 0),
            "low": 100 * np.minimum(low, rate),
            "high": 100 * np.maximum(high, rate),
            "design_effect": design_effect,
        }
    )


def exits_in(run: Run, section: str) -> np.ndarray:
    """The positions in `recent_stints(run).steps` of the exits that count as this section's."""
    exits = _passes(run).query("exit")
    return exits["end"].to_numpy()[_places(run)["section"].to_numpy()[exits["stretch"]] == section]


def exit_signs(run: Run, section: str, *, sectors: Sectors | None = None) -> pd.DataFrame:
    """How passes that left the track in `section` differed 1 m earlier from those that did not.

    A row each for `speed` (m/s), `offset` (m, left is positive) and `slip` (degrees either way):
    the means of the `failed` and the `survived`, and their `difference` with a 99% interval.
    This is association: it does not show the cause.
    """
    run = with_options(run, sectors)
    table, stints = exit_rates(run).set_index("section"), recent_stints(run)
    if section not in table.index:
        raise PitwallError(f"No section {section!r}. Choose from {', '.join(table.index)}.")
    too_few = f"Too few passes at speed have failed and survived in {section} to compare."
    start, length = table.loc[section, ["start", "length"]]
    exits = exits_in(run, section)
    if not len(exits):
        raise NoDataError(too_few)
    # Metres into the section at which passes are compared. It is negative if that is before it.
    line = np.median((stints.along[exits] - start) % stints.length) - WARNING
    passes = passes_of(
        stints, np.array([(start + line) % stints.length]), np.array([length - line])
    )
    # A car that is off within half the warning distance was already leaving, and one that is off
    # before the section, or at a box in it, belongs to another.
    driven = passes["covered"] * (length - line)
    own = passes["leave"].round().isin(exits) & (driven > WARNING / 2)
    passes = passes[passes["flying"] & (~passes["exit"] | own)]
    failed = passes["exit"].to_numpy()
    if min(failed.sum(), (~failed).sum()) < MIN_COMPARED:
        raise NoDataError(too_few)
    rows = stints.rows(passes["enter"].round())
    slip = dynamics(run, run.steps["episode"].to_numpy()[rows])["slip"].loc[rows].abs()
    signs = {"speed": passes["entry_speed"], "offset": passes["entry_offset"], "slip": slip}
    found = [(name, *_contrast(values[failed], values[~failed])) for name, values in signs.items()]
    return pd.DataFrame(found, columns=["sign", "failed", "survived", "difference", "low", "high"])


def _contrast(failed: pd.Series, survived: pd.Series) -> tuple[float, ...]:
    """Both means, and Welch's interval for their difference. It takes passes as independent.

    The degrees of freedom are the smaller sample's, which errs on the wide side (Hsu's rule).
    """
    failed, survived = failed.dropna().astype(float), survived.dropna().astype(float)
    error, freedom = np.hypot(failed.sem(), survived.sem()), min(len(failed), len(survived)) - 1
    difference = t_interval(failed.mean() - survived.mean(), error, freedom, SIGN_LEVEL)
    return failed.mean(), survived.mean(), *difference
