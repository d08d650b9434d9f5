"""One checkpoint's neural network: what it outputs for a frame, and where it looks."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from analysis_helpers.common.errors import PitwallError, UnreadableError
from analysis_helpers.topics.camera import graph
from analysis_helpers.topics.camera.frames import HEIGHT, WIDTH
from analysis_helpers.topics.camera.runtime import tensorflow

# With several cars in one job, "agent" is "agent_0" and so on.
OUTPUT = re.compile(r"main_level/agent(_\d+)?/\w+/online/network_\d/(ppo|sac_policy)_head_0/policy")
CAMERAS = {"FRONT_FACING_CAMERA": 1, "LEFT_CAMERA": 1, "observation": 1, "STEREO_CAMERAS": 2}
# What each lidar reads with nothing in range: its farthest distance in metres, or no sector hit.
CLEAR_LIDAR = {"LIDAR": 1.0, "SECTOR_LIDAR": 0.0, "DISCRETIZED_SECTOR_LIDAR": 0.0}
MAX_LIDAR_VALUES = 4096  # The simulator's has 64.
MAX_ACTIONS = 1000


class Features(NamedTuple):
    """A camera's last convolution. Each of its cells is centred on a pixel of the frame."""

    tensor: Any
    first: np.ndarray  # The row and column under the first cell.
    stride: np.ndarray  # Pixels from one cell to the next.


class Network:
    """Made from the bytes of a model.pb. Raises UnreadableError for any other graph.

    `outputs` counts its actions if it is `discrete`, and is otherwise 2: steering and speed.
    """

    def __init__(self, data: bytes, name: str) -> None:
        self.name = name
        tf = tensorflow()
        definition = graph.parse(data)
        names = [node.name for node in definition.node if OUTPUT.fullmatch(node.name)]
        if not names:
            raise UnreadableError("It is not a DeepRacer model: it has no PPO or SAC policy.")
        nodes = [node for node in definition.node if node.op == "Placeholder"]
        self.sensors = [node.name.rpartition("/")[2] for node in nodes]
        with tf.Graph().as_default() as copied:
            inputs = {node.name: _sensor(node) for node in nodes}
            self._cameras = [tensor for tensor in inputs.values() if tensor.shape.rank == 4]
            policy = graph.copy(definition, names[0], inputs)
            self._features = [_features(camera) for camera in self._cameras]
            if policy is None or not self._cameras:
                raise UnreadableError("It is not a DeepRacer model: it uses no camera.")
            self.discrete = policy.op.type == "Softmax"
            self.outputs = _count_outputs(policy, self.discrete)
            self._output = policy if self.discrete else _within_range(policy, "sac_" in names[0])
            self._action = tf.compat.v1.placeholder(tf.int32, [])
            score = _score(policy, self._action, self.discrete)
            tensors = [features.tensor for features in self._features]
            slopes = tf.gradients(score, tensors, unconnected_gradients="zero")
            self._evidence = [
                tf.reduce_sum(slope * tensor, axis=-1)[0]
                for slope, tensor in zip(slopes, tensors, strict=True)
            ]
        options = tf.compat.v1.ConfigProto(device_count={"GPU": 0})
        # Optimising the graph takes longer than all that is asked of it here.
        options.graph_options.rewrite_options.disable_meta_optimizer = True
        self._session = tf.compat.v1.Session(graph=copied, config=options)

    def predict(self, frames: Sequence[np.ndarray]) -> np.ndarray:
        """A row per frame: probabilities, or steering and speed from -1 to 1."""
        starts = range(0, len(frames), graph.BATCH)
        rows = [self._run(self._output, frames[at : at + graph.BATCH]) for at in starts]
        return np.concatenate(rows)[: len(frames)].astype(float)

    def attention(self, frame: np.ndarray, action: int, sign: int) -> np.ndarray:
        """How much each place raises an output, or with `sign` -1 lowers it: 0 to 1, or all 0.

        This is Grad-CAM with the gradient kept for each cell (HiResCAM). Plain Grad-CAM averages
        it over the frame, and so cannot tell a line on the left from the same line on the right.
        """
        total = np.zeros((HEIGHT, WIDTH))
        for features, cells in zip(
            self._features, self._run(self._evidence, [frame], action), strict=True
        ):
            places = (np.indices(total.shape).T - features.first) / features.stride
            total += ndimage.map_coordinates(cells, places.T, order=1, mode="grid-constant")
        total = (sign * total).clip(0)
        return total / total.max() if total.any() else total

    def _run(self, wanted: Any, frames: Sequence[np.ndarray], action: int = 0) -> Any:
        feed: dict[Any, Any] = {self._action: action}
        for camera in self._cameras:
            feed[camera] = batch = np.zeros(camera.shape, np.float32)
            for row, frame in zip(batch, frames, strict=False):
                row[:] = frame[..., : camera.shape[-1]]  # A lone picture fills both of a pair.
        try:
            result = self._session.run(wanted, feed)
        except tensorflow().errors.OpError as error:
            raise PitwallError(f"{self.name}: It fails to run ({type(error).__name__}).") from None
        if not all(np.isfinite(part).all() for part in result):
            raise PitwallError(
                f"{self.name}: It outputs no numbers, as when training has diverged."
            )
        return result


