import pytest

import analysis_helpers as ah

VIEWS = ["on_track", "by_corner", "by_action", "along_episode", "against_lap_time"]


@pytest.fixture
def choice():
    return ah.Choice("demo", "simulated-centre-line")


def words(picker):
    return picker.text


def test_every_view_follows_an_edited_file_with_one_replay(choice, tmp_path):
    path, loads = tmp_path / "reward.py", tmp_path / "loads"
    path.write_text("def reward_function(params):\n    return params['sped']")
    lab = ah.RewardLab(choice, path)
    checks, verdict, charts = lab.checks(), lab.verdict(), [getattr(lab, v)() for v in VIEWS]
    assert "line 2 of reward.py" in words(checks)
    assert all("did not run" in words(view) for view in (verdict, *charts))

    path.write_text(
        f"with open({str(loads)!r}, 'a') as loads: loads.write('.')\n"
        "def reward_function(params):\n    print('<b>hello')\n    return params['speed'] ** 3"
    )
    lab.new.button.click()
    assert "No check failed" in words(checks)
    assert "&lt;b&gt;hello" in words(checks)
    assert "The new reward better prefers fast" in words(verdict)
    assert all(len(chart.picture) and not words(chart) for chart in charts)

    assert lab.discount.label == "the run's own"
    before = charts[-1].picture
    lab.discount.value = 0.9
    assert "discount 0.9." in words(checks)
    assert charts[-1].picture != before
    assert loads.read_text() == "..."  # Once for each worker.
    lab.discount.index = 0
    assert lab.discount.label == "the run's own" and "discount 0.999." in words(checks)


def test_replay_takes_a_function_as_its_cell_last_defined_it(choice):
    cell = {"__name__": "__main__"}
    exec("def mine(params): return 1", cell)
    lab = ah.RewardLab(choice, cell["mine"])
    checks = lab.checks()
    assert "Failed: varies" in words(checks)
    exec("def mine(params): return params['speed'] ** 3", cell)
    lab.new.button.click()
    assert "No check failed" in words(checks)


def test_the_file_in_the_source_is_run_only_when_named(choice):
    from analysis_helpers.demo.sample import demo_folder

    lab = ah.RewardLab(choice, lambda params: 1)
    view = lab.reproduction()
    assert "Name the file" in words(view)
    lab.original.path.value = f'"{demo_folder() / choice.run.model / "reward_function.py"}"'
    lab.original.button.click()
    assert "(100.00%)" in words(view)
    lab.original.path.value = "nowhere.py"
    lab.original.button.click()
    assert "Cannot read the reward function nowhere.py" in words(view)
