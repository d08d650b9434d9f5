import json
import shutil

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

import analysis_helpers as ah
from analysis_helpers.common.errors import NoDataError, PitwallError
from tests.experiments.files import (
    COACH,
    COACH_HEADER,
    COACH_ROWS,
    progress_csv,
    ray_trial,
    result,
    write,
)

CLEAN = COACH_HEADER + COACH_ROWS


def load(folder, name, content):
    write(folder / name, content)
    return ah.load_experiments(folder)


def reasons(experiments):
    return " ".join(experiments.problems["reason"])


def test_coach_heatup_and_sparse_evaluation(tmp_path):
    experiments = load(tmp_path, COACH.format(0), CLEAN)
    assert_array_equal(experiments.curves["episode_return"], [nan, 1234.5, nan, -7])
    assert_array_equal(experiments.curves["evaluation_return"], [nan, nan, nan, 12])
    assert_array_equal(experiments.curves["episode_length"], [10, 20, 5, 15])
    trial = experiments.trials.iloc[0]
    assert trial[["best_return", "final_return", "run_time"]].tolist() == [1234.5, -7, 3.5]
    assert experiments.problems.empty


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
        CLEAN.replace("1234.5", '"1,234.5"'),
        CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1\xa0234"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.rstrip(),
        COACH_HEADER.lower() + COACH_ROWS,
        COACH_HEADER.upper().replace(" ", "_") + COACH_ROWS,
        CLEAN.replace("Wall-Clock Time", "wall clock\xa0 time").replace("Episode #", "Episode#"),
        "Tuesday's run\n\n" + CLEAN + ",,,,,,,\n\n",
        CLEAN.replace("3,0.0,99", COACH_HEADER + "3,0.0,99"),
        COACH_HEADER + "".join(COACH_ROWS.splitlines(keepends=True)[::-1]),
    ],
)
def test_a_file_as_people_save_it(tmp_path, saved):
    clean = load(tmp_path / "a" / "run", COACH.format(0), CLEAN)
    other = load(tmp_path / "b" / "run", "my copy.csv", saved)
    pd.testing.assert_frame_equal(clean.curves, other.curves)
    assert other.problems.empty


@pytest.mark.parametrize(
    "header",
    [
        "training_iteration,timesteps_total,episode_reward_mean,time_total_s",
        "time/episodes,time/total_timesteps,rollout/ep_rew_mean,time/time_elapsed",
        "Own,l,r,t",
    ],
)
def test_every_trainers_header_may_be_cased_and_spaced_anew(tmp_path, header):
    curves = load(tmp_path, "a.csv", header.title().replace("_", " ") + "\n1,20,3.5,4\n").curves
    assert curves[["step", "episode_return", "time"]].to_numpy().tolist() == [[20, 3.5, 4]]


def test_the_exact_name_wins_and_a_tie_is_refused(tmp_path):
    text = "Episode #,total_steps,Total steps\n1,7,10\n"
    curves = load(tmp_path, "a.csv", text).curves
    assert curves[["step", "total_steps"]].to_numpy().tolist() == [[10, 7]]
    with pytest.raises(PitwallError, match="could each be 'Total steps'"):
        load(tmp_path, "a.csv", text.replace("Total steps", "TOTAL STEPS"))


def test_a_doubtful_number_is_named_and_not_guessed(tmp_path):
    experiments = load(tmp_path, "a.csv", 'Episode #,Training Reward\n1,"1,234"\n2,5\n')
    assert_array_equal(experiments.curves["episode_return"], [nan, 5])
    assert "'1,234' in row 1" in reasons(experiments)


def test_coach_workers_are_one_trial(tmp_path):
    write(tmp_path / COACH.format(0), COACH_HEADER + "1,0,10,10,1,1,,\n2,0,10,20,3,4,,\n")
    write(tmp_path / COACH.format(1), COACH_HEADER + "1,0,7,7,2,2,,\n")
    curves = load(tmp_path, COACH.format(2), COACH_HEADER + "1,0,50,50,,3,9,\n").curves
    assert curves["trial"].nunique() == 1
    assert_array_equal(curves["worker"], [0, 1, 2, 0])
    assert_array_equal(curves["step"], [10, 17, 17, 27])
    assert_array_equal(curves["episode"], [1, 2, 2, 3])


