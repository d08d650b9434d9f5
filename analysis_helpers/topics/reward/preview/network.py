"""A multilayer perceptron that learns by Adam. A framework would outweigh the rest of Pitwall."""

from itertools import pairwise

import numpy as np

MOMENTUM, SECOND_MOMENTUM, EPSILON = 0.9, 0.99, 1e-8
QUIET_START = 0.05  # Scales the last layer, so that every action starts out about as likely.


class Network:
    """Layers of these sizes, with tanh between them."""

    def __init__(self, sizes: list[int], random: np.random.Generator) -> None:
        shapes = [shape for a, b in pairwise(sizes) for shape in ((a, b), (b,))]
        ends = np.cumsum([np.prod(shape) for shape in shapes])
        # The layers are views of one vector, so that Adam takes a few operations in all.
        self._values, self._gradient, self._mean, self._square = np.zeros((4, ends[-1]), "f4")
        values, gradients = (
            list(map(np.reshape, np.split(vector, ends[:-1]), shapes))
            for vector in (self._values, self._gradient)
        )
        self.weights, self.biases = values[::2], values[1::2]
        self._gradients = list(zip(gradients[::2], gradients[1::2], strict=True))
        for weights in self.weights:
            weights += random.normal(0, len(weights) ** -0.5, weights.shape)
        self.weights[-1] *= QUIET_START
        self._inputs: list[np.ndarray] = []
        self._updates = 0

    def __call__(self, values: np.ndarray) -> np.ndarray:
        self._inputs = []
        for weights, biases in zip(self.weights, self.biases, strict=True):
            if self._inputs:
                np.tanh(values, out=values)
            self._inputs.append(values)
            values = values @ weights
            values += biases
        return values

    def descend(self, slope: np.ndarray, rate: float) -> None:
        """Take one step, given the slope of the loss at the outputs of the last call."""
        ones = np.ones(len(slope), "f4")
        for layer in reversed(range(len(self.weights))):
            inputs, (of_weights, of_biases) = self._inputs[layer], self._gradients[layer]
            np.matmul(inputs.T, slope, out=of_weights)
            np.matmul(ones, slope, out=of_biases)
            if layer:
                slope = np.dot(slope, self.weights[layer].T)
                slope *= 1 - inputs * inputs
        self._updates += 1
        self._mean += (1 - MOMENTUM) * (self._gradient - self._mean)
        self._square += (1 - SECOND_MOMENTUM) * (self._gradient**2 - self._square)
        rate *= (1 - SECOND_MOMENTUM**self._updates) ** 0.5 / (1 - MOMENTUM**self._updates)
        self._values -= rate * self._mean / (np.sqrt(self._square) + EPSILON)
