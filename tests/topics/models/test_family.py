import re
from dataclasses import replace

import pytest

import analysis_helpers as ah
from analysis_helpers.demo.scenario import Scenario
from analysis_helpers.demo.writing import write_model
from analysis_helpers.topics.models.family import family
from analysis_helpers.topics.models.races import race_table
from analysis_helpers.topics.models.ranking import rank_models
from analysis_helpers.topics.models.tree import _branches, family_tree

STEADY = {"iterations": 4, "episodes_per_iteration": 8, "learns": False, "exits": 0}


def altered(run, model=None, **settings):
    return replace(run, model=model or run.model, settings=replace(run.settings, **settings))


@pytest.fixture(scope="module")
def pair(simulated):
    parent = simulated(name="v1", **STEADY)
    clone = {"parent": "v1", "first_checkpoint": 3, "discount": 0.99, "reward": "fast"}
    return parent, simulated(name="v2", pace=1.1, **clone, **STEADY)


def test_a_clone_shows_what_it_changed_and_what_came_of_it(pair):
    parent, clone = pair
    space = [dict(action) for action in clone.settings.action_space]
    space[4]["speed"] = 2.3
    root, row = family([altered(clone, action_space=space), parent]).itertuples()
    assert (root.model, root.generation, root.changes) == ("v1", 0, "")
    assert (row.parent, row.from_checkpoint, row.generation) == ("v1", 2, 1)
    assert row.changes == "reward, 1 action and discount_factor"
    assert row.settings_changed == "discount_factor: 0.999 → 0.99"
    assert row.actions_changed == "action 4: -15° 2 m/s → -15° 2.3 m/s"
    assert row.reward_diff.startswith("--- v1\n+++ v2\n@@")
    assert row.lap_time_before / row.lap_time == pytest.approx(1.1, abs=0.02)
    assert (row.exits_per_lap_before, row.exits_per_lap, row.before_from) == (0, 0, "parent")


def test_before_is_the_parent_at_the_cloned_checkpoint_and_not_at_its_end(scored):
    parent = altered(scored([2.0] * 10 + [0.5] * 10), "old", model_id="old-id")
    clone = altered(scored(1.0), "new", model_id="new-id", parent="old-id", first_checkpoint=9)
    table = family([parent, clone])
    assert table["exits_per_lap"].tolist() == [0.5, 1]
    assert table["exits_per_lap_before"][1] == 2


def test_actions_that_only_swap_places_have_changed(pair):
    first, second, *rest = pair[1].settings.action_space
    table = family([pair[0], altered(pair[1], action_space=[second, first, *rest])])
    assert [line[:8] for line in table["actions_changed"][1].split("\n")] == [
        "action 0",
        "action 1",
    ]


def test_what_the_source_does_not_give_is_not_called_a_change(pair):
    row = family([pair[0], altered(pair[1], reward_code=None, hyperparameters={})]).iloc[1]
    assert (row["changes"], row["not_compared"]) == ("nothing known", "reward and hyperparameters")


def test_a_clone_of_one_copied_checkpoint_is_the_original_models(pair):
    assert family([pair[0], altered(pair[1], parent="v1-checkpoint-2")])["parent"][1] == "v1"


def test_a_later_model_under_the_parents_name_is_not_the_parent(pair):
    table = family([altered(pair[0], first_checkpoint=50), pair[1]])
    assert table["parent"].isna().all() and table["before_from"][1] == "own start"


def test_the_branches_of_the_tree():
    assert _branches([0, 1, 2, 3, 1, 2, 2, 0]) == [
        "",
        "├─",
        "│ ↳ ",
        "│ ↳ ",
        "└─",
        "  ├─",
        "  └─",
        "",
    ]


