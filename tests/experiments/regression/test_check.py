from xml.etree import ElementTree

import pytest

import analysis_helpers as ah
from analysis_helpers.demo.experiments import DIVERGES_AT
from tests.experiments.files import (
    COACH,
    COACH_HEADER,
    COACH_ROWS,
    pitwall,
    progress_csv,
    result,
    rows_of,
    write,
)

TRACE = COACH_HEADER + COACH_ROWS


@pytest.fixture
def check(tmp_path):
    def run(new, *options, old=TRACE):
        files = write(tmp_path / "old.csv", old), write(tmp_path / "new.csv", new)
        return pitwall("check", *files, *options)

    return run


def test_the_clock_and_the_spelling_of_numbers_do_not_count(check):
    run = check(TRACE.replace("2.5", "77").replace("20.0", "20").replace("0.25", "2.5e-1"))
    assert (run.exit_code, run.output.splitlines()[-1]) == (0, "1 of 1 passed")


def test_rays_clock_and_machine_do_not_count(check):
    def trace(reward, clock, host):
        own = {"time_total_s": clock, "timers/learn_time_ms": clock, "hostname": host}
        return progress_csv([result(7, reward) | own])

    assert check(trace(1.0, 5, "b"), old=trace(1.0, 9, "a")).exit_code == 0
    assert (
        "iteration 7, in episode_reward_mean"
        in check(trace(2, 5, "a"), old=trace(1, 5, "a")).output
    )


def ray_trace(column, value):
    return progress_csv([result(1, 1.0) | {column: value}])


@pytest.mark.parametrize(
    "column",
    [
        "perf/gpu_util_percent0",
        "evaluation/sampler_perf/mean_env_wait_ms",
        "connector_metrics/ObsPreprocessorConnector_ms",
        "info/grad_time_ms",
        "info/timing_breakdown/train_time_ms",
        "info/opt_peak_throughput",
        "num_env_steps_sampled_throughput_per_sec",
        "env_runners/num_env_steps_sampled_lifetime_throughput/throughput_since_last_reduce",
        "env_runners/env_to_module_connector/timers/connectors/numpy_to_tensor",
        "env_runners/env_step_timer",
        "env_runners/episode_duration_sec_mean",
        "env_runners/sample",
    ],
)
def test_rays_own_timings_do_not_count(check, column):
    assert check(ray_trace(column, 999), old=ray_trace(column, 1)).exit_code == 0


@pytest.mark.parametrize(
    "column",
    [
        "custom_metrics/lap_time_ms",
        "custom_metrics/timers/lap",
        "custom_metrics/date",
        "perf/accuracy",
        "info/lap_time_ms",
        "env_runners/lap_timer",
        "network_throughput",
        "stall_duration_sec",
    ],
)
def test_a_users_metric_counts_whatever_its_name(check, column):
    run = check(ray_trace(column, 999), old=ray_trace(column, 1))
    assert run.exit_code == 1 and f"{column}: baseline 1, new 999" in run.output


@pytest.mark.parametrize(
    ("header", "status"),
    [
        ("r,l,t", 0),
        ("r,l,t,lap/t", 1),
        ("time/total_timesteps,time/fps", 0),
        ("time/total_timesteps,time/time_elapsed", 0),
        ("time/total_timesteps,time/episodes", 1),
        ("Episode #,pid", 1),
        ("Episode #,t", 1),
    ],
)
def test_each_trainer_has_its_own_clock(check, header, status):
    start = f"{header}\n" + "1," * header.count(",")
    assert check(f"{start}999\n", old=f"{start}1\n").exit_code == status


def test_a_mistyped_baseline_is_named(tmp_path):
    write(tmp_path / "golden" / "trace.csv", TRACE)
    new = write(tmp_path / "new.csv", TRACE)
    run = pitwall("check", tmp_path / "goldne", new)
    assert run.exit_code == 2 and "goldne does not exist" in run.output
    assert "Did you mean golden?" in run.output and "--update" not in run.output
    with pytest.raises(ah.PitwallError, match="goldne does not exist"):
        ah.check_traces(tmp_path / "goldne", new)


