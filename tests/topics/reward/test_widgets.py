import sys

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import analysis_helpers as ah
from analysis_helpers.topics.reward.replay import replay
from analysis_helpers.topics.reward.widgets import lab as views
from analysis_helpers.topics.reward.widgets import reward_input
from tests.circuit import circuit, drive, write_run

VIEWS = ["on_track", "by_corner", "by_action", "along_episode", "against_lap_time"]


@pytest.fixture
def choice():
    return ah.Choice("demo", "simulated-centre-line")


def test_every_view_follows_an_edited_file_with_one_replay(choice, tmp_path, monkeypatch):
    path, replays = tmp_path / "reward.py", []
    monkeypatch.setattr(views, "replay", lambda *given: replays.append(1) or replay(*given))
    path.write_text("def reward_function(params):\n    return params['sped']")
    lab = ah.RewardLab(choice, path)
    checks, verdict, charts = lab.checks(), lab.verdict(), [getattr(lab, v)() for v in VIEWS]
    assert "line 2 of reward.py" in checks.text
    assert all("did not run" in view.text for view in (verdict, *charts))

    path.write_text(
        "def reward_function(params):\n    print('<b>hello')\n    return params['speed'] ** 3.0"
    )
    lab.new.button.click()
    assert "No check failed" in checks.text
    assert "&lt;b&gt;hello" in checks.text
    assert "The new reward better prefers fast" in verdict.text
    assert all(len(chart.picture) and not chart.text for chart in charts)

    assert lab.discount.label == "the run's own"
    before = charts[-1].picture
    lab.discount.value = 0.9
    assert "discount 0.9." in checks.text
    assert charts[-1].picture != before
    assert len(replays) == 2
    lab.discount.index = 0
    assert lab.discount.label == "the run's own" and "discount 0.999." in checks.text


def test_replay_takes_a_function_as_its_cell_last_defined_it(choice):
    cell = {"__name__": "__main__"}
    exec("def mine(params): return 1", cell)
    lab = ah.RewardLab(choice, cell["mine"])
    checks = lab.checks()
    assert "It fails &quot;varies" in checks.text
    exec("def mine(params): return params['speed'] ** 3", cell)
    lab.new.button.click()
    assert "No check failed" in checks.text


def test_the_file_in_the_source_is_run_only_when_named(choice):
    from analysis_helpers.demo.sample import demo_folder

    lab = ah.RewardLab(choice, lambda params: 1)
    view = lab.reproduction()
    assert "Name the file" in view.text
    lab.original.path.value = f'"{demo_folder() / choice.run.model / "reward_function.py"}"'
    lab.original.button.click()
    assert "(100.00%)" in view.text
    lab.original.path.value = "nowhere.py"
    lab.original.button.click()
    assert "Cannot read the reward function nowhere.py" in view.text


@pytest.fixture
def small(tmp_path):
    write_run(tmp_path / "run", circuit(), [[drive(circuit(), 0)]])
    return ah.Choice(tmp_path / "run", track=circuit())


@pytest.fixture
def cell(monkeypatch):
    """Runs a notebook's cell, and returns the notebook's variables."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # The shell replaces it.
    shell = InteractiveShell(config=Config(HistoryManager={"enabled": False}))
    monkeypatch.setattr(reward_input, "get_ipython", lambda: shell)

    def run(text):
        shell.run_cell(text)
        return shell.user_ns

    return run


def paying(number):
    return f"def reward_function(params):\n    return {number} + params['speed']"


def test_a_pasted_function_is_used_and_a_failed_cell_leaves_no_verdict(small, cell):
    lab = ah.RewardLab(small, cell("def new_reward(params): return 1")["new_reward"])
    checks, total = lab.checks(), lab.show(lambda run, rewards: f"most {rewards.max():g}")
    assert "new_reward: It fails &quot;varies" in checks.text

    cell(paying(8.0))
    assert "reward_function: No check failed" in checks.text and "most 10" in total.text
    assert "The text keeps its rules" in checks.text
    for broken, words in [
        (paying("(7"), "SyntaxError"),
        ("import nothing\n" + paying(7), "ModuleNotFoundError"),
        (paying("bonsu"), "NameError"),
    ]:
        cell(broken)
        lab.new.button.click()
        assert words in checks.text and "No check failed" not in checks.text
        assert "did not run" in total.text
    cell(paying(5))
    cell("1 / 0")  # Another cell's fault is not the function's.
    assert "most 7" in total.text


def test_enter_replays_a_file_until_a_cell_is_edited(small, cell, tmp_path):
    lab = ah.RewardLab(small, cell(paying(1))["reward_function"])
    total = lab.show(lambda run, rewards: f"most {rewards.max():g}")
    (path := tmp_path / "mine.py").write_text(paying(2))
    lab.new.path.value = f"'{path}'"
    assert "most 4" in total.text
    path.write_text(paying(3))
    lab.new.path._handle_custom_msg({"event": "submit"}, [])
    assert "most 5" in total.text
    cell(paying(1))  # As Run All does.
    assert "most 5" in total.text
    cell(paying(4))
    assert "most 6" in total.text and lab.new.path.value == ""


def test_a_reward_that_pays_for_wheels_off_is_never_called_better_or_safe(choice):
    lab = ah.RewardLab(
        choice, lambda p: p["speed"] ** 2 * (1.0 if not p["all_wheels_on_track"] else 0.3)
    )
    checks, verdict = lab.checks().text, lab.verdict().text
    assert "It fails &quot;does not pay for wheels off" in checks
    assert "Do not train on the new reward" in verdict
    assert "safe" not in checks + verdict and "better" not in verdict
