"""What a model chooses for each frame, and how far that moves with the light or with training."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import ndimage

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.common.wording import listed
from analysis_helpers.sources.files import Source
from analysis_helpers.topics.camera.frames import Frames, load_frames
from analysis_helpers.topics.camera.model import (
    CONTROLS,
    KEPT_NETWORKS,
    CameraModel,
    load_camera_model,
)

ModelLike = Source | CameraModel
T = TypeVar("T")

SAMPLE = 200  # Frames. A share of these is good to about 7 points, and takes seconds to find.


def _exposed(pixels: np.ndarray, gain: float) -> np.ndarray:
    return (pixels * gain).clip(0, 255)


def _blurred(pixels: np.ndarray, sigma: float) -> np.ndarray:
    return ndimage.gaussian_filter(pixels, (sigma, sigma, 0))


# A mild and a strong case of each. A blur's size is its sigma, in the model's own pixels.
CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "50% darker": partial(_exposed, gain=0.5),
    "25% darker": partial(_exposed, gain=0.75),
    "25% brighter": partial(_exposed, gain=1.25),
    "50% brighter": partial(_exposed, gain=1.5),
    "1 px blur": partial(_blurred, sigma=1),
    "3 px blur": partial(_blurred, sigma=3),
}


def action_probabilities(model: ModelLike, frames: Any) -> pd.DataFrame:
    """A row per frame, and a column per action: its probability, from 0 to 1.

    A continuous model has its mean `steering` (degrees, left is positive) and `speed` (m/s). With
    no model_metadata.json these are `relative_steering` and `relative_speed`, from -1 to 1.
    `model` is as for `load_camera_model`, and `frames` as for `load_frames`.
    """
    model, frames = load_camera_model(model), load_frames(frames)
    table = pd.DataFrame(model.network.predict(frames.pixels), pd.Index(frames.names, name="frame"))
    if model.network.discrete:
        table.columns.name = "action"
    elif model.space.continuous:
        low, high = np.transpose([getattr(model.space, control) for control in CONTROLS])
        table = (low + (table + 1) / 2 * (high - low)).set_axis(list(CONTROLS), axis=1)
    else:
        table.columns = [f"relative_{control}" for control in CONTROLS]
    return _named(table, model)


def attention_map(model: ModelLike, frame: Any, action: int | str | None = None) -> np.ndarray:
    """Grad-CAM: 120 by 160 values from 0 to 1, high where the frame favours an action.

    `action` is its number, and by default the likeliest. For a continuous model it is "steering"
    (the default) or "speed", and the map is high where the frame pushes that the way that it goes.
    """
    model, frame = load_camera_model(model), one_frame(frame)
    action = explained_action(model, frame, action)
    position = list(model.actions).index(action)
    return model.network.attention(frame.pixels[0], position, leaning(model, frame, action))


def frame_sensitivity(model: ModelLike, frames: Any) -> pd.DataFrame:
    """A row for each way of making the frames darker, brighter or blurred: how the choice moves.

    `changed` is the percentage of frames whose likeliest action changes, and `probability_moved`
    the mean percentage of probability that goes to other actions. `steering_shift` (degrees) and
    `speed_shift` (m/s) are the mean size of the change in what the car would do. A column that
    the model cannot give is left out. Of many frames, 200 evenly spaced ones are used.
    """
    model, frames = load_camera_model(model), sampled_frames(frames)
    before = action_probabilities(model, frames)
    rows = {}
    for name, change in CHANGES.items():
        altered = Frames(frames.names, [change(pixels) for pixels in frames.pixels])
        rows[name] = _shift(model, before, action_probabilities(model, altered))
    return _named(pd.DataFrame(rows).T.rename_axis("change"), model)


def checkpoint_shift(model: ModelLike, frames: Any) -> pd.DataFrame:
    """A row per checkpoint: how far its choices are from those of the checkpoint in view.

    The columns are those of `frame_sensitivity`, and `confidence`: the mean probability of the
    likeliest action, in percent. Of many checkpoints, six evenly spaced ones are used.
    """
    model, frames = load_camera_model(model), sampled_frames(frames)
    reference = action_probabilities(model, frames)
    rows = {}
    for other in compared_checkpoints(model):
        table = reference if other == model else action_probabilities(other, frames)
        sure = {"confidence": 100 * table.max(axis=1).mean()} if model.network.discrete else {}
        rows[other.checkpoint] = sure | _shift(model, reference, table)
    return _named(pd.DataFrame(rows).T.rename_axis("checkpoint"), model)


def compared_checkpoints(model: CameraModel) -> list[CameraModel]:
    """The checkpoint in view, among others that are spread over the model's training."""
    others = [number for number in model.checkpoints if number != model.checkpoint]
    if not others:
        raise NoDataError(
            "The source holds one checkpoint, so there is none to compare. A model's own folder "
            "keeps several, as model/model_N.pb."
        )
    shown = [model.checkpoint, *_spread(others, KEPT_NETWORKS - 1)]
    return [model.at(number) for number in model.checkpoints if number in shown]


def sampled_frames(frames: Any) -> Frames:
    frames = load_frames(frames)
    return Frames(_spread(frames.names, SAMPLE), _spread(frames.pixels, SAMPLE))


def one_frame(frame: Any) -> Frames:
    frames = load_frames(frame)
    if len(frames) > 1:
        raise PitwallError(
            f"This needs one frame, not {len(frames):,}. Pick one, as in ah.load_frames(...)[0]."
        )
    return frames


def explained_action(model: CameraModel, frame: Frames, action: int | str | None) -> int | str:
    """The key in `model.actions` that `action` names or is the position of."""
    keys = list(model.actions)
    if action is None:
        return keys[model.network.predict(frame.pixels).argmax() if model.network.discrete else 0]
    for position, key in enumerate(keys):
        if str(action) in (str(key), str(position)):
            return key
    held = f"0-{len(keys) - 1}" if model.network.discrete else listed(map(repr, keys))
    raise PitwallError(f"No action {action!r} in {model.name}. It has {held}.")


def leaning(model: CameraModel, frame: Frames, action: int | str) -> int:
    """-1 for steering to the right, or a speed below the middle of its range. Otherwise 1."""
    if action == "steering":
        return -1 if action_probabilities(model, frame).iloc[0, 0] < 0 else 1
    return -1 if action == "speed" and model.network.predict(frame.pixels)[0, 1] < 0 else 1


def _shift(model: CameraModel, before: pd.DataFrame, after: pd.DataFrame) -> dict[str, float]:
    first, second = before.to_numpy(), after.to_numpy()
    if not model.network.discrete:
        return dict(zip(before.columns + "_shift", abs(second - first).mean(axis=0), strict=True))
    old, new = first.argmax(axis=1), second.argmax(axis=1)  # A racing car takes the likeliest.
    shift = {
        "changed": 100 * np.mean(old != new),
        "probability_moved": 100 * abs(second - first).sum(axis=1).mean() / 2,  # Total variation.
    }
    if model.space.actions:
        actions = np.array(model.space.actions)
        shift["steering_shift"], shift["speed_shift"] = abs(actions[new] - actions[old]).mean(0)
    return shift


def _spread(items: Sequence[T], most: int) -> list[T]:
    return [items[round(at)] for at in np.linspace(0, len(items) - 1, min(most, len(items)))]


def _named(table: pd.DataFrame, model: CameraModel) -> pd.DataFrame:
    table.attrs |= {"model": model.label, "assumptions": model.assumptions}
    return table