@pytest.mark.parametrize(("words", "which"), [(("", "demo"), "golden"), (("demo", " "), "new")])
def test_an_empty_name_is_not_taken_for_this_folder(words, which):
    with pytest.raises(ah.PitwallError, match=f"for the {which} traces"):
        ah.check_traces(*words)


def test_junit_replaces_only_an_earlier_result(check, tmp_path):
    path = write(tmp_path / "pom.xml", "<project/>")
    run = check(TRACE, "--junit", path)
    assert run.exit_code == 2 and "pom.xml" in run.output and path.read_text() == "<project/>"
    path.write_text("")
    for new, failures in ((TRACE, "0"), (TRACE.replace("0.75", "1"), "1")):
        check(new, "--junit", path)
        assert ElementTree.parse(path).find("testsuite").get("failures") == failures


def test_the_chart_shows_new_minus_baseline(tmp_path):
    old = write(tmp_path / "old.csv", "Episode #,Loss\n5,1\n6,2\n7,3\n")
    new = write(tmp_path / "new.csv", "Episode #,Loss\n5,1\n6,6\n7,2\n")
    (checked,) = ah.check_traces(old, new)
    both, difference, marks = ah.plot_divergence(checked).axes
    lines = {line.get_label(): list(line.get_ydata()) for line in both.lines}
    assert (lines["Baseline"], lines["New"]) == ([1, 2, 3], [1, 6, 2])
    assert difference.get_title("left").startswith("New minus baseline")
    assert list(difference.lines[0].get_ydata()) == [0, 4, -1]
    assert [list(line.get_xdata()) for line in marks.lines] == [[6, 7], [6, 6]]


def test_a_relative_tolerance_is_a_share_of_the_baseline(check):
    low, high = "Episode #,x\n1,100\n", "Episode #,x\n1,200\n"
    assert check(low, "--tolerance", "x=60%", old=high).exit_code == 0
    assert check(high, "--tolerance", "x=60%", old=low).exit_code == 1


def test_columns_length_and_values_are_reported_apart(check):
    new = TRACE.replace("In Heatup", "Warm").replace("0.75", "0.8") + "5,0,1,51,1,4,,\n"
    run = check(new)
    assert run.exit_code == 1
    assert [line.strip() for line in run.output.splitlines()[1:]] == [
        "Columns removed: In Heatup.",
        "Columns added: Warm.",
        "Length: 4 rows in the baseline, 5 now.",
        "Values: 1 of 4 shared rows differ, first at episode 3, in Loss/Mean.",
        "Loss/Mean: baseline 0.75, new 0.8",
        "0 of 1 passed",
    ]


@pytest.mark.parametrize(
    ("value", "options", "status"),
    [
        ("0.8", ["--tolerance", "Loss/*=0.06"], 0),
        ("0.8", ["--tolerance", "Loss/*=0.04"], 1),
        ("0.8", ["--tolerance", "Loss/Mean=7%"], 0),
        ("0.8", ["--tolerance", "*=7%", "--tolerance", "Loss/Mean=6%"], 1),
        ("0.8", ["--tolerance", "Training Reward=9"], 1),
        ("0.8", ["--ignore", "Loss/*"], 0),
        ("0.8", ["--ignore", "*"], 1),
        ("0.750000001", [], 1),
        ("nan", ["--tolerance", "*=1e9"], 1),
        ("inf", ["--tolerance", "*=1e9"], 1),
        ("", ["--tolerance", "*=1e9"], 1),
        ("0.8", ["--tolerance", "Loss/Mean=lots"], 2),
        ("0.8", ["--tolerance", "0.1"], 2),
    ],
)
def test_tolerances(check, value, options, status):
    assert check(TRACE.replace("0.75", value), *options).exit_code == status


