"""The driver, which learns by proximal policy optimisation (PPO), as DeepRacer's models do."""

from typing import NamedTuple

import numpy as np

from analysis_helpers.topics.reward.preview.fleet import HIDDEN
from analysis_helpers.topics.reward.preview.network import Network

LAYERS = [48, 48]
# With 3 epochs and the usual clip of 0.2, a fast car fell short of what its reward paid for.
EPOCHS, MINIBATCH, CLIP = 5, 512, 0.3
RATE, LAST_RATE = 4e-3, 0.1  # Adam's step falls to this share of its first size.
ENTROPY = 0.01  # DeepRacer's own default.
GAE_LAMBDA = 0.97  # At DeepRacer's 0.95, a driver more often gave up on a hard corner.
# Advantages are measured against at least the pay of this many steps. Otherwise a driver that has
# mastered the track goes on to chase gains far too small for a camera model to notice.
LEAST_SCALE = 13
SCALE_MEMORY = 0.8  # The share of the returns' mean and spread that is kept from batch to batch.
SHORT_LIST = 30  # Actions: the most that DeepRacer on AWS takes.
TINY = 1e-12


class Batch(NamedTuple):
    """Arrays of steps by cars. `views` has one more step: what followed the last."""

    views: np.ndarray
    chosen: np.ndarray
    rewards: np.ndarray
    done: np.ndarray


class Driver:
    """An actor that chooses among `commands`, and a critic that also knows the progress."""

    def __init__(
        self, inputs: int, commands: np.ndarray, discount: float, random: np.random.Generator
    ) -> None:
        self.discount, self.random = discount, random
        self.basis = _basis(commands)
        self.actor = Network([inputs - HIDDEN, *LAYERS, len(self.basis)], random)
        self.critic = Network([inputs, *LAYERS, 1], random)
        self.mean, self.spread = 0.0, 0.0  # Of the returns, as the critic works in their units.

    def probabilities(self, views: np.ndarray) -> np.ndarray:
        """A row per view, and a column per command."""
        return np.exp(self._log_probabilities(views)).T

    def sample(self, probabilities: np.ndarray) -> np.ndarray:
        totals = probabilities.cumsum(axis=1)
        return (totals < self.random.random((len(totals), 1)) * totals[:, -1:]).sum(axis=1)

    def learn(self, batch: Batch, share_done: float) -> None:
        """Improve on one batch. `share_done` is how much of the training lies behind."""
        views = batch.views.reshape(-1, batch.views.shape[-1])
        values = self.mean + self.spread * self.critic(views).astype(float)
        values = values.reshape(len(batch.views), -1)
        advantages = self._advantages(batch, values)
        targets = self._normalised((advantages + values[:-1]).ravel())
        scale = max(advantages.std(), LEAST_SCALE * np.abs(batch.rewards).mean(), TINY)
        advantages = (advantages - advantages.mean()) / scale
        advantages, chosen = advantages.ravel().astype("f4"), batch.chosen.ravel()
        before = self._log_probabilities(views)[chosen, np.arange(len(chosen))]
        rate = RATE * (1 - (1 - LAST_RATE) * share_done)
        for _ in range(EPOCHS):
            for rows in self.random.permutation(len(chosen)).reshape(-1, MINIBATCH):
                seen = views[rows]
                self._improve_actor(seen, chosen[rows], before[rows], advantages[rows], rate)
                self.critic.descend(self.critic(seen) - targets[rows, None], rate)

    def _log_probabilities(self, views: np.ndarray) -> np.ndarray:
        """Commands by views, since NumPy reduces the long way round far quicker."""
        logits = self.basis.T @ self.actor(views[:, :-HIDDEN]).T
        logits -= logits.max(axis=0)
        np.maximum(logits, -30, out=logits)  # Denormal numbers would slow every operation.
        logits -= np.log(np.exp(logits).sum(axis=0))
        return logits

    def _advantages(self, batch: Batch, values: np.ndarray) -> np.ndarray:
        """Generalised advantage estimation. Nothing is earned after an episode ends."""
        carried = self.discount * ~batch.done
        advantages = batch.rewards + carried * values[1:] - values[:-1]
        for step in reversed(range(len(advantages) - 1)):
            advantages[step] += GAE_LAMBDA * carried[step] * advantages[step + 1]
        return advantages

    def _normalised(self, returns: np.ndarray) -> np.ndarray:
        """PopArt: follow the returns' scale, and rescale the critic so that it says the same."""
        memory = SCALE_MEMORY if self.spread else 0
        mean = memory * self.mean + (1 - memory) * returns.mean()
        spread = memory * self.spread + (1 - memory) * (returns.std() + 1e-6 * abs(mean) + TINY)
        self.critic.weights[-1] *= self.spread / spread
        self.critic.biases[-1][:] = (
            self.spread * self.critic.biases[-1] + self.mean - mean
        ) / spread
        self.mean, self.spread = float(mean), float(spread)
        return ((returns - mean) / spread).astype("f4")

    def _improve_actor(
        self,
        views: np.ndarray,
        chosen: np.ndarray,
        before: np.ndarray,
        advantages: np.ndarray,
        rate: float,
    ) -> None:
        """One step on the clipped surrogate objective, with a bonus for entropy."""
        logs = self._log_probabilities(views)
        probabilities, taken = np.exp(logs), (chosen, np.arange(len(chosen)))
        ratio = np.exp(logs[taken] - before)
        pull = advantages * ratio * (np.sign(advantages) * (ratio - 1) < CLIP)
        entropy = -(probabilities * logs).sum(axis=0)
        slope = probabilities * (pull + ENTROPY * (logs + entropy))
        slope[taken] -= pull
        self.actor.descend((self.basis @ slope).T, rate)


def _basis(commands: np.ndarray) -> np.ndarray:
    """The shapes that logits are made of, as rows.

    Smooth shapes over steering and speed let like commands share what is learnt about one of them.
    A short list of actions also gets a logit of its own for each.
    """
    low, high = commands.min(axis=0), commands.max(axis=0)
    steering, speed = ((2 * commands - low - high) / (high - low + TINY)).T
    shapes = [2 * steering, speed, 2 * steering**2, speed**2, steering * speed]
    shapes += [np.abs(steering) * speed, np.abs(steering), steering**3]
    if len(commands) <= SHORT_LIST:
        shapes.extend(np.eye(len(commands)) / 2)
    return np.array(shapes, "f4")
