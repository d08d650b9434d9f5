"""Small graphs with the simulator's names, whose answers can be worked out by hand."""

import json

import numpy as np

PPO = "main_level/agent/main/online/network_1/ppo_head_0/policy"
SAC = "main_level/agent/policy/online/network_0/sac_policy_head_0/policy"
ACTIONS = [{"steering_angle": a, "speed": s} for a, s in [(-30, 1), (0, 3), (20, 2)]]
RANGES = {"steering_angle": {"low": -30, "high": 30}, "speed": {"low": 1, "high": 3}}
LEFT, RIGHT = np.s_[20:40, 20:40], np.s_[80:100, 120:140]


def sensor(tf, name="FRONT_FACING_CAMERA", shape=(120, 160, 1)):
    path = f"main_level/agent/main/online/network_0/{name}/{name}"
    return tf.compat.v1.placeholder(tf.float32, [None, *shape], path)


def patches(tf, camera):
    """The mean brightness, 0 to 1, of LEFT and of RIGHT in the camera's last channel."""
    kernel = np.zeros((10, 10, camera.shape[-1], 1), "f")
    kernel[:, :, -1] = 1 / 100
    cells = tf.nn.relu(tf.nn.conv2d(camera / 255, kernel, 10, "VALID"))
    weights = np.zeros((12, 16, 2), "f")
    weights[2:4, 2:4, 0] = weights[8:10, 12:14, 1] = 1 / 4
    return tf.matmul(tf.reshape(cells, [-1, 12 * 16]), weights.reshape(-1, 2))


def discrete(tf, gain=4.0, features=None):
    """Logits of `gain` times LEFT, 1, and `gain` times RIGHT."""
    features = patches(tf, sensor(tf)) if features is None else features
    logits = tf.matmul(features, np.array([[gain, 0, 0], [0, 0, gain]], "f"))
    return tf.nn.softmax(tf.nn.bias_add(logits, [0.0, 1.0, 0.0]), name=PPO)


def continuous(tf, name):
    """Steering of 2 * LEFT - 0.5, and speed of 0.25 - RIGHT."""
    means = tf.matmul(patches(tf, sensor(tf)), [[2.0, 0.0], [0.0, -1.0]])
    return tf.identity(tf.nn.bias_add(means, [-0.5, 0.25]), name=name)


def definition(tf, build):
    with tf.Graph().as_default() as graph:
        build(tf)
    return graph.as_graph_def()


def write(tf, path, build=discrete, space=None):
    """Write a graph and, if there is a `space`, its model_metadata.json."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(definition(tf, build).SerializeToString())
    if space:
        (path.parent / "model_metadata.json").write_text(json.dumps({"action_space": space}))
    return path


def frame(left=0, right=0):
    pixels = np.zeros((120, 160), np.uint8)
    pixels[LEFT], pixels[RIGHT] = left, right
    return pixels


def peak_is_in(attention, patch):
    return attention[patch].max() == attention.max() == 1
