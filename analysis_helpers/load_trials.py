"""Where experiments enter. The source "demo" is resolved here, so that no reader knows of it."""

from analysis_helpers.demo.experiments import resolve_demo
from analysis_helpers.experiments.discovery import find_trials, list_experiments
from analysis_helpers.experiments.formats.coach_screen import COACH_LOG
from analysis_helpers.experiments.loading import read_experiments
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
