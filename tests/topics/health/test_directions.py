"""Each thing that the health tables, charts and finding say, against a planted truth."""

from dataclasses import replace

import numpy as np
import pytest

import analysis_helpers as ah
from analysis_helpers.topics.health.trust import health_finding
from tests.writers import HEADER, drive, log_text, model_files, write

EPISODES = 24


def slowed(driven, factor):
    for row in (row for rows in driven for row in rows):
        row[14] = round(row[14] * factor, 3)
    return driven


def delay(driven, episode, step, seconds):
    """That step, and all after it, come so much later."""
    for row in (row for rows in driven for row in rows):
        row[14] += seconds * ((row[0], row[1]) >= (episode, step))
    return driven


def load(folder, *workers, without=()):
    for worker, driven in enumerate(workers):
        files = model_files(driven, worker=worker, metrics=False)
        write(folder, {name: text for name, text in files.items() if name not in without})
    return ah.load_run(folder)


def test_only_the_slow_worker_is_called_late(tmp_path):
    run = load(tmp_path, drive(EPISODES), slowed(drive(EPISODES, seed=1), 1.5))
    assert ah.step_timing(run)["median_ms"].tolist() == pytest.approx([67, 100], abs=1)
    finding = health_finding(run)
    assert finding.verdict == "warning"
    assert finding.text.startswith("Steps came late on worker 1 (usually 100 ms apart")
    assert "more CPU" in finding.text
    bars = [patch.get_data() for patch in ah.plot_step_timing(run).patches[:2]]
    assert [edges[counts.argmax()] for counts, edges, _ in bars] == [65, 100]


@pytest.mark.parametrize("factor", [0.8, 1])
def test_steps_that_are_on_time_or_early_are_not_late(tmp_path, factor):
    text = health_finding(load(tmp_path, slowed(drive(EPISODES), factor))).text
    assert not any(word in text for word in ("late", "stall", "lack", "same place"))


def test_a_slow_tail_is_late_though_the_usual_step_is_not(tmp_path):
    driven = drive(EPISODES)
    for episode in range(EPISODES):
        for step in (4, 7, 10, 13):
            delay(driven, episode, step, 0.083)
    assert "one in 20 over 150 ms" in health_finding(load(tmp_path, driven)).text


def test_stalls_come_longest_first_and_a_late_frame_is_none(tmp_path):
    driven = delay(delay(delay(drive(EPISODES), 2, 5, 0.3), 9, 7, 1.5), 11, 6, 0.1)
    run = load(tmp_path, driven)
    stalls = ah.stalls(run)
    assert stalls[["episode", "step"]].to_numpy().tolist() == [[9, 7], [2, 5]]
    assert stalls["seconds"].tolist() == pytest.approx([1.567, 0.367], abs=0.002)
    assert "stalled 2 times, for up to 1.6 s" in health_finding(run).text
    shaded = ah.plot_step_timing(run).patches[-1]
    assert shaded.get_label() == "Stall" and shaded.get_x() == pytest.approx(200, abs=2)


@pytest.mark.parametrize(("count", "warned"), [(2, False), (3, True)])
def test_short_stalls_matter_only_in_numbers(tmp_path, count, warned):
    driven = drive(EPISODES)
    for episode in range(count):
        delay(driven, episode, 5, 0.3)
    assert ("stalled" in health_finding(load(tmp_path, driven)).text) == warned


def test_a_simulator_at_half_speed_has_a_real_time_of_a_half(tmp_path):
    driven = [[[*row, 0, 1.8e9 + 2 * row[14]] for row in rows] for rows in drive()]
    header = f"{HEADER},obstacle_crash_counter,wall_clock"
    files = {name: text.replace(HEADER, header) for name, text in model_files(driven).items()}
    run = ah.load_run(write(tmp_path, files))
    assert ah.step_timing(run)["real_time"].tolist() == pytest.approx([0.5], abs=0.001)
    assert ah.time_spent(run)["between"][0] == pytest.approx(2 * (8 + 1 / 15), abs=0.01)


def test_time_is_stacked_as_driving_then_resetting_then_learning(tmp_path):
    driven = drive()
    ax = ah.plot_time_spent(load(tmp_path, driven))
    tops = {}
    for area in ax.collections:
        corners = area.get_paths()[0].vertices
        tops[area.get_label().split()[0]] = corners[corners[:, 0] == -0.5, 1].max()
    parts = [sum(len(rows) - 1 for rows in driven[:4]) / 15, 3 * (0.15 + 1 / 15), 8 + 1 / 15]
    assert list(tops) == ["Driving", "Resetting", "Evaluating,"]
    assert list(tops.values()) == pytest.approx(np.cumsum(parts), abs=0.01)


def test_only_the_worker_that_starts_in_one_place_is_named(tmp_path):
    stuck = drive(EPISODES, seed=1)
    for rows in stuck:
        rows[1][12] = 7
    run = load(tmp_path, drive(EPISODES), stuck)
    shares = ah.start_coverage(run)["share"]
    assert shares[0] < 0.3 and shares[1] == 1
    assert "of worker 1 starts at the same place (waypoint 7)" in health_finding(run).text
    assert "same place" not in health_finding(replace(run, kind="evaluation")).text
    (bar,) = ah.plot_start_coverage(run).containers[1]
    assert (bar.get_center()[0], bar.get_height()) == (7, EPISODES)


def test_a_gap_is_named_but_a_last_upload_still_to_come_is_not(tmp_path):
    lost = [f"{w}/training-simtrace/{i}-iteration.csv" for w, i in [(0, 2), (0, 3), (1, 5)]]
    run = load(tmp_path, drive(EPISODES), drive(EPISODES, seed=1), without=lost)
    assert ah.missing_summary(run) == "Worker 0 lacks iterations 2 to 3."
    assert "of worker 0" in health_finding(run).text


def test_the_launch_chart_marks_a_failure_after_the_last_milestone(tmp_path):
    log = log_text([]) + "Traceback (most recent call last):\nMemoryError\n"
    ax = ah.plot_launch(ah.load_run(write(tmp_path, {"a.log": log})))
    reached, cross = ax.lines
    assert ax.get_yticklabels()[reached.get_ydata()[-1]].get_text().startswith("Read the job's")
    assert cross.get_marker() == "X" and cross.get_ydata()[0] > reached.get_ydata()[-1]
    assert ax.yaxis_inverted()


def test_only_the_late_steps_count_as_stalls(tmp_path):
    run = load(tmp_path, delay(delay(drive(EPISODES), 3, 9, 0.5), 7, 6, 0.9))
    assert ah.step_timing(run)["stalls"].tolist() == [2]
    assert ah.stalls(run)[["episode", "step"]].to_numpy().tolist() == [[7, 6], [3, 9]]


def test_a_cut_in_the_log_is_no_stall(tmp_path):
    run = load(tmp_path, delay(drive(EPISODES), 3, 9, 0.5))
    after = (run.steps["episode"] == 3) & (run.steps["step"] >= 9)
    run.steps.loc[after, "progress"] += 60
    assert ah.stalls(run).empty