def test_a_second_run_in_one_folder_is_its_own_trial(tmp_path):
    write(tmp_path / COACH.format(0), CLEAN)
    second = COACH.format(0).replace("agent_0", "agent_1")
    assert load(tmp_path, second, CLEAN).trials["rows"].tolist() == [4, 4]


def test_a_true_zero_return_is_not_replaced_by_the_shaped_one(tmp_path):
    text = "Episode #,Training Reward,Shaped Training Reward\n1,0,5\n"
    assert load(tmp_path / "a", COACH.format(0), text).trials["best_return"][0] == 0
    deepracer = COACH.format(0).replace("simple_rl", "multi_agent")
    assert load(tmp_path / "b", deepracer, text).trials["best_return"][0] == 5


def test_episode_dumps_are_not_trials(tmp_path):
    dumps = tmp_path / COACH.format(0).removesuffix("_0.csv")
    write(dumps / "episode_2.csv", "Episode Steps,Q\n1,0.5\n2,0.75\n")
    experiments = load(tmp_path, COACH.format(0), CLEAN)
    assert len(experiments.trials) == 1
    assert experiments.episode_steps(tmp_path.name, 2)["Q"].tolist() == [0.5, 0.75]
    with pytest.raises(NoDataError, match="it has 2"):
        experiments.episode_steps(tmp_path.name, 3)


@pytest.mark.parametrize("coloured", [False, True])
def test_screen_log(tmp_path, coloured):
    def line(second, prefix, episode, reward, steps):
        pairs = {"Name": "main_level/agent", "Worker": 0, "Episode": episode}
        pairs |= {"Total reward": reward, "Exploration": [0.1, 0.2], "Steps": steps}
        time = f"2022-01-25-03:01:0{second}.000000"
        if coloured:
            rest = "".join(f"\x1b[94m{key}: \x1b[0m{value} " for key, value in pairs.items())
            return f"{time} \x1b[95m{prefix}\x1b[0m - {rest}\n"
        return f"[tag] {prefix}> {time} , " + ", ".join(f"{k}={v}" for k, v in pairs.items()) + "\n"

    rows = [("Heatup", 1, 3, 5), ("Training", 2, 8.5, 12), ("Testing", 2, 10, 12)]
    rows += [("Testing", 2, 20, 12), ("Training", 3, -1, 20)]
    text = "## Starting\n" + "".join(line(second, *row) for second, row in enumerate(rows))
    curves = load(tmp_path, "log.txt", text).curves
    assert_array_equal(curves["episode_return"], [nan, 8.5, -1])
    assert_array_equal(curves["evaluation_return"], [nan, 15, nan])
    assert_array_equal(curves["episode_length"], [5, 7, 8])
    assert_array_equal(curves["time"], [0, 1, 4])


def test_monitor_files_are_joined_in_time_order(tmp_path):
    head = '#{{"t_start": {}, "env_id": "CartPole-v1"}}\nr,l,t\r\n'
    write(tmp_path / "0.monitor.csv", head.format(100.0) + "1,10,1.0\r\n3,30,6.0\r\n")
    experiments = load(tmp_path, "1.monitor.csv", head.format(104.0) + "2,20,0.5\r\n")
    assert_array_equal(experiments.curves["episode_return"], [1, 2, 3])
    assert_array_equal(experiments.curves["step"], [10, 30, 60])
    assert experiments.settings == {tmp_path.name: {"env": "CartPole-v1"}}


def test_sb3_progress_is_not_taken_for_rays(tmp_path):
    experiments = load(tmp_path, "progress.csv", "rollout/ep_rew_mean,time/total_timesteps\n5,64\n")
    assert experiments.curves[["step", "episode_return"]].to_numpy().tolist() == [[64, 5]]


SB3 = "time/iterations,time/total_timesteps,time/time_elapsed,eval/mean_reward\n"


