"""Where experiments enter. The source "demo" is resolved here, so that no reader knows of it."""

from collections.abc import Iterable, Mapping

from analysis_helpers.demo.experiments import resolve_demo
from analysis_helpers.experiments.discovery import find_trials, list_experiments
from analysis_helpers.experiments.formats.coach_screen import COACH_LOG
from analysis_helpers.experiments.formats.settings import as_names
from analysis_helpers.experiments.loading import read_experiments
from analysis_helpers.experiments.regression.baselines import compare_pairs
from analysis_helpers.experiments.regression.compare import TraceCheck, parse_tolerances
from analysis_helpers.experiments.regression.pairing import pair_traces
from analysis_helpers.experiments.regression.store import Baselines
from analysis_helpers.experiments.trials import Experiments
from analysis_helpers.sources.files import Source


def load_experiments(
    source: Source,
    *,
    profile: str | None = None,
    endpoint_url: str | None = None,
    cache: bool = True,
) -> Experiments:
    """Load the Coach, Ray Tune and Stable-Baselines3 trials in a folder, archive, file or S3.

    `trials` has a row for each, and `curves` a row for each episode or training iteration.
    What cannot be read is listed in `problems`; if nothing can, PitwallError says why.
    """
    source = resolve_demo(source, "sweep")
    listing = list_experiments(source, profile, endpoint_url, every_archive=False)
    return read_experiments(listing, cached=cache)


def holds_experiments(
    source: Source, *, profile: str | None = None, endpoint_url: str | None = None
) -> bool:
    """Whether a source holds trials. Screen logs count only under Coach's own name for them."""
    if source == "demo":  # To a report, that is the simulated DeepRacer models.
        return False
    trials = find_trials(list_experiments(source, profile, endpoint_url, every_archive=False))
    return any(trial.format != "screen" or trial.part == COACH_LOG for trial in trials)


def check_traces(
    baseline: Source,
    new: Source,
    *,
    tolerances: Mapping[str, float | str] | None = None,
    ignore: str | Iterable[str] | None = None,
    profile: str | None = None,
    endpoint_url: str | None = None,
) -> list[TraceCheck]:
    """Compare a trace, or a folder of them, with golden ones. Writes nothing.

    `tolerances` maps column patterns to 0.01 (absolute) or "1%"; `ignore` lists column patterns.
    """
    baselines = Baselines(str(resolve_demo(baseline, "golden")), profile, endpoint_url)
    baselines.require()
    pairs = pair_traces(baselines, resolve_demo(new, "new"))
    return list(compare_pairs(pairs, parse_tolerances(tolerances), as_names(ignore)))
