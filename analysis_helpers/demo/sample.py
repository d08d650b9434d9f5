"""The source called "demo": two simulated models, made once and kept in the cache."""

from collections.abc import Callable
from pathlib import Path

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.writing import replacing
from analysis_helpers.demo.scenario import Scenario
from analysis_helpers.sources.cache import cache_folder, code_version

_VERSION = code_version("demo")

MODELS = [
    Scenario(
        "simulated-centre-line",
        seed=1,
        episodes_per_iteration=21,
        workers=3,
        evaluations=3,
        reward="slow",
        iteration_noise=0.6,
        slow_corner="T2",
        dangerous_corner="T5",
    ),
    Scenario(
        "simulated-speed-seeker",
        seed=2,
        iterations=24,
        workers=2,
        continuous=True,
        evaluations=2,
        reward="fast",
        discount=0.99,
        pace=1.12,
        exits=1.0,
        iteration_noise=0.6,
        slow_corner="T4",
        dangerous_corner="T1",
    ),
]


def demo_folder() -> Path:
    """The folder of the demo's models."""
    return made_once("models", _write_models)


def made_once(name: str, write: Callable[[Path], None]) -> Path:
    """A folder in the cache that `write` fills. Any number of processes may ask for it at once."""
    folder = cache_folder() / "demo" / f"{name}-{_VERSION}"
    try:
        if not folder.is_dir():
            with replacing(folder) as scratch:
                scratch.mkdir()
                write(scratch)
    except OSError as error:
        if not folder.is_dir():  # Otherwise another process finished first, with the same files.
            raise PitwallError(
                f"Cannot write the demo to {folder.parent}: {error.strerror}. "
                "Set PITWALL_CACHE to a folder that you can write to."
            ) from error
    return folder


def _write_models(folder: Path) -> None:
    from analysis_helpers.demo.writing import write_model

    for scenario in MODELS:
        write_model(scenario, folder)
