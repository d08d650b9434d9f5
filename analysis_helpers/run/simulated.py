"""How the demo's files are known, wherever they have been copied."""

import numpy as np
import pandas as pd

from analysis_helpers.run.settings import Settings

WORLD_PREFIX = "Simulated_"  # Of every track that the demo drives. No real world has it.
# A trace file names no world, but it logs the length to 0.1 mm, and no real track has this one.
CIRCUIT_LENGTH = 22.621


def made_by_demo(settings: Settings, episodes: pd.DataFrame) -> bool:
    """Whether a job with these settings and episodes was simulated by Pitwall's demo."""
    on_circuit = np.abs(episodes["track_length"].to_numpy(float) - CIRCUIT_LENGTH) < 1e-6
    return str(settings.world_name).startswith(WORLD_PREFIX) or bool(on_circuit.any())