@pytest.mark.parametrize(
    ("rows", "steps", "time"),
    [
        ("1,10,5, 2,20,9, 1,30,4, 2,40,8,", [10, 20, 30, 40], [5, 9, 13, 17]),
        ("1,10,5, 2,20,9, 1,10,4, 2,20,8,", [10, 20, 30, 40], [5, 9, 13, 17]),
        ("1,10,5, 2,20,9, ,25,,7 1,30,4,", [10, 20, 25, 30], [5, 9, nan, 13]),
        ("1,10,5, 1,20,5, 1,30,6,", [10, 20, 30], [5, 10, 16]),
        ("3,30,12, 1,10,5, 2,20,9,", [10, 20, 30], [5, 9, 12]),
    ],
    ids=["clock restarts", "steps too", "after an evaluation", "short sessions", "only sorted"],
)
def test_sb3_sessions_add_up(tmp_path, rows, steps, time):
    experiments = load(tmp_path, "progress.csv", SB3 + rows.replace(" ", "\n") + "\n")
    assert_array_equal(experiments.curves["step"], steps)
    assert_array_equal(experiments.curves["time"], time)
    assert experiments.trials["run_time"][0] == time[-1]


@pytest.mark.parametrize("rows", ["1,9,2 2,9,4 3,9,2 4,9,4", "4,9,8 3,9,6 2,9,4 1,9,2"])
def test_a_monitor_file_appended_to_or_sorted(tmp_path, rows):
    curves = load(tmp_path, "monitor.csv", "r,l,t\n" + rows.replace(" ", "\n") + "\n").curves
    assert_array_equal(curves["episode_return"], [1, 2, 3, 4])
    assert_array_equal(curves["time"], [2, 4, 6, 8])


@pytest.mark.parametrize(
    "record",
    [
        {"episode_reward_mean": 7, "timesteps_total": 40},
        {"sampler_results": {"episode_reward_mean": 7}, "timesteps_total": 40},
        {"env_runners": {"episode_reward_mean": 7}, "timesteps_total": 40},
        {
            "env_runners": {"episode_return_mean": 7},
            "num_env_steps_trained_lifetime": 9999,
            "num_env_steps_sampled_lifetime": 40.0,
        },
    ],
)
def test_rllib_names_of_every_era(tmp_path, record):
    curves = ah.load_experiments(ray_trial(tmp_path, [record | {"training_iteration": 1}])).curves
    assert curves[["step", "episode_return"]].to_numpy().tolist() == [[40, 7]]


def test_result_json_oddities(tmp_path):
    config = {"config": {"lr": 1}}
    records = [result(1, nan) | config, result(2, "null") | config]
    records += [result(3, 5.0, step=9, late={"loss": [2.5]}) | config]
    text = "".join(json.dumps(record) + "\n" for record in records) + '{"episode_rew'
    experiments = load(tmp_path, "result.json", text)
    assert_array_equal(experiments.curves["episode_return"], [nan, nan, 5])
    assert experiments.curves[["step", "step (logged)", "late/loss"]].iloc[2].tolist() == [
        300,
        9,
        2.5,
    ]
    assert experiments.settings[tmp_path.name] == {"lr": 1}
    assert "pid" not in experiments.curves
    assert "cut off" in reasons(experiments)


def test_progress_csv_supplies_rows_that_result_json_lost(tmp_path):
    ray_trial(tmp_path, [1.0, 2.0])
    rows = [result(number, float(number)) for number in (1, 2, 3)]
    curves = load(tmp_path, "progress.csv", progress_csv(rows)).curves
    assert_array_equal(curves["episode_return"], [1, 2, 3])


def test_a_csv_cut_anywhere_gives_only_true_values(tmp_path):
    rows = [result(n, n + 0.5, errors="[1\n 2]", loss=n + 0.125) for n in (1, 2, 3)]
    text = progress_csv(rows)
    for end in range(len(progress_csv(rows[:2])), len(text)):
        write(tmp_path / "progress.csv", text[:end])
        losses = ah.load_experiments(tmp_path, cache=False).curves["loss"].tolist()
        assert losses == [1.125, 2.125, 3.125][: 2 + (end >= len(text) - 2)]


def test_a_resume_replaces_the_iterations_it_repeats(tmp_path):
    again = [result(n, 10.0 * n, iterations_since_restore=n - 2) for n in (3, 4, 5)]
    first = [result(n, float(n)) for n in (1, 2, 3, 4)]
    ray_trial(tmp_path / "json", first + again)
    experiments = load(tmp_path, "csv/progress.csv", progress_csv(first, again))
    assert_array_equal(experiments.curves["episode_return"], [1, 2, 30, 40, 50] * 2)
    assert "2 rows were left out" in reasons(experiments)


