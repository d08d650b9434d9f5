"""Learning curves: what the episodes and the trainer show, by iteration."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.display import style
from analysis_helpers.run.run import Run
from analysis_helpers.topics.training import learning

TRENDS = {
    "progress": ("How far it gets", "Progress (% of a lap)"),
    "completion": ("How often it finishes", "Laps finished (%)"),
    "lap_time": ("How fast its laps are", "Lap time (s)"),
    "reward": ("What it earns", "Reward per episode"),
    "time": ("How long it lasts", "Episode time (s)"),
    "speed": ("How fast it drives", "Measured speed (m/s)"),
}
UPDATES = {
    "entropy": ("Entropy: how much it still explores", "Entropy (nats)"),
    "kl_divergence": ("KL divergence: how far the policy moves", "KL divergence (nats)"),
    "surrogate_loss": ("Surrogate loss", "Loss"),
    "learning_rate": ("Learning rate", "Rate"),
}
MAX_DOTS = 60  # More iterations than this would run together as full-size dots.
MAX_EPOCH_DOTS = 600  # More are drawn as a band.


@style.named
def plot_trend(run: Run, value: str = "progress", *, ax: Axes | None = None) -> Axes:
    """One of progress, completion, lap_time, reward, time or speed by iteration, with a band."""
    spread = learning.iteration_spread(run, value)
    ax = style.new_axes(ax)
    x, pool = spread["iteration"], learning.pooling(run)
    # Dots as well as lines, since a value between two gaps has no line.
    dots: dict[str, Any] = {"marker": "o", "markersize": 3 if len(spread) < MAX_DOTS else 1.5}
    ax.plot(x, spread["mean"], color=style.BLUE, label="training", **dots)
    band = "80% interval" if value == "completion" else "middle 80%"
    low, high = spread["low"], spread["high"]
    if len(spread) > 1:
        ax.fill_between(x, low, high, color=style.BLUE, alpha=0.17, linewidth=0, label=band)
    else:
        ax.vlines(x, low, high, color=style.BLUE, alpha=0.17, linewidth=9, label=band)
    if value == "lap_time":
        ax.plot(x, spread["best"], "v", color=style.GREEN, markersize=3.5, label="best")
    if spread["evaluation"].notna().any():
        ax.plot(x, spread["evaluation"], color=style.ORANGE, lw=1.1, label="evaluation", **dots)
    if value in ("progress", "completion"):
        ax.set_ylim(-3, 103)
    pad = max(0.03 * (x.max() - x.min()), 0.5)
    ax.set_xlim(x.min() - pad, x.max() + pad)
    title, unit = TRENDS[value]
    style.label(ax, title, "Iteration" + (f" (pooled by {pool})" if pool > 1 else ""), unit)
    style.whole_numbers(ax)
    style.legend(ax)
    return ax


@style.named
def plot_training(run: Run) -> Figure:
    """All six trends. One that the run cannot show is a sentence in its panel."""
    learning.training_episodes(run)
    figure, axes = style.new_figure(3, 2, size=(style.WIDTH, 8.1))
    for ax, value in zip(axes, TRENDS, strict=True):
        try:
            plot_trend(run, value, ax=ax)
        except NoDataError as error:
            style.label(ax, TRENDS[value][0])
            style.note(ax, str(error))
    return figure


@style.named
def plot_updates(run: Run) -> Figure:
    """The trainer's entropy, KL divergence, loss and learning rate: with each epoch shown."""
    if run.updates.empty:
        if "sac" in (run.settings.algorithm or "").lower():
            raise NoDataError("SAC prints no loss, KL divergence or entropy.")
        raise NoDataError(
            "No policy updates are logged here. They are in the trainer's (SageMaker) log: "
            "put it beside the traces to see entropy, KL divergence and loss."
        )
    figure, axes = style.new_figure(2, 2, size=(style.WIDTH, 5.4), margins=(0.95, 0.2, 0.62, 0.55))
    for ax, (column, (title, unit)) in zip(axes, UPDATES.items(), strict=True):
        groups = run.updates[column].astype(float).groupby(run.updates["iteration"])
        mean = groups.mean()
        size = 3 if len(mean) < MAX_DOTS else 0
        ax.plot(mean, "o-", color=style.BLUE, markersize=size, label="mean of the epochs")
        if len(run.updates) <= MAX_EPOCH_DOTS:
            epochs = run.updates["iteration"], run.updates[column]
            ax.plot(*epochs, ".", color=style.GREY, markersize=2.5, zorder=1, label="each epoch")
        else:
            low, high = groups.min(), groups.max()
            ax.fill_between(mean.index, low, high, alpha=0.17, linewidth=0, label="their range")
        if column == "learning_rate" and mean.max() > 0:
            ax.set_ylim(0, 1.25 * mean.max())
        ax.ticklabel_format(axis="y", style="plain", useOffset=False)
        style.label(ax, title, "Iteration", unit)
        style.whole_numbers(ax)
        style.legend(ax)
    return figure
