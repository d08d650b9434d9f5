"""Train a driver on a reward, and race it."""

from collections.abc import Callable

import numpy as np

from analysis_helpers.topics.reward.preview.driver import Batch, Driver
from analysis_helpers.topics.reward.preview.fleet import Fleet, Row
from analysis_helpers.topics.reward.preview.inputs import Commands
from analysis_helpers.topics.reward.preview.payer import Payer

CARS, STEPS, BATCHES = 128, 64, 70  # 573,440 steps: about ten hours of one real worker.
# The race drops every action that is less likely than this share of the likeliest (min-p sampling).
# A clear choice is then always taken, and one that the reward leaves open stays mixed.
LEAST_SHARE = 0.2


def train(
    fleet: Fleet,
    commands: Commands,
    payer: Payer,
    discount: float,
    effort: float,
    progress: Callable[[float], None],
) -> Driver:
    """No step depends on its reward, so a whole batch is driven first and then paid."""
    copies, batches = payer.copies(fleet.size), max(round(BATCHES * effort), 1)
    driver = Driver(fleet.view().shape[1], commands.table, discount, fleet.random)
    for number in range(batches):
        progress(number / batches)
        views, chosen, driven = [fleet.view()], [], []
        for _ in range(STEPS):
            chosen.append(driver.sample(driver.probabilities(views[-1])))
            driven.append(fleet.drive(commands.table[chosen[-1]]))
            views.append(fleet.view())
        rows = _by_car(driven)
        rewards = payer.pay(copies, rows)
        batch = Batch(np.array(views), np.array(chosen), rewards.T, rows.done.T)
        driver.learn(batch, number / batches)
    return driver


def race(fleet: Fleet, commands: Commands, driver: Driver) -> tuple[Row, np.ndarray]:
    """The first episode of each car, one after another, and the action that each step took."""
    driven, chosen, racing = [fleet.standing()], [], [np.full(fleet.size, True)]
    while (going := racing[-1] & ~driven[-1].done).any():
        probabilities = driver.probabilities(fleet.view())
        likely = probabilities > LEAST_SHARE * probabilities.max(axis=1, keepdims=True)
        chosen.append(driver.sample(probabilities * likely))
        driven.append(fleet.drive(commands.around(chosen[-1], probabilities)))
        racing.append(going)
    # The simulator logs an action on the `prepare` row too, though it holds the car.
    driven[0] = driven[0]._replace(steering=driven[1].steering, throttle=driven[1].throttle)
    kept = np.transpose(racing)
    rows = Row(*(values[kept] for values in _by_car(driven)))
    return rows, np.transpose([chosen[0], *chosen])[kept]


def _by_car(driven: list[Row]) -> Row:
    """Arrays of cars by steps."""
    return Row(*(np.stack(values, axis=1) for values in zip(*driven, strict=True)))
