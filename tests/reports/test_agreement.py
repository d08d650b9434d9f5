"""A report's charts, figures and ranks say what its findings say."""

import shutil

import pytest

import analysis_helpers as ah
from analysis_helpers.demo.scenario import Scenario
from analysis_helpers.demo.writing import write_model
from analysis_helpers.reports import league, plots
from analysis_helpers.reports.request import Request

STEADY = {"iterations": 8, "learns": False}


@pytest.mark.parametrize(
    ("corner", "verdict", "ending"),
    [(None, "spread", ""), ("T2", "found", ", worst at T2")],
)
def test_the_map_marks_a_place_only_if_it_stands_out(tmp_path, corner, verdict, ending):
    run = ah.load_run(write_model(Scenario(dangerous_corner=corner, **STEADY), tmp_path))
    finding = ah.findings(run).set_index("topic").loc["exits"]
    assert finding["verdict"] == verdict and "iterations 3-7" in finding["text"]
    assert plots.plot_trouble(run).get_title("left") == f"Exits in iterations 3-7{ending}"


def test_one_job_in_two_folders_and_an_archive_takes_one_rank(tmp_path, asked):
    club = tmp_path / "club"
    fast = write_model(Scenario("fast", pace=1.2, exits=0, **STEADY), club)
    write_model(Scenario("slow", seed=1, exits=0, **STEADY), club)
    shutil.copytree(fast, club / "backups" / "monday")
    shutil.make_archive(club / "sent-to-the-team", "zip", fast)
    table = league.write_league(Request(str(club)), tmp_path / "out")
    assert table["rank"].tolist() == [1, 2] and table["model"][1] == "slow"
    assert (tmp_path / "out" / "index.html").read_text("utf-8").count("holds a copy") == 2
    assert ah.rank_models(ah.load_runs(club))["model"].tolist() == table["model"].tolist()


def test_a_league_charges_each_model_on_a_track_the_same_penalties(tmp_path, asked):
    club = tmp_path / "club"
    for seed, evaluations in enumerate([0, 1, 1]):  # An evaluation charges 3 s, and not 2 s.
        write_model(Scenario(f"m{seed}", seed=seed, evaluations=evaluations, **STEADY), club)
    table = league.write_league(Request(str(club)), tmp_path / "out")
    assert set(table["race"]) == {"3 laps with 3 s for going off"}
    alone = ah.rank_models(ah.load_runs(club), penalty=3)
    assert table["race_time"].tolist() == alone["race_time"].tolist()
