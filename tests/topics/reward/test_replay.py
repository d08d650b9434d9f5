import textwrap

import numpy as np
import pytest

import analysis_helpers as ah
from analysis_helpers.topics.reward.replay import replay
from tests.circuit import circuit, drive, write_run


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    track = circuit()
    workers = [[drive(track, e, share=0.1 + w / 50) for e in range(4)] for w in range(3)]
    return write_run(tmp_path_factory.mktemp("run"), track, workers, per_iteration=2)


@pytest.fixture
def write(tmp_path):
    def write(source, encoding="utf-8"):
        path = tmp_path / "reward_function.py"
        path.write_text(textwrap.dedent(source), encoding=encoding)
        return path

    return write


def test_three_bands_reproduce_a_real_run(samples):
    def reward_function(params):
        bands = {0.1: 1.0, 0.25: 0.5, 0.5: 0.1}
        distance, width = params["distance_from_center"], params["track_width"]
        return next((pay for share, pay in bands.items() if distance <= share * width), 1e-3)

    real = ah.load_run(samples / "deepracer" / "2022-drfc-1-worker")
    paid = ah.replay_reward(real, reward_function)
    assert (paid == real.steps["reward"]).sum() == 38_852
    assert paid.isna().sum() == 540


@pytest.mark.parametrize("as_file", [True, False])
def test_each_worker_and_each_replay_starts_afresh(run, write, as_file):
    source = """
        calls = 0
        def reward_function(params):
            global calls
            calls += 1
            return calls"""
    path, cell = write(source), {"__name__": "__main__"}
    exec(path.read_text(), cell)
    driving = run.steps[run.steps["status"] != "prepare"]
    expected = (driving.groupby("worker").cumcount() + 1).reindex(run.steps.index)
    for _ in range(2):
        paid = ah.replay_reward(run, path if as_file else cell["reward_function"])
        np.testing.assert_array_equal(paid, expected)
    assert cell["calls"] == 0


def test_a_function_can_record_its_params_in_a_list(run):
    seen = []
    paid = ah.replay_reward(run, lambda params: seen.append(params["x"]) or 1)
    assert sorted(seen) == sorted(run.steps["x"][paid.notna()])


def test_a_setting_changed_between_replays_counts(run):
    cell = {"__name__": "__main__", "WEIGHT": 1}
    exec("def reward_function(params): return WEIGHT", cell)
    assert ah.replay_reward(run, cell["reward_function"]).max() == 1
    cell["WEIGHT"] = 2
    assert ah.replay_reward(run, cell["reward_function"]).max() == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_anew_and_leaves_nothing_beside_it(run, write, encoding):
    for pay in (1, 2):
        path = write(f"# Café\r\ndef reward_function(params): return {pay}", encoding)
        assert ah.replay_reward(run, str(path)).max() == pay
    assert list(path.parent.iterdir()) == [path]


def test_prints_are_held_back(run, write, capsys):
    source = """
        import sys
        print("loaded")
        def reward_function(params):
            print(params)
            print("warning", file=sys.stderr)
            return 1"""
    printed = replay(run, write(source)).printed
    assert capsys.readouterr() == ("", "")
    assert printed.startswith("loaded\n{'x': ")
    assert len(printed) < 2000


def test_an_exception_names_its_line_step_and_untouched_params(run, write):
    source = """\
        import statistics
        def reward_function(params):
            steps = params.pop("steps")
            return statistics.mean([1] * (steps != 7))"""
    with pytest.raises(ah.PitwallError) as caught:
        ah.replay_reward(run, write(source))
    assert "On step 7 of episode 0, the reward function raised StatisticsError" in str(caught.value)
    assert "line 4 of reward_function.py: return statistics.mean(" in str(caught.value)
    assert "steps=7.0" in str(caught.value)
    assert caught.value.params["x"] == run.steps["x"][6]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def reward_function(params): pass", "returned None, which is not a number"),
        ("def reward_function(params): return params", "which is not a number"),
        ("def reward_function(params): return (-1) ** 0.5", "which is not a number"),
        ("def reward_function(params): return float('nan')", "step 2 of episode 0.*NaN"),
        ("def reward_function(params): raise SystemExit", "raised SystemExit"),
        ("def reward_function(): return 1", "TypeError.*takes 0 positional"),
        ("\ndef reward_function(params) return 1", "SyntaxError.*line 2"),
        ("import no_such_module", "cannot be imported.*no_such_module.*line 1"),
        ("def reward(params): return 1", r"does not define reward_function\(params\)"),
    ],
)
def test_a_broken_function_gets_a_clear_error(run, write, source, words):
    with pytest.raises(ah.PitwallError, match=words):
        ah.replay_reward(run, write(source))


@pytest.mark.parametrize(("given", "words"), [("nowhere.py", "nowhere.py"), (None, "not None")])
def test_what_is_no_function_is_refused(run, given, words):
    with pytest.raises(ah.PitwallError, match=words):
        ah.replay_reward(run, given)