def _sensor(node: Any) -> Any:
    """A placeholder for a camera, or a lidar's reading of an empty track."""
    tf = tensorflow()
    name = node.name.rpartition("/")[2]
    shape = [dimension.size for dimension in node.attr["shape"].shape.dim][1:]
    if name in CAMERAS and shape == [HEIGHT, WIDTH, CAMERAS[name]]:
        return tf.compat.v1.placeholder(tf.float32, [graph.BATCH, *shape])
    if name in CLEAR_LIDAR and len(shape) == 1 and 0 < shape[0] <= MAX_LIDAR_VALUES:
        return tf.constant(CLEAR_LIDAR[name], tf.float32, [graph.BATCH, *shape])
    raise UnreadableError(f"Its input {name[:60]!r}, of shape {shape[:5]}, is no DeepRacer sensor.")


def _features(camera: Any) -> Features:
    """Follow a camera's picture through the convolutions, up to where it is flattened."""
    tensor, first, stride = camera, np.zeros(2), np.ones(2)
    while later := [op for op in tensor.consumers() if op.outputs[0].shape.rank == 4]:
        layer = later[0]
        if layer.type == "Conv2D":
            # Any padding is the same on both sides, give or take a cell.
            kernel, step = np.array(layer.inputs[1].shape[:2]), layer.get_attr("strides")[1:3]
            covered = (np.array(layer.outputs[0].shape[1:3]) - 1) * step + kernel
            padding = (covered - tensor.shape[1:3].as_list()).clip(0) // 2
            first, stride = first + ((kernel - 1) / 2 - padding) * stride, stride * step
        tensor = layer.outputs[0]
    return Features(tensor, first, stride)


def _count_outputs(policy: Any, discrete: bool) -> int:
    shape = policy.shape.as_list()
    allowed = range(1, MAX_ACTIONS + 1) if discrete else [2]
    if policy.dtype.name == "float32" and shape[:-1] == [graph.BATCH] and shape[-1] in allowed:
        return shape[-1]
    raise UnreadableError("Its output is neither probabilities nor a steering and a speed.")


def _within_range(means: Any, is_sac: bool) -> Any:
    """SAC squashes its means into the action space. PPO's are cut off at its ends."""
    tf = tensorflow()
    return tf.tanh(means) if is_sac else tf.clip_by_value(means, -1, 1)


def _score(policy: Any, action: Any, discrete: bool) -> Any:
    """What attention explains: an action's log odds, or a continuous control's mean.

    A probability would serve too, but its gradient vanishes when the model is sure.
    """
    tf = tensorflow()
    if not discrete:
        return policy[0, action]
    logits = policy.op.inputs[0][0]
    is_action = tf.equal(tf.range(logits.shape[0]), action)
    return logits[action] - tf.reduce_logsumexp(tf.where(is_action, tf.float32.min, logits))