def test_every_model_is_ranked_and_never_across_tracks(scored):
    laps = {"a": 14, "b": 13, "c": 15, "d": 12, "e": 16, "f": 11, "z": 10}
    runs = [altered(scored(0, lap, iterations=5), name) for name, lap in laps.items()]
    runs += [
        altered(scored(3, float("nan"), iterations=5), "never finishes"),
        altered(scored(0, 5), "short", world_name="Oval_track"),
        altered(scored(0, 6), "backwards", parameters={"REVERSE_DIR": True}),
        altered(scored(0, 7), "boxes", race_type="OBJECT_AVOIDANCE"),
    ]
    table = rank_models(runs).set_index("model")
    assert table.index[:8].tolist() == [*"zfdbace", "never finishes"]
    assert table["rank"].tolist() == [*range(1, 9), 1, 1, 1]
    assert table["track"].nunique() == 4
    assert table["race_time"]["z"] == pytest.approx(30, rel=0.05)
    assert table["chance_best"][:8].sum() == pytest.approx(1)
    assert re.search("z is (probably )?the best of 8 models", family_tree(runs).markup)


def test_models_are_ranked_under_one_penalty(scored):
    run = scored(1.0)
    runs = [
        altered(run, name, off_track_penalty=s) for name, s in zip("abc", (1, 5, 5), strict=True)
    ]
    table = rank_models(runs)
    assert table["race_time"].nunique() == 1 and "5 s" in table["race"][0]
    assert "may be as good" in family_tree(runs).markup


def test_exits_and_crashes_keep_penalties_of_their_own(scored):
    run = scored(1.0)
    run.metrics = run.metrics.assign(crashes=run.metrics["resets"])  # Every exit is a crash.
    run = altered(run, race_type="OBJECT_AVOIDANCE")
    runs = [
        altered(run, name, off_track_penalty=off, collision_penalty=crash)
        for name, off, crash in [("a", 1, 8), ("b", 2, 8), ("c", 2, 3)]
    ]
    table = rank_models(runs)
    race = "3 laps with 2 s for going off and 8 s for a crash"
    assert set(table["race"]) == {race}
    assert set(table["race_time"]) == set(rank_models(run, penalty=8)["race_time"])
    won = ah.compare_models(*runs[:2]).set_index("topic").loc["race"]
    assert won["estimate"] == pytest.approx(0.5) and "1 s for going off and 8 s" in won["text"]


def test_the_notebook_loads_all_models_and_sets_the_best_two_against_each_other(tmp_path):
    for name, pace in zip("abcdefg", (1, 1, 1, 1, 1.1, 0.8, 1.2), strict=True):
        write_model(
            Scenario(name, seed=ord(name), pace=pace, **STEADY | {"iterations": 2}), tmp_path
        )
    models = ah.Models(tmp_path)
    assert [run.model for run in models.pair] == ["g", "e"]
    assert {run.model for run in models.runs} == set("abcdeg")
    assert "g is the best of 7 models" in models.show_all(family_tree).text


def test_races_are_counted_by_model_track_and_checkpoint():
    training, *jobs = ah.load_runs("demo", model="simulated-centre-line")
    jobs[2] = altered(replace(jobs[2], kind="leaderboard"), first_checkpoint=7)
    table = race_table([training, *jobs]).sort_values("races")
    assert table[["evaluations", "races", "laps"]].to_numpy().tolist() == [[2, 0, 6], [0, 1, 3]]
    totals = [job.metrics["time"].sum() for job in jobs]
    assert table["best_total"].tolist() == pytest.approx([min(totals[:2]), totals[2]])
    assert table["resets"].sum() == sum(job.metrics["resets"].sum() for job in jobs)
    assert race_table([training]).empty


def test_names_and_code_stay_text_and_no_reward_is_run(pair, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')  # </pre><script>"
    page = family_tree([pair[0], altered(pair[1], "<img src=x>", reward_code=code)]).markup
    assert "<img" not in page and "<script" not in page and "&lt;script&gt;" in page
    assert not any(tmp_path.iterdir())


def test_console_clones_are_linked_at_the_checkpoint_that_the_trainer_restored(samples):
    runs = ah.load_runs(samples / "more" / "clone-chain")
    table = family(runs[::-1])
    assert table["parent"][1:].tolist() == ["2018capstonv002", "2018capstonv003"]
    assert table["from_checkpoint"].tolist() == [1, 28, 38]  # Its "Restoring from path" lines.
    assert set(ah.learning_timeline(runs)["chain"]) == {"2018capstonv002"}
