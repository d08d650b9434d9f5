"""Where a model looks, what it chooses, and how both move."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from analysis_helpers.common.wording import listed, marked
from analysis_helpers.display import style
from analysis_helpers.topics.camera import choices
from analysis_helpers.topics.camera.choices import ModelLike
from analysis_helpers.topics.camera.frames import Frames
from analysis_helpers.topics.camera.model import CONTROLS, CameraModel, load_camera_model

# Clear where nothing counts, so that the frame shows through.
HEAT = ListedColormap(
    np.c_[colormaps["plasma"](np.linspace(0.2, 1, 256))[:, :3], np.linspace(0, 0.8, 256) ** 0.7]
)
HEAT_LABEL = "Attention (1 = the frame's most)"
BLANK = "Nothing in the frame\nfavours this"
WAYS: dict[tuple[int | str, int], str] = {
    ("steering", 1): "steering left",
    ("steering", -1): "steering right",
    ("speed", 1): "going fast",
    ("speed", -1): "going slowly",
}
UNITS = {
    "steering": "Steering (°, left is +)",
    "speed": "Speed (m/s)",
    "relative_steering": "Steering (-1 to 1, left is +)",
    "relative_speed": "Speed (-1 to 1)",
}
# Each axis's label, and the least that it reaches, so that a small change has a short bar.
SHIFTS = {
    "changed": ("Frames with another action (%)", 100),
    "steering_shift": ("Mean change in steering (°)", 15),
    "speed_shift": ("Mean change in speed (m/s)", 1),
    "relative_steering_shift": ("Mean change in steering (on -1 to 1)", 0.5),
    "relative_speed_shift": ("Mean change in speed (on -1 to 1)", 0.5),
}


def plot_attention(model: ModelLike, frame: Any, action: int | str | None = None) -> Figure:
    """The frame as the model gets it, under its `attention_map`, beside what it chooses."""
    model, frame = load_camera_model(model), choices.one_frame(frame)
    action = choices.explained_action(model, frame, action)
    row = choices.action_probabilities(model, frame).iloc[0]
    height = max(4.4, 1.3 + 0.15 * len(row))
    figure = style.blank_figure((style.WIDTH, height), "constrained")
    grid = figure.add_gridspec(1 if model.network.discrete else 2, 2, width_ratios=(3, 2))
    ax = figure.add_subplot(grid[:, 0])
    _heat_bar(_draw_attention(ax, model, frame, action), [ax])
    _title(ax, f"What favours {_wording(model, frame, action)}")
    if model.network.discrete:
        bars = figure.add_subplot(grid[1])
        _draw_probabilities(bars, model, row, action)
        _title(bars, f"It would take action {row.idxmax()}")
    else:
        means = [figure.add_subplot(grid[at, 1]) for at in range(len(CONTROLS))]
        _draw_means(means, model, row)
        _title(means[0], "What it would do")
    _name(figure, model, model.label, frame)
    return figure


def plot_checkpoint_attention(
    model: ModelLike, frame: Any, action: int | str | None = None
) -> Figure:
    """A column per checkpoint: its attention for one action, above its choice for that frame."""
    model, frame = load_camera_model(model), choices.one_frame(frame)
    action = choices.explained_action(model, frame, action)
    models = choices.compared_checkpoints(model)
    rows = [choices.action_probabilities(each, frame).iloc[0] for each in models]
    discrete = model.network.discrete
    heights = [min(2.2, 6 / len(models)), *([0.5 + 0.15 * len(rows[0])] if discrete else [0.8] * 2)]
    figure = style.blank_figure((style.WIDTH, sum(heights) + 1.6), "constrained")
    axes = figure.subplots(len(heights), len(models), squeeze=False, height_ratios=heights)
    for each, row, (top, *below) in zip(models, rows, axes.T, strict=True):
        heat = _draw_attention(top, each, frame, action)
        weight = "bold" if each == model else "normal"
        top.set_title(f"Checkpoint {each.checkpoint}", size=9.5, weight=weight)
        if discrete:
            _draw_probabilities(below[0], each, row, action)
            below[0].tick_params(labelleft=each is models[0])
        else:
            _draw_means(below, each, row)
            top.set_xlabel(_wording(each, frame, action), size=9)
    _heat_bar(heat, list(axes[0]), "Attention")
    what = f"action {model.actions[action]}" if discrete else f"its {action}"
    figure.suptitle(f"What favours {what}, by checkpoint", x=0.01, ha="left", weight="bold")
    _name(figure, model, marked(model.name, model.simulated), frame)
    return figure


def plot_sensitivity(model: ModelLike, frames: Any) -> Figure:
    """`frame_sensitivity` as bars, under an example of each change to a frame."""
    model, frames = load_camera_model(model), choices.sampled_frames(frames)
    table = choices.frame_sensitivity(model, frames)
    table = table[[column for column in SHIFTS if column in table]]
    figure = style.blank_figure((style.WIDTH, 4.6), "constrained")
    grid = figure.add_gridspec(2, height_ratios=(1, 2))
    above: Any = figure.add_subfigure(grid[0])
    below: Any = figure.add_subfigure(grid[1])
    examples = {"unchanged": frames.pixels[0]}
    examples |= {name: change(frames.pixels[0]) for name, change in choices.CHANGES.items()}
    for ax, (name, pixels) in zip(above.subplots(1, len(examples)), examples.items(), strict=True):
        _draw_frame(ax, pixels)
        ax.set_title(name, size=9)
    panels = below.subplots(1, table.shape[1], sharey=True, squeeze=False)[0]
    for ax, (column, values) in zip(panels, table.items(), strict=True):
        bars = ax.barh(table.index, values, color=style.BLUE)
        ax.bar_label(bars, fmt="{:.0f}" if column == "changed" else "{:.2f}", size=8.5, padding=2)
        label, reach = SHIFTS[str(column)]
        style.label(ax, "", label, grid=False)
        ax.set(xlim=(0, 1.15 * max(reach, values.max())), ylim=(len(table) - 0.5, -0.5))
    moved = table.iloc[:, 0]
    worst = listed(moved.index[moved == moved.max()], most=3)
    title = f"most for {worst}" if moved.any() else "not at all"
    figure.suptitle(
        f"How far the choice moves with light and blur: {title}", x=0.01, ha="left", weight="bold"
    )
    _name(figure, model, model.label, frames)
    return figure


def _draw_frame(ax: Axes, pixels: np.ndarray) -> None:
    ax.imshow(pixels[..., 0], cmap="gray", vmin=0, vmax=255)
    ax.set(xticks=[], yticks=[])


def _draw_attention(ax: Axes, model: CameraModel, frame: Frames, action: int | str) -> AxesImage:
    heat = choices.attention_map(model, frame, action)
    _draw_frame(ax, frame.pixels[0])
    if not heat.any():
        look: dict[str, Any] = {"size": 8.5, "ha": "center", "backgroundcolor": "white"}
        ax.text(0.5, 0.5, BLANK, transform=ax.transAxes, **look)
    return ax.imshow(heat, cmap=HEAT, vmin=0, vmax=1)


def _heat_bar(heat: AxesImage, axes: list[Axes], text: str = HEAT_LABEL) -> None:
    bar = axes[0].figure.colorbar(
        heat, ax=axes, shrink=0.8, pad=0.02, panchor=False, ticks=[0, 0.5, 1]
    )
    bar.set_label(text, size=9)
    bar.ax.tick_params(labelsize=8.5, length=2)


def _draw_probabilities(ax: Axes, model: CameraModel, row: pd.Series, action: int | str) -> None:
    colours = [style.ORANGE if each == action else style.BLUE for each in row.index]
    bars = ax.barh(list(model.actions.values()), 100 * row, color=colours)
    ax.bar_label(bars, fmt=lambda share: f"{share:.0f}" if round(share) else "", size=8, padding=2)
    style.label(ax, "", "Probability (%)", grid=False)
    ax.set(xlim=(0, 115), xticks=[0, 50, 100], ylim=(len(row) - 0.5, -0.5))


def _draw_means(axes: list[Axes], model: CameraModel, row: pd.Series) -> None:
    """Each control's mean as a point on its range. Left is on the left."""
    for ax, control, (column, mean) in zip(axes, CONTROLS, row.items(), strict=True):
        low, high = getattr(model.space, control) or (-1, 1)
        margin = 0.12 * (high - low)
        ax.hlines(0, low, high, color=style.PALE, linewidth=6)
        ax.plot(mean, 0, "o", color=style.BLUE, markersize=9)
        ax.annotate(f"{mean:.2f}", (mean, 0), (0, 8), textcoords="offset points", ha="center")
        style.label(ax, "", UNITS[str(column)], grid=False)
        ax.spines["left"].set_visible(False)
        ax.set(xlim=(low - margin, high + margin), xticks=[low, (low + high) / 2, high])
        ax.set(ylim=(-0.5, 1.5), yticks=[])
        ax.xaxis.set_inverted(control == "steering")


def _wording(model: CameraModel, frame: Frames, action: int | str) -> str:
    """What an attention map explains."""
    if model.network.discrete:
        return f"action {model.actions[action]}"
    return WAYS[action, choices.leaning(model, frame, action)]


def _title(ax: Axes, text: str) -> None:
    ax.set_title(text, loc="left", size=11, weight="bold", color=style.INK)


def _name(figure: Figure, model: CameraModel, *names: object) -> None:
    """Say under the chart whose it is, and what was assumed."""
    lines = ["  ·  ".join(style.plain(name, 70) for name in names)]
    lines += textwrap.wrap(" ".join(model.assumptions), 160)
    figure.supxlabel("\n".join(lines), x=0.01, ha="left", size=8.5, color=style.INK)
