"""The source called "demo": two simulated models, made once and kept in the cache."""

import tempfile
from pathlib import Path

import xxhash

from analysis_helpers.demo.scenario import Scenario
from analysis_helpers.errors import PitwallError
from analysis_helpers.sources.cache import cache_folder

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
    """The folder of the demo's models. Any number of processes may ask for it at once."""
    code = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    folder = cache_folder() / "demo" / xxhash.xxh32_hexdigest(code)
    if folder.is_dir():
        return folder
    from analysis_helpers.demo.writing import write_model

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
            for scenario in MODELS:
                write_model(scenario, Path(scratch, "models"))
            Path(scratch, "models").rename(folder)
    except OSError as error:
        if not folder.is_dir():  # Otherwise another process finished first, with the same files.
            raise PitwallError(
                f"Cannot write the demo to {folder.parent}: {error.strerror}. "
                "Set PITWALL_CACHE to a folder that you can write to."
            ) from error
    return folder
