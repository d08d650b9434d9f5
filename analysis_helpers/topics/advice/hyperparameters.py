"""Changes to hyperparameters, each only where the trainer's own figures support it."""

import numpy as np
import pandas as pd

from analysis_helpers.run.measures import run_discount
from analysis_helpers.run.platform_limits import HYPERPARAMETERS
from analysis_helpers.run.run import Run
from analysis_helpers.run.sections import sections
from analysis_helpers.run.steps import STEP_SECONDS
from analysis_helpers.topics.advice.step import Change
from analysis_helpers.topics.training.collapses import last_collapse
from analysis_helpers.topics.training.performance import pace_or_usual

LATE_UPDATES = 5  # Iterations over which the trainer's figures are averaged.
USUAL_KL, HIGH_KL = 0.01, 0.1  # Nats an update: PPO's usual target, and ten times that.
# A spike is this many times the earlier median, in the last iterations before a collapse.
KL_SPIKE, SPIKE_ITERATIONS = 3, 2
LOW_ENTROPY = 0.25  # Of an untrained policy's. It has all but stopped exploring.
RATE_CUT = 3  # The usual step between learning rates that are worth trying.
LEAST_RATE, MOST_RATE = HYPERPARAMETERS["lr"]
DEFAULT_ENTROPY, MOST_ENTROPY = 0.01, HYPERPARAMETERS["beta_entropy"].high
# Of the time from one corner to the next. Real runs learnt well at 0.95, which sees about half.
SHORT_SIGHT = 0.4


def lower_learning_rate(run: Run) -> Change | None:
    """After a collapse that followed a spike in KL divergence, or while that stays high."""
    rate, divergence = _setting(run, "lr"), _by_iteration(run, "kl_divergence")
    if rate is None or rate <= LEAST_RATE or divergence.empty:
        return None
    late, evidence = divergence.tail(LATE_UPDATES).mean(), ""
    if late > HIGH_KL:
        evidence = (
            f"Its updates are too large: KL divergence is {late:.2f}, where {USUAL_KL} is usual."
        )
    if collapse := last_collapse(run):
        # An update makes the checkpoint that drives the next iteration.
        earlier = divergence.loc[: collapse.first - SPIKE_ITERATIONS - 1].median()
        spike = divergence.loc[collapse.first - SPIKE_ITERATIONS : collapse.first].max()
        if spike > KL_SPIKE * earlier:
            evidence = (
                f"One update was too large: KL divergence leapt from {earlier:.2g} to {spike:.2g} "
                f"as it collapsed at iteration {collapse.first}."
            )
    if not evidence:
        return None
    new = float(f"{np.clip(rate / RATE_CUT, LEAST_RATE, MOST_RATE):.1g}")
    old_words, new_words = (np.format_float_positional(each) for each in (rate, new))
    text = f"Lower the learning rate (lr) from {old_words} to {new_words}."
    return Change("hyperparameters", "a lower learning rate", text, evidence, {"lr": new})


def more_entropy(run: Run) -> Change | None:
    """If it has stopped exploring."""
    beta, entropy = _setting(run, "beta_entropy"), _by_iteration(run, "entropy")
    if beta is None or beta >= MOST_ENTROPY or len(entropy) < LATE_UPDATES:
        return None
    actions = len(run.settings.space.actions)
    # A clone starts with what its parent had left, but equal chances have a known entropy.
    untrained = np.log(actions) if actions else entropy.iloc[0]
    late = entropy.tail(LATE_UPDATES).mean()
    if not late < LOW_ENTROPY * untrained or untrained <= 0:
        return None
    new = min(max(2 * beta, DEFAULT_ENTROPY), MOST_ENTROPY)
    return Change(
        "hyperparameters",
        "more exploration",
        f"Raise beta_entropy from {beta:g} to {new:g}.",
        f"It has stopped trying other actions: entropy is {late:.2f}, down from {untrained:.2f}.",
        {"beta_entropy": new},
    )


def longer_discount(run: Run) -> Change | None:
    """If its horizon, 1 / (1 - discount) steps, ends well before the next corner."""
    discount, lap = run_discount(run), pace_or_usual(run).lap
    if discount is None or discount == 1 or np.isnan(lap) or run.track is None:
        return None
    between_corners = lap / max((sections(run)["kind"] == "corner").sum(), 1)
    horizon = STEP_SECONDS / (1 - discount)
    if horizon >= SHORT_SIGHT * between_corners:
        return None
    new = round(float(1 - STEP_SECONDS / between_corners), 3)
    return Change(
        "hyperparameters",
        "a higher discount factor",
        f"Raise discount_factor from {discount:g} to {new:g}.",
        f"It looks only {horizon:.1f} s ahead, and its corners are {between_corners:.1f} s apart.",
        {"discount_factor": new},
    )


def _setting(run: Run, name: str) -> float | None:
    value = run.settings.hyperparameters.get(name)
    return float(value) if isinstance(value, int | float) and np.isfinite(value) else None


def _by_iteration(run: Run, column: str) -> pd.Series:
    return run.updates.groupby("iteration")[column].mean().dropna()
