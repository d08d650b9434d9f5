import copy
import pickle

import numpy as np
import pandas as pd
import pytest

import analysis_helpers as ah
from tests.steady import Drive, steady_run


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Iterations 0 to 5, each of an exit (episodes 0, 2, ...) and then a lap (1, 3, ...)."""
    drives = [[Drive(share=0.2), Drive(2 + number / 10)] for number in range(6)]
    return steady_run(tmp_path_factory.mktemp("m"), *drives)


@pytest.fixture(scope="module")
def demo():
    return ah.load_run("demo")


@pytest.mark.parametrize(
    ("choose", "expected"),
    [
        (lambda run: 2, [2]),
        (lambda run: (1, 3), [1, 2, 3]),
        (lambda run: [1, 3], [1, 3]),
        (lambda run: range(0, 6, 3), [0, 3]),
        (lambda run: range(4, 100), [4, 5]),
        (lambda run: np.array([5, 0]), [0, 5]),
        (lambda run: {4, 1}, [1, 4]),
        (lambda run: pd.Series([4.0, 1.0], index=[2, 3]), [1, 4]),
        (lambda run: run.iterations["iteration"] > 3, [4, 5]),
        (lambda run: run.iterations.nsmallest(1, "lap_time_best"), [5]),
        (lambda run: run.episodes.groupby("iteration")["episode"].max() < 4, [0, 1]),
    ],
)
def test_iterations_as_pandas_users_write_them(run, choose, expected):
    part = run.select(iteration=choose(run))
    assert part.iterations["iteration"].tolist() == expected
    assert ah.select_episodes(run, iteration=choose(run))["iteration"].unique().tolist() == expected


@pytest.mark.parametrize(
    ("choose", "expected"),
    [
        (lambda run: run.episodes["complete"], [1, 3, 5, 7, 9, 11]),
        (lambda run: run.episodes["complete"].to_numpy(), [1, 3, 5, 7, 9, 11]),
        (lambda run: run.episodes["complete"].tolist(), [1, 3, 5, 7, 9, 11]),
        (lambda run: run.episodes.sort_values("time")["episode"] > 9, [10, 11]),
        (lambda run: (run.episodes["episode"] > 9).astype("boolean").shift(-1), [9, 10]),
        (lambda run: run.steps.groupby("episode")["iteration"].max() == 1, [2, 3]),
        (lambda run: run.episodes.query("complete").nsmallest(2, "time"), [9, 11]),
        (lambda run: run.episodes["episode"].tail(2), [10, 11]),
        (lambda run: range(0, 12, 5), [0, 5, 10]),
        (lambda run: (n for n in (7, 2)), [2, 7]),
        (lambda run: np.int64(4), [4]),
        (lambda run: "fastest", [11]),
    ],
)
def test_episodes_as_pandas_users_write_them(run, choose, expected):
    part = run.select(episodes=choose(run))
    assert part.episodes["episode"].tolist() == expected
    own = run.steps[run.steps["episode"].isin(expected)].reset_index(drop=True)
    pd.testing.assert_frame_equal(part.steps, own)
    assert part.steps["episode"][part.episodes["first_row"]].tolist() == expected
    assert ah.select_episodes(run, choose(run))["episode"].tolist() == expected


@pytest.mark.parametrize(
    ("choose", "message"),
    [
        (
            lambda run: {"episodes": run.steps["x"] > 3},
            "does not line up with the run's 12 episodes",
        ),
        (lambda run: {"episodes": run.episodes["complete"].head(4)}, "does not line up"),
        (lambda run: {"episodes": run.episodes["time"]}, "Give a whole number"),
        (lambda run: {"episodes": True}, "Cannot choose the episode by True"),
        (lambda run: {"episodes": [3, 99]}, "No episode 99 .* it has 0-11"),
        (lambda run: {"episodes": run.episodes["time"] < 0}, "No episode of this run matches"),
        (lambda run: {"episodes": []}, "No episode of this run matches"),
        (lambda run: {"episodes": [0], "iteration": 3}, "None of these episodes"),
        (lambda run: {"iteration": slice(2, 4)}, "Cannot choose the iteration by slice"),
        (lambda run: {"iteration": "3"}, "Cannot choose the iteration by '3'"),
        (lambda run: {"iteration": -1}, "No iteration -1 .* it has 0-5"),
        (lambda run: {"iteration": []}, "No iteration"),
        (lambda run: {"worker": 2}, "No worker 2 .* it has 0"),
        (lambda run: {"track": "Monaco"}, "No track 'Monaco' .* it drove 'Ring'"),
    ],
)
def test_a_choice_that_cannot_be_met_says_why(run, choose, message):
    with pytest.raises(ah.PitwallError, match=message):
        run.select(**choose(run))


def test_a_ranked_filter_ranks_what_the_other_choices_leave(run):
    part = run.select(iteration=(0, 3)).select(iteration=[1, 2, 5], episodes="fastest")
    assert part.episodes["episode"].tolist() == [5]
    assert part.track is run.track


def test_every_table_of_a_part_is_of_that_part(demo):
    part = demo.select(iteration=(10, 12), worker=1)
    assert part.label.startswith("simulated-centre-line, training, worker 1, iterations 10-12")
    assert len(part.episodes) == len(part.metrics) == 3 * 7
    assert set(part.updates["iteration"]) == {10, 11, 12}
    assert part.iterations["checkpoint"].tolist() == [10, 11, 12]
    assert ah.missing_iterations(part).empty
    laps = demo.select(episodes="complete")
    assert laps.metrics.query("phase == 'training'")["complete"].all()


def test_a_part_keeps_a_true_gap(tmp_path):
    run = steady_run(tmp_path, [Drive()], [], [Drive()], [Drive()])
    assert ah.missing_iterations(run.select(iteration=[0, 3])).to_numpy().tolist() == [[0, 1, 1]]


@pytest.mark.parametrize("twin", [copy.copy, copy.deepcopy, lambda run: run.select()])
def test_a_twin_is_edited_apart(run, twin):
    other = twin(run)
    other.steps.loc[:, "reward"] = 5.0
    other.episodes.loc[0, "time"] = 99
    assert run.steps["reward"].max() == 1
    assert run.episodes["time"].max() < 20


def test_a_run_can_be_pickled(demo):
    ah.sections(demo)
    back = pickle.loads(pickle.dumps(demo.select(iteration=3)))
    pd.testing.assert_frame_equal(back.steps, demo.select(iteration=3).steps)
    pd.testing.assert_frame_equal(ah.sections(back), ah.sections(demo))
    assert back.label == demo.select(iteration=3).label
    back.episodes = back.episodes.head(2)
    assert back.track.name == demo.track.name
    assert back.steps["episode"].nunique() == 2
