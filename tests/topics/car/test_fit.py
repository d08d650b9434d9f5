import cmath
import math

import numpy as np
import pytest

import analysis_helpers as ah
from analysis_helpers.topics.car.fit import WINDOW, _split, car_for
from analysis_helpers.topics.car.model import Car
from analysis_helpers.topics.car.servo import NO_KICK, RAMPED, STEPPED
from tests.circuit import circuit, drive, write_run

ACCELERATION, STEERING_LAG, WHEELBASE, GRIP = 2.0, 0.3, 0.35, 3.5


def planted_episode(number, random, steps=100, parts=10):
    """A plain bicycle with a step of delay, in small time steps. It shares no code with Car."""
    axle, heading, speed, wheels, acting, rows = 0j, 0.0, 0.0, 0.0, (0, 0), []
    command, dt = (0, 2), 1 / 15 / parts
    for step in range(1, steps + 1):
        if random.random() < 0.2:
            command = random.choice([-30, -10, 0, 10, 30]), random.choice([1.0, 2.0, 3.0])
        for _ in range(parts):
            speed += min(max((acting[1] - speed) / 0.1, -ACCELERATION), ACCELERATION) * dt
            wheels += (math.radians(acting[0]) - wheels) / STEERING_LAG * dt
            most = GRIP / max(speed, 0.01)
            heading += min(max(speed * wheels / WHEELBASE, -most), most) * dt
            axle += speed * cmath.exp(1j * heading) * dt
        acting, point = command, axle + 0.222 * cmath.exp(1j * heading)
        pose = point.real, point.imag, math.degrees(cmath.phase(cmath.exp(1j * heading)))
        clock = 60 * number + step / 15
        status = "in_progress" if step < steps else "off_track"
        row = 0, 1.0, step == steps, True, step / 10, 0, 20.0, clock, status, 0.0
        rows.append([number, float(step), *pose, *command, *row])
    return rows


def test_a_planted_car_is_recovered(tmp_path):
    random = np.random.default_rng(0)
    run = write_run(tmp_path, None, [[planted_episode(number, random) for number in range(6)]])
    run.steps.loc[50, "time"] = np.nan  # It costs only the stretches that hold it.
    car = ah.fit_car(run)
    assert car.acceleration == pytest.approx(ACCELERATION, rel=0.1)
    assert car.grip == pytest.approx(GRIP, rel=0.15)
    assert car.turn_radius == pytest.approx(WHEELBASE / math.radians(30), rel=0.15)
    assert car.lag == pytest.approx(1 / 15 + STEERING_LAG, abs=0.08)
    assert 0 < car.error < 0.05 and car.slew == NO_KICK
    assert f"{100 * car.error:.0f} cm" in str(car)


def test_the_error_comes_from_steps_that_the_fit_never_saw():
    seen, unseen = _split(np.r_[0:700, 750:2000])
    rows = [set((first[:, None] + np.arange(WINDOW)).flat) for first in (seen, unseen)]
    assert len(unseen) > 200
    assert not rows[0] & rows[1]


def test_too_short_a_run_gets_a_sentence_or_the_default_car(tmp_path):
    track = circuit()
    run = write_run(tmp_path, track, [[drive(track, 0, share=0.2)]])
    with pytest.raises(ah.NoDataError, match="too little unbroken driving"):
        ah.fit_car(run)
    assert car_for(run) == car_for(track) == Car()
    with pytest.raises(ah.PitwallError, match="takes a run"):
        ah.fit_car("demo")


@pytest.mark.parametrize(
    ("source", "slew"),
    [("deepracer/2022-drfc-1-worker", STEPPED), ("more/renamed-archives", RAMPED)],
)
def test_a_real_servo_has_the_lag_of_the_simulators_gains(samples, source, slew):
    car = ah.fit_car(ah.load_runs(samples / source)[0])
    assert car.slew == slew and car.error < 0.08
    assert car.steering_lag == pytest.approx(0.5 / 1.0, rel=0.15)  # The gains: d over p.


def test_a_real_car_is_followed_into_another_job(samples):
    training, evaluation = ah.load_runs(samples / "deepracer" / "2022-drfc-1-worker")[:2]
    car, steps = ah.fit_car(training), evaluation.steps.query("episode == 0")
    misses = []
    for row in range(10, len(steps) - 15, 5):
        following = steps.iloc[row : row + 15]
        driven = car.drive(steps.iloc[:row], following[["steering", "throttle"]])
        misses.append(math.dist(driven[["x", "y"]].iloc[-1], following[["x", "y"]].iloc[-1]))
    assert np.median(misses) < 0.1
    assert car.lag > 0.5