@pytest.mark.parametrize(
    "nested", [{"a/new": 1, "a/count": 7, "a/loss": 0.5}, {"a/loss": 0.5, "a/count": 7}, {}]
)
def test_rows_reordered_by_a_resume_put_no_value_under_a_wrong_name(tmp_path, nested):
    first = [result(n, float(n)) | {"a/count": n, "a/loss": 0.25} for n in (1, 2)]
    later = [result(n, float(n), iterations_since_restore=n - 2) | nested for n in (3, 4)]
    experiments = load(tmp_path, "progress.csv", progress_csv(first, later))
    assert_array_equal(experiments.curves["episode_return"], [1, 2, 3, 4])
    assert_array_equal(experiments.curves["a/loss"], [0.25, 0.25, nan, nan])
    assert "do not fit the header" in reasons(experiments)


def test_dict_cells_are_parsed_but_never_run(tmp_path):
    trap = f"__import__('pathlib').Path({str(tmp_path / 'ran')!r}).touch()"
    info = "{'loss': 0.5, 'kl': nan, 'f': <function f at 0x1>, 'x': " + trap + "}"
    text = progress_csv([result(1, 1.0, info=info, config="{'lr': 0.1}")])
    experiments = load(tmp_path, "progress.csv", text)
    assert experiments.curves["info/loss"].tolist() == [0.5]
    assert experiments.settings[tmp_path.name] == {"lr": 0.1}
    assert not (tmp_path / "ran").exists()


def test_one_bad_trial_does_not_stop_the_rest(tmp_path):
    ray_trial(tmp_path / "good", [1.0])
    write(tmp_path / "headless" / "progress.csv", "1.0,2,3\n")
    write(tmp_path / "failed" / "params.json", "{}")
    experiments = load(tmp_path, "broken/results.zip", b"PK\x03\x04nonsense")
    assert experiments.trials["trial"].tolist() == ["good"]
    files = {file.partition("/")[0] for file in experiments.problems["file"]}
    assert files == {"headless", "failed", "broken"}


@pytest.mark.parametrize(
    "settings",
    [
        "a: &a [*a]",
        "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50)),
        "a: !!python/object/apply:os.getcwd []",
        "a: " + "[" * 5000,
        "a0: &a0 {k: 1}\n"
        + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(50)),
        "a: !!bool perhaps",
    ],
    ids=["loop", "aliases", "python", "deep", "merges", "tag"],
)
def test_hostile_settings_are_refused(tmp_path, settings):
    write(tmp_path / "progress.csv", progress_csv([result(1, 1.0)]))
    experiments = load(tmp_path, "config.yaml", settings)
    assert experiments.settings == {tmp_path.name: {}}
    assert experiments.problems["file"].tolist() == ["config.yaml"]


def test_nothing_to_load_says_what_was_sought(tmp_path):
    with pytest.raises(PitwallError, match=r"It holds notes\.txt\. Sought: result\.json"):
        load(tmp_path, "notes.txt", "hello")


def test_the_cache_follows_the_files(tmp_path):
    first = ah.load_experiments(ray_trial(tmp_path, [1.0, 2.0], clip=np.inf, seed=2**100))
    again = ah.load_experiments(tmp_path)
    pd.testing.assert_frame_equal(first.curves, again.curves)
    assert first.settings == again.settings
    assert ah.load_experiments(ray_trial(tmp_path, [1.0, 2.0, 3.0])).trials["best_return"][0] == 3


def test_s3_and_archives_equal_the_folder(tmp_path, bucket, s3_endpoint):
    sweep = tmp_path / "sweep"
    for number in range(3):
        ray_trial(sweep / f"t{number}", np.arange(3.0) * number, lr=number)
    for path in sweep.rglob("*.json"):
        bucket.upload_file(str(path), path.relative_to(tmp_path).as_posix())
    local = ah.load_experiments(sweep)
    remote = ah.load_experiments(f"s3://{bucket.name}/sweep", endpoint_url=s3_endpoint)
    pd.testing.assert_frame_equal(local.trials, remote.trials)
    packed = ah.load_experiments(shutil.make_archive(tmp_path / "packed", "gztar", sweep))
    pd.testing.assert_frame_equal(local.curves.iloc[:, 1:], packed.curves.iloc[:, 1:])
