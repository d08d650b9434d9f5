import numpy as np

import analysis_helpers as ah
from analysis_helpers.display import style
from analysis_helpers.run.laps import Lap
from analysis_helpers.topics.episode.plots import EpisodeChart
from tests.steady import Drive, steady_run, write_trace


def test_an_episode_looks_the_same_whichever_was_shown_before(tmp_path):
    run = steady_run(tmp_path, [Drive(3.0, reward=50), Drive(start=9, share=0.4)])
    with style.offscreen():
        used, new = (EpisodeChart(run, run.episodes, "speed") for _ in range(2))
    used.show(Lap(run, 0))
    first = used.frame(20).copy()
    for chart in used, new:
        chart.show(Lap(run, 1))
    assert np.array_equal(used.frame(5), new.frame(5))
    assert not np.array_equal(first, used.frame(20))


def test_the_title_names_the_worker_and_its_own_number(simulated):
    run = simulated(iterations=12, episodes_per_iteration=14, workers=2, dangerous_corner="T5")
    title = ah.plot_episode(run, 14 + 7 + 2).axes[0].get_title("left")
    assert title.startswith("Episode 23 (iteration 1, worker 1, logged as episode 9): ")


def test_the_inspector_shows_small_rewards_and_follows_an_edit(tmp_path):
    choice = ah.Choice(write_trace(tmp_path, [[Drive(reward=0.001)]]))
    shown = ah.inspect_episode(choice)
    assert ">0.001<" in shown.text
    choice.run.steps["reward"] = 1234.5
    shown.controls["step"].value = 9
    assert ">1234.5<" in shown.text
