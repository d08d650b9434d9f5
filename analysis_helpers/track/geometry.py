"""A track's shape."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Track:
    """Centre line and borders, each N by 2 in metres, in driving order."""

    name: str
    center: np.ndarray
    inner: np.ndarray
    outer: np.ndarray
    rebuilt: bool = False
