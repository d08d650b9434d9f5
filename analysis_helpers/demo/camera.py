"""The camera notebook's demo: simulated frames of the circuit, and a small model fitted to them.

The model has the names and format of the simulator's, but it learns by imitating a driver.
"""

import json
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage, special

from analysis_helpers.demo.circuit import WIDTH, circuit
from analysis_helpers.demo.sample import made_once

NAME = "simulated-camera"
SCOPE = "main_level/agent/main/online"
ACTIONS = [(-30, 1.0), (-15, 1.5), (0, 2.5), (15, 1.5), (30, 1.0)]  # Degrees and m/s.
CHECKPOINTS = {1: 3, 5: 30, 20: 400}  # The steps of gradient descent that each has had.
FRAMES, TRAINING_FRAMES = 40, 300

ROWS, COLUMNS = 120, 160
HORIZON, FOCAL_LENGTH = 30, 70  # Pixels.
CAMERA_HEIGHT = 0.17  # Metres.
LOOK_AHEAD = 0.8  # The driver steers for the centre line, this many metres on.
MAP_SCALE, MAP_SIZE = 100, (900, 550)  # Pixels per metre, and pixels.
WALL, GRASS, ROAD, CENTRE, BORDER = 150, 110, 55, 170, 235  # Shades of grey.


def frames_folder() -> Path:
    """Pictures from one lap."""
    return made_once("camera-frames", _write_frames)


def model_folder(tf: Any) -> Path:
    """A model's folder with three checkpoints. `tf` is the tensorflow module."""
    return made_once("camera-model", partial(_write_model, tf)) / NAME


def _write_frames(folder: Path) -> None:
    for number, frame in enumerate(_drive(FRAMES, seed=1)[0]):
        Image.fromarray(frame).save(folder / f"simulated-{number:02}.png")


def _drive(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Frames from places along a lap, a little off the line, and the driver's steering in each."""
    track, random = circuit(), np.random.default_rng(seed)
    along = np.linspace(0, track.length, count, endpoint=False)
    here, ahead, goal = (track.point_at(along + more) @ [1, 1j] for more in (0, 0.1, LOOK_AHEAD))
    facing = np.exp(1j * (np.angle(ahead - here) + random.normal(0, 0.2, count)))
    here = here + 1j * facing * random.uniform(-WIDTH / 4, WIDTH / 4, count)
    frames = np.array([_view(*pose) for pose in zip(here, facing, strict=True)])
    return frames, np.angle((goal - here) / facing, deg=True)


def _view(place: complex, facing: complex) -> np.ndarray:
    """What a level pinhole camera sees of the flat map."""
    below, across = np.ogrid[1 : ROWS - HORIZON + 1, -COLUMNS // 2 : COLUMNS // 2]
    ground = (place + facing * (FOCAL_LENGTH - 1j * across) * CAMERA_HEIGHT / below) * MAP_SCALE
    floor = ndimage.map_coordinates(_map(), [ground.imag, ground.real], order=1, cval=GRASS)
    return np.pad(floor, [(HORIZON, 0), (0, 0)], constant_values=WALL)


@cache
def _map() -> np.ndarray:
    image = Image.new("L", MAP_SIZE, GRASS)
    pen, centre = ImageDraw.Draw(image), [tuple(xy) for xy in circuit().center * MAP_SCALE]
    for shade, width in (BORDER, WIDTH + 0.05), (ROAD, WIDTH - 0.05):
        pen.line([*centre, centre[1]], shade, round(width * MAP_SCALE), joint="curve")
    for dash in zip(centre[::2], centre[1::2], strict=False):
        pen.line(dash, CENTRE, 3)
    return np.asarray(image)


def _write_model(tf: Any, parent: Path) -> None:
    folder = parent / NAME / "model"
    folder.mkdir(parents=True)
    frames, steering = _drive(TRAINING_FRAMES, seed=2)
    angles = np.array([angle for angle, _ in ACTIONS])
    wanted = np.eye(len(ACTIONS))[abs(steering[:, None] - angles).argmin(axis=1)]
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        camera, flat = _convolutions(tf)
        features = session.run(flat, {camera: frames[..., None]})
    # Softmax regression on the last layer alone, which takes a fraction of a second.
    mean, weights = features.mean(axis=0), np.zeros((features.shape[1], len(ACTIONS)))
    centred = features - mean
    rate = 2 / centred.var(axis=0).sum() / len(frames)
    for checkpoint, steps in CHECKPOINTS.items():
        for _ in range(steps):
            weights += 10 * rate * centred.T @ (wanted - special.softmax(centred @ weights, axis=1))
        with tf.Graph().as_default() as graph:
            logits = tf.matmul(_convolutions(tf)[1], weights.astype("f"))
            logits = tf.nn.bias_add(logits, (-mean @ weights).astype("f"))
            tf.nn.softmax(logits, name=f"{SCOPE}/network_1/ppo_head_0/policy")
        (folder / f"model_{checkpoint}.pb").write_bytes(graph.as_graph_def().SerializeToString())
    metadata = {
        "action_space": [{"steering_angle": angle, "speed": speed} for angle, speed in ACTIONS],
        "sensor": ["FRONT_FACING_CAMERA"],
        "simulated": True,
    }
    (folder / "model_metadata.json").write_text(json.dumps(metadata, indent=2))


def _convolutions(tf: Any) -> tuple[Any, Any]:
    """The camera, and two fixed layers that measure how much bright paint lies in each place."""
    name = f"{SCOPE}/network_0/FRONT_FACING_CAMERA/FRONT_FACING_CAMERA"
    camera = tf.compat.v1.placeholder(tf.float32, [None, ROWS, COLUMNS, 1], name)
    shade = tf.nn.conv2d(camera / 255, np.full((2, 2, 1, 1), 1 / 4, "f"), 2, "VALID")
    paint = tf.nn.relu(shade - GRASS / 255)
    places = tf.nn.relu(tf.nn.conv2d(paint, np.full((8, 8, 1, 1), 1 / 8, "f"), 4, "VALID"))
    return camera, tf.reshape(places, [-1, np.prod(places.shape[1:])])