@pytest.mark.parametrize("text", ["", COACH_HEADER, "# pitwall-baseline 2\n" + TRACE])
def test_empty_traces_and_later_formats_never_pass(check, text):
    assert check(text, old=text).exit_code == 1


def test_only_update_writes_a_missing_baseline(tmp_path):
    golden, new = tmp_path / "golden", tmp_path / "new"
    write(new / "CartPole" / "25_01_2022-03_01" / COACH.format(0), TRACE.replace("0.75", "9"))
    write(new / "CartPole" / "1_2_2022-3_1_0" / COACH.format(0), TRACE)
    golden.mkdir()
    run = pitwall("check", golden, new)
    assert run.exit_code == 1 and "add it with --update" in run.output
    assert not list(golden.iterdir())
    assert pitwall("check", golden, new, "--update").exit_code == 0
    rows = rows_of(golden / "CartPole" / "trace.csv")
    assert rows[2]["Loss/Mean"] == "0.75" and "Wall-Clock Time" not in rows[0]
    assert pitwall("check", golden, new).exit_code == 0
    assert pitwall("check", golden, new / "CartPole").exit_code == 0


def test_a_vanished_trace_fails_unless_excluded(tmp_path):
    for name in ("golden/a", "golden/b", "new/a"):
        write(tmp_path / name / "trace.csv", TRACE)
    write(tmp_path / "golden/a/trace_new.csv", COACH_HEADER)
    words = "check", tmp_path / "golden", tmp_path / "new"
    assert pitwall(*words).output.endswith("No new trace for this baseline.\n1 of 2 passed\n")
    assert pitwall(*words, "--exclude", "b").exit_code == 0
    assert pitwall(*words, "--select", "c").exit_code == 2


def test_baselines_in_s3(tmp_path, bucket, s3_endpoint):
    trace = write(tmp_path / "a" / "trace.csv", TRACE)
    bucket.put_object(Key="golden-2/a/trace.csv", Body=TRACE)
    words = "check", f"s3://{bucket.name}/golden", tmp_path, "--endpoint-url", s3_endpoint
    assert "golden does not exist" in pitwall(*words).output
    assert pitwall(*words, "--update").exit_code == 0
    assert "golden/a/trace.csv" in [item.key for item in bucket.objects.all()]
    assert pitwall(*words).exit_code == 0
    write(trace, TRACE.replace("0.75", "1"))
    assert "first at episode 3" in pitwall(*words).output
    bucket.put_object(Key="golden/a/trace.csv", Body=TRACE)
    assert "trainer's own log" in pitwall(*words, "--update").output
    assert bucket.Object("golden/a/trace.csv").get()["Body"].read().decode() == TRACE


def test_text_stays_text_in_the_terminal_the_xml_and_the_baseline(check, tmp_path):
    old, new = "Episode #,<b>&\n1,a\n", 'Episode #,<b>&\n1,"=cmd(\x1b]0;x\x07,1)"\n'
    run = check(new, "--junit", tmp_path / "out.xml", old=old)
    assert run.exit_code == 1 and "\x1b" not in run.output
    assert "in <b>&." in ElementTree.parse(tmp_path / "out.xml").find(".//failure").text
    check(new, "--update", old=old)
    assert rows_of(tmp_path / "old.csv")[0]["<b>&"].startswith("'=")
    assert pitwall("check", tmp_path / "old.csv", tmp_path / "new.csv").exit_code == 0


def test_the_demo_diverges_where_it_was_made_to():
    results = ah.check_traces("demo", "demo")
    assert [result.first_episode for result in results] == [None, DIVERGES_AT, None]
    summary = ah.trace_summary(results)._repr_html_()
    assert "2 of 3 passed" in summary
    assert summary.index("CartPole_DQN") < summary.index("FAIL") < summary.index("Acrobot_DQN")
