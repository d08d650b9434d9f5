"""The decision, on runs whose figures are set exactly."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import analysis_helpers as ah
from analysis_helpers.demo.scenario import Scenario
from analysis_helpers.topics.training.collapses import collapses
from analysis_helpers.topics.training.stage import stage_of
from tests.topics.advice.test_checkpoints import LAP, files
from tests.topics.training.test_trends import DOUBLING, FASTER, HALVING, SLOWER, ZIGZAG
from tests.writers import drive, log_text, write

CRASH = "Traceback (most recent call last):\nMemoryError\n"


@pytest.fixture(scope="module")
def reaching(scored):
    """Builds a run whose episodes get this many percent of the way round, by iteration."""

    def build(progress, **fields):
        run = scored(np.zeros(len(progress)), np.nan, **fields)
        reached = np.asarray(progress, float)[run.metrics["iteration"]]
        return replace(run, metrics=run.metrics.assign(progress=reached, outcome="off_track"))

    return build


def with_settings(run, **fields):
    return replace(run, settings=replace(run.settings, **fields))


def updates(kl=0.02, entropy=2.0):
    return pd.DataFrame({"iteration": range(20), "kl_divergence": kl, "entropy": entropy})


@pytest.mark.parametrize(
    ("exits", "lap", "action", "words"),
    [
        (
            HALVING,
            10.0,
            "continue",
            "goes off the track 2.0 times a lap in training, down from 4.0",
        ),
        (HALVING, SLOWER, "continue", "still learning"),
        (1.0, FASTER, "continue", "once up to speed, a lap takes 9.00 s, down from 10.00 s"),
        (DOUBLING / 2, FASTER, "clone", "2.0 times a lap in training, up from 1.0"),
        (DOUBLING / 16, FASTER, "continue", "getting faster"),  # Exits are too few to matter.
        (HALVING / 12, SLOWER, "race", "getting slower"),
        (1.5, 10.0, "clone", "on this plateau, 10 more iterations would save at most"),
        (0.02, 10.0, "race", "on this plateau"),
    ],
)
def test_the_decision_follows_the_two_trends(scored, exits, lap, action, words):
    step = ah.next_step(scored(exits, lap, episodes=400))
    assert step.action == action and words in step.text
    assert bool(step.changes) == (action != "continue")


@pytest.mark.parametrize(("iterations", "episodes"), [(11, 100), (20, 10)])
def test_a_plateau_takes_enough_iterations_and_episodes(scored, iterations, episodes):
    step = ah.next_step(scored(1.0, iterations=iterations, episodes=episodes))
    assert step.action == "continue" and "needs longer" in step.text


def test_a_car_that_is_paid_to_slow_down_gets_a_reward_for_speed(simulated, monkeypatch):
    steady = Scenario.checkpoints

    def slowing(scenario):
        return steady(scenario).assign(pace=np.linspace(1, 0.8, scenario.iterations))

    monkeypatch.setattr(Scenario, "checkpoints", slowing)
    # With seed 0 its steady exits rise by chance.
    run = simulated(name="slowing", seed=1, iterations=14, learns=False, exits=1.5, reward="slow")
    step = ah.next_step(run)
    assert stage_of(run) == "slower"
    assert step.action == "clone" and "its reward pays for that" in step.text
    assert [change.name for change in step.changes] == ["a bonus for speed"]


def test_a_gain_just_before_the_window_puts_off_a_plateau(scored):
    lap = 10 + 0.2 * np.resize(ZIGZAG, 40)
    assert ah.next_step(scored(0, lap)).action == "race"
    lap[:24] += np.linspace(3, 0, 24) ** 0.5 * 0.9
    assert "needs longer" in ah.next_step(scored(0, lap)).text


def test_the_most_that_training_can_gain_is_the_end_of_the_trends_interval(scored):
    run = scored(0, 10 + 0.3 * ZIGZAG)
    at_best = -3 * ah.findings(run).set_index("topic")["low"]["pace_trend"]
    told = float(ah.next_step(run).text.split("at most ")[1].split()[0])
    assert at_best > 1 and told == pytest.approx(at_best, abs=0.2)


def test_only_a_new_model_that_never_learnt_is_restarted(reaching, scored):
    step = ah.next_step(reaching([8] * 25))
    assert (step.action, step.checkpoint) == ("restart", None) and "8% of the way" in step.text
    assert ah.next_step(reaching([8] * 19)).action == "continue"
    assert ah.next_step(reaching([8] * 14, episodes=100)).action == "continue"
    learnt_a_little = ah.next_step(reaching([*np.linspace(5, 9, 10), *[9] * 30]))
    assert learnt_a_little.action == "clone" and "stopped getting further" in learnt_a_little.text
    assert ah.next_step(with_settings(scored(6.0), first_checkpoint=40)).action == "clone"


@pytest.mark.parametrize(
    ("progress", "expected"),
    [
        ([83] * 9 + [1, 30, 80, 83], [(9, 10, True, 83, 1)]),
        ([83] * 9 + [1, 83], [(9, 9, True, 83, 1)]),
        ([83] * 9 + [1, 30, 80], [(9, 10, False, 83, 1)]),  # One good iteration can be luck.
        ([83] * 9 + [55, 40, 35, 35], [(9, 12, False, 83, 35)]),
        ([83, 2, 2], [(1, 2, False, 83, 2)]),
        ([83] * 9 + [40, 83], []),
        ([12] * 9 + [3], []),  # Within chance.
        ([70, 40, 75, 45, 80, 40, 75, 80, 70, 15], []),  # Within its usual scatter.
    ],
)
def test_a_collapse_is_dated_and_sized(reaching, progress, expected):
    assert collapses(reaching(progress)) == [pytest.approx(each) for each in expected]


def test_a_recovery_does_not_pass_for_learning(simulated):
    run = simulated(learns=False, exits=0.35, wrecked=range(16, 19))
    found, step = ah.findings(run).set_index("topic"), ah.next_step(run)
    assert "improving" not in found["verdict"].tolist() and step.action != "continue"
    assert found["text"]["completion_trend"].startswith(
        "It collapsed at iteration 16, and had recovered by iteration 19."
    )
    assert "recovered from a collapse at iteration 16" in step.text


def test_a_collapse_after_a_spike_goes_back_with_a_lower_rate(simulated):
    run = simulated(iterations=14, learns=False, wrecked=range(10, 14))
    step = ah.next_step(run)
    assert (step.action, step.alias) == ("clone", "best") and step.checkpoint < 10
    assert "collapsed at iteration 10" in step.text
    assert [change.values for change in step.changes] == [{"lr": 0.0001}]
    assert not ah.next_step(replace(run, updates=run.updates.assign(kl_divergence=0.02))).changes


@pytest.mark.parametrize(
    ("figures", "values"),
    [
        (updates(kl=0.2), [{"lr": 0.0001}]),
        (updates(entropy=0.6), [{"beta_entropy": 0.02}]),  # Of log(15) = 2.7.
        (updates(kl=0.09, entropy=0.7), []),
    ],
)
def test_hyperparameters_change_only_on_the_trainers_figures(scored, figures, values):
    run = scored(2.0, updates=figures)
    assert [c.values for c in ah.next_step(run).changes if c.kind == "hyperparameters"] == values
    unknown = ah.next_step(with_settings(run, hyperparameters={}))
    assert "hyperparameters" not in [change.kind for change in unknown.changes]


def test_a_short_discount_is_raised_to_reach_the_next_corner(simulated):
    run = simulated(learns=False, exits=1.5, iterations=14)
    short = ah.next_step(with_settings(run, hyperparameters={"discount_factor": 0.8})).changes[0]
    steps_between_corners = 15 * ah.pace_estimate(run)["flying_lap"] / 6
    assert 1 / (1 - short.values["discount_factor"]) == pytest.approx(steps_between_corners, 0.05)
    assert [change.kind for change in ah.next_step(run).changes] == ["actions", "reward"]


def test_actions_keep_their_index_and_steering(scored, demo):
    values = ah.next_step(scored(0.0)).changes[0].values
    assert values == {
        index: {"steering_angle": old.steering, "speed": pytest.approx(1.1 * old.speed)}
        for index, old in enumerate(demo.settings.space.actions)
    }


@pytest.mark.parametrize(
    ("exits", "speeds", "expected"),
    [
        (0.0, (1, 3.9), (1.1, 4)),
        (0.0, (1, 4), None),
        (2.0, (0.5, 2), (0.5, 1.8)),
        (2.0, (0.5, 1), None),
    ],
)
def test_speeds_stay_within_what_the_platforms_accept(scored, exits, speeds, expected):
    def ends(pair):
        return dict(zip(["low", "high"], pair, strict=True))

    space = {"steering_angle": ends((-30, 30)), "speed": ends(speeds)}
    step = ah.next_step(with_settings(scored(exits), action_space=space))
    values = [change.values for change in step.changes if change.kind == "actions"]
    assert values == ([{"speed": ends(expected)}] if expected else [])


def test_starts_move_to_just_before_the_dangerous_corner(simulated):
    run = simulated(learns=False, exits=1.5, dangerous_corner="T3")
    starts, reward = ah.next_step(run).changes
    corner = ah.sections(run).set_index("section")["start"]["T3"]
    assert corner - starts.values["START_POSITION_OFFSET"] * run.track.length == pytest.approx(
        2, abs=0.2
    )
    assert "its speed is over" in reward.text and "T3" in reward.text
    (way,) = [
        line
        for line in ah.next_step(with_settings(run, platform=None)).how
        if line.startswith("To clone") and "on AWS" in line
    ]
    assert "in the code editor" in way and "Start points and workers cannot" in way
    on_aws = ah.next_step(with_settings(run, platform="droa"))
    assert [change.kind for change in on_aws.changes] == ["reward", "actions"]


@pytest.mark.parametrize(
    ("best", "last", "platform", "words"),
    [
        (2, 4, "drfc", "set DR_EVAL_CHECKPOINT=best."),
        (1, 2, "drfc", "set DR_EVAL_CHECKPOINT=last."),
        (1, 4, "drfc", "`dr-upload-model -c 2 -L`"),
        (2, -1, "drfc", "`dr-upload-model -c 2 -L`"),  # With no evaluation, no name is sure.
        (2, 4, "droa", "submit the model as it is."),
        (1, 2, "droa", "--checkpoint 2`"),
    ],
)
def test_the_way_to_race_it_is_one_that_the_platform_honours(scored, best, last, platform, words):
    run = scored(0, LAP, racing=(0, LAP), checkpoints=files([1, 2, 4], best, last))
    metrics = run.metrics.query(f"phase == 'training' or iteration <= {last}")
    metrics = metrics.assign(progress=np.where(metrics["iteration"] == best, 100, 99))
    step = ah.next_step(with_settings(replace(run, metrics=metrics), platform=platform))
    (way,) = [line for line in step.how if line.startswith("To race checkpoint 2")]
    assert step.checkpoint == 2 and words in way
    assert ("own best, checkpoint 1," in str(step)) == ((best, last) == (1, 4))


def test_a_better_checkpoint_that_is_gone_is_a_footnote(scored):
    step = ah.next_step(scored(0, LAP, checkpoints=files([1, 3, 4], best=1)))
    assert step.checkpoint == 3
    assert step.notes[0].startswith("Checkpoint 2 looks 3.") and "deleted" in step.notes[0]


@pytest.mark.parametrize(
    ("exits", "crashes", "action", "words"),
    [
        (0, 0, "race", "It drove 3 laps with no penalty."),
        (2 / 3, 0, "race", "In 3 laps it went off the track 2 times."),
        (1, 0, "continue", "In 3 laps it went off the track 3 times."),
        (36, 108, "continue", "it crashed 108 times."),
        (36, 100, "continue", "it went off the track 8 times and crashed 100 times."),
    ],
)
def test_an_evaluation_is_judged_by_its_own_laps(scored, exits, crashes, action, words):
    run = scored(exits, iterations=1, episodes=3, kind="evaluation")
    metrics = run.metrics.assign(phase="evaluation", crashes=[crashes, 0, 0])
    step = ah.next_step(replace(run, metrics=metrics))
    assert step.action == action and step.text.endswith(words)


def test_crashes_among_bots_blame_no_corner_and_ask_for_no_speed(simulated):
    run = simulated(learns=False, exits=1.5, dangerous_corner="T3")
    steps, episodes = run.steps.copy(), run.episodes.copy()
    for table, column in (steps, "status"), (episodes, "outcome"):
        table[column] = table[column].astype(str).replace("off_track", "crashed")
    run = with_settings(
        replace(run, steps=steps, episodes=episodes),
        race_type="HEAD_TO_BOT",
        parameters={"RACE_TYPE": "HEAD_TO_BOT"},
    )
    step, found = ah.next_step(run), ah.findings(run).set_index("topic")
    assert step.changes[0].name == "a reward for keeping clear" and "other cars" in step.notes[0]
    assert "found" not in found["verdict"][["exits", "time_loss"]].tolist()
    assert "went off" not in str(step) + " ".join(found["text"]) and "T3" not in str(step)


@pytest.mark.parametrize(("episodes", "when"), [(0, "during start-up"), (3, "after 3 episodes")])
def test_a_job_that_crashed_is_repaired(tmp_path, episodes, when):
    log = log_text(drive(episodes) if episodes else []) + CRASH
    step = ah.next_step(ah.load_run(write(tmp_path, {"a.log": log})))
    assert step.action == "repair" and step.text.endswith(f"It ran out of memory, {when}.")
    assert step.how[0].startswith("Lower the batch size")


def test_a_restart_of_a_job_that_failed_has_the_cure_first(tmp_path, reaching):
    crashed = ah.load_run(write(tmp_path, {"a.log": log_text(drive(3)) + CRASH}))
    step = ah.next_step(replace(reaching([8] * 25), events=crashed.events))
    assert step.action == "restart" and step.text.startswith("Fix what made this job fail, then")
    assert "out of memory" in step.how[0] and "Lower the batch size" in step.how[0]


@pytest.mark.parametrize(
    ("best", "platform", "typed"), [(2, None, False), (1, "drfc", False), (1, "droa", True)]
)
def test_numbering_is_explained_only_if_a_number_is_typed(scored, best, platform, typed):
    run = scored(0, LAP, racing=(0, LAP), checkpoints=files([1, 2, 4], best, 2))
    metrics = run.metrics.query("phase == 'training' or iteration <= 2")
    run = replace(run, metrics=metrics.assign(progress=99 + (metrics["iteration"] == best)))
    step = ah.next_step(with_settings(run, platform=platform, first_checkpoint=None))
    assert ("do not type 2: type 3 plus" in str(step)) == ("PREFIX is" in str(step)) == typed


def test_an_early_checkpoint_is_explained(scored):
    for best, early in (2, True), (18, False):
        step = ah.next_step(scored(0, 10 - (np.arange(20) == best), checkpoints=files([best, 19])))
        assert step.checkpoint == best and ("is an early one" in str(step)) == early


def test_of_several_tracks_the_weakest_gets_more_practice_and_places_name_theirs(simulated):
    layouts = {"workers": 2, "layouts": ("circuit", "loop"), "weak_layout": "loop", "weak_by": 3}
    run = simulated(learns=False, iterations=14, **layouts)
    main, weak = run.tracks
    text, step = ah.findings(run).set_index("topic")["text"], ah.next_step(run)
    assert step.changes[0].kind == "workers" and weak in step.changes[0].text
    assert text[["exits", "checkpoint", "forecast"]].str.endswith(f"That is on {main}.").all()
    assert weak in ah.next_step(run.select(iteration=range(10))).notes[0]
    own = ah.race_forecast(run.select(track=0), checkpoint=step.checkpoint)
    assert ah.race_forecast(run)["exits"].mean() == own["exits"].mean()


@pytest.mark.parametrize("last", [8, 12])
def test_a_worker_that_stops_on_the_easy_track_is_no_collapse(simulated, last):
    layouts = {"workers": 2, "layouts": ("circuit", "loop"), "weak_layout": "loop", "weak_by": 200}
    run = simulated(learns=False, exits=0.1, iterations=14, **layouts)
    part = run.select(episodes=(run.episodes["worker"] == 1) | (run.episodes["iteration"] <= last))
    assert not collapses(part) and "less safe" not in ah.next_step(part).text


def test_crashes_and_going_off_are_counted_apart(scored):
    run = scored(np.r_[HALVING[:-4], [2.0] * 4], episodes=400)
    step = ah.next_step(replace(run, metrics=run.metrics.assign(crashes=run.metrics["resets"] / 4)))
    assert step.text.endswith("goes off 1.5 times, and crashes 0.50 times.")


def test_a_collapse_is_named_even_with_too_little_for_a_trend(reaching):
    run = reaching([83, 2, 2])
    assert "collapsed at iteration 1" in ah.findings(run)["text"][1]
    assert ah.next_step(run).action == "clone"


def test_it_shows_its_model_as_text(demo):
    step = ah.next_step(replace(demo, model="<img>"))
    assert "&lt;img&gt;" in step._repr_html_() and "<img>" not in step._repr_html_()
    assert str(step).startswith("<img>") and "simulated" in step.label
    assert step.text[:20] in ah.Picker(lambda: step).text
