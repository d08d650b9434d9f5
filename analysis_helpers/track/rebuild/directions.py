"""Tell apart the episodes that go round a track one way and the other, without the track.

Two episodes agree where the same waypoints find them in the same place, facing one way. That makes
a signed graph, which is split into two groups greedily. It assumes that there is only one track.
"""

import numpy as np
import pandas as pd

from analysis_helpers.track.car import pose

STRETCHES = 48  # Parts of the lap in which episodes are compared: each is about a metre or less.
SAME_PLACE = 1.5  # Metres apart, beyond the length of a stretch: more than a track's width.
OPPOSITE = -0.3  # The cosine between two headings under which they face different ways.
STRAY = 0.1  # Disagreement up to this share of the agreement is spins, not a second direction.
ALTERNATING = 0.25  # If this share of episodes so far go the other way, the run takes turns.


def commoner_direction(steps: pd.DataFrame, length: float) -> np.ndarray:
    """Mask of the steps of the episodes that go round in the commoner direction."""
    episode, numbers = pd.factorize(steps["episode"])
    agreement = _agreement(steps, episode, length)
    if -agreement[agreement < 0].sum() <= STRAY * agreement[agreement > 0].sum():
        return np.ones(len(steps), bool)
    longest = int(np.bincount(episode).argmax())
    direction = _directions(agreement, np.asarray(numbers), longest)[episode]
    return direction == (-1 if direction.sum() < 0 else 1)


def _agreement(steps: pd.DataFrame, episode: np.ndarray, length: float) -> np.ndarray:
    """For each pair of episodes: the stretches in which they agree, less those where they don't."""
    point, facing = pose(steps["x"], steps["y"], steps["heading"])
    stretch = steps["waypoint"].to_numpy(int) * STRETCHES // (int(steps["waypoint"].max()) + 1)
    table = pd.DataFrame({"stretch": stretch, "episode": episode, "at": point, "facing": facing})
    means = table[steps["on_track"].to_numpy(bool)].groupby(["stretch", "episode"]).mean()
    agreement = np.zeros((episode.max() + 1,) * 2)
    for _, there in means.reset_index().groupby("stretch"):
        episodes, at, way = (there[name].to_numpy() for name in ("episode", "at", "facing"))
        near = np.abs(at[:, None] - at) < SAME_PLACE + length / STRETCHES
        alike = near & ((way[:, None] * way.conj()).real > OPPOSITE)
        agreement[np.ix_(episodes, episodes)] += np.where(alike, 1, -1)
    np.fill_diagonal(agreement, 0)
    return agreement


def _directions(agreement: np.ndarray, numbers: np.ndarray, first: int) -> np.ndarray:
    """1 or -1 for each episode. From `first` on, the surest follows those that it overlaps."""
    direction, votes = np.zeros(len(numbers)), np.zeros(len(numbers))
    parity = np.where(numbers % 2, 1, -1)
    votes[first] = 1
    for _ in numbers:
        surest = np.where(direction == 0, np.abs(votes), -1).argmax()
        if votes[surest]:
            direction[surest] = np.sign(votes[surest])
        elif (direction < 0).sum() > ALTERNATING * (direction != 0).sum():
            odd_goes = -1 if direction @ parity < 0 else 1
            direction[surest] = parity[surest] * odd_goes
        else:
            direction[surest] = 1
        votes += direction[surest] * agreement[surest]
    return direction
