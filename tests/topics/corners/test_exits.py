import numpy as np
import pandas as pd
import pytest

import analysis_helpers as ah
from analysis_helpers.topics.corners.exits import rates_of
from analysis_helpers.topics.corners.exits_finding import (
    exits_finding,
    notable_signs,
    signs_words,
    stands_out,
)
from tests.planted import Plan, planted_run

IN_T2, IN_T4 = 8.6, 13.5  # Metres. T2 turns left, and T4 right.


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Every other episode is 0.5 m/s faster and 20 cm to the right, and goes off in T2."""
    plans = [Plan(speed=3.0), Plan(speed=3.5, offset=-0.2, end=IN_T2)] * 8
    return planted_run(tmp_path_factory.mktemp("m"), plans)


def test_the_planted_corner_is_found_with_its_warning_signs(run):
    table = ah.exit_table(run).set_index("section")
    assert table.loc["T2", ["passes", "exits", "rate"]].tolist() == [16, 8, 50]
    assert table.loc["T4", ["passes", "exits", "rate"]].tolist() == [8, 0, 0]
    signs = ah.exit_signs(run, "T2").set_index("sign")
    assert signs.loc["offset", ["failed", "survived"]].tolist() == pytest.approx(
        [-0.2, 0], abs=0.01
    )
    assert signs["difference"]["speed"] == pytest.approx(0.5, abs=0.3)
    finding = exits_finding(run)
    assert (finding.verdict, finding.number.estimate) == ("found", 50)
    assert finding.text.startswith("T2 (waypoints 50-61) is its worst place")
    assert "8 of 16 passes (50%" in finding.text
    assert "against 0% elsewhere. A metre" in finding.text
    assert "m/s faster, 20 cm further right" in finding.text


def test_signs_compare_only_the_passes_that_could_still_be_saved(tmp_path):
    failed = [Plan(end=9.6, offset=-0.15), Plan(end=9.6, offset=-0.25)] * 3
    already_leaving, off_in_t3 = Plan(end=8.9, offset=0.3), Plan(end=10.6)
    run = planted_run(tmp_path, [*failed, already_leaving, *[off_in_t3] * 6])
    offset = ah.exit_signs(run, "T2").set_index("sign").loc["offset"]
    reach = 4.032 * 0.05 / np.sqrt(5)  # The 99.5% point of t with 5 degrees of freedom.
    assert offset.tolist() == pytest.approx([-0.2, 0, -0.2, -0.2 - reach, -0.2 + reach], abs=0.005)


def test_exits_with_no_known_place_are_counted_apart(tmp_path):
    run = planted_run(tmp_path, [Plan(end=IN_T2), Plan()])
    run.episodes["resets"] = [0, 2]
    assert "and 2 times where the track is unknown" in exits_finding(run).text


def test_the_chart_shows_each_rate_and_its_counts(run):
    ax, table = ah.plot_exit_rates(run), ah.exit_table(run)
    assert [bar.get_height() for bar in ax.containers[0]] == [0, 0, 0, 50, *[0] * 8]
    assert [text.get_text().strip() for text in ax.texts[:-1]] == ["8/16"]
    assert {text.get_rotation() for text in (*ax.texts, *ax.get_xticklabels())} == {0}
    assert ax.get_xlim() == pytest.approx((-0.6, 11.6))
    assert ax.get_yticks()[0] == 0 and 50 < max(ax.get_yticks()) <= 100
    assert ax.collections[0].get_segments()[3][:, 1].tolist() == table.loc[3, "low":"high"].tolist()


@pytest.mark.parametrize(
    ("plan", "manner"),
    [
        (Plan(end=IN_T2, offset=-0.3), "by running wide"),
        (Plan(end=IN_T2, offset=0.3), "by cutting inside"),
        (Plan(end=IN_T4, offset=0.3), "by running wide"),
        (Plan(end=IN_T4, offset=-0.3), "by cutting inside"),
        (Plan(end=IN_T4, outcome="crashed"), "in a crash"),
    ],
)
def test_wide_and_inside_follow_the_corners_direction(tmp_path, plan, manner):
    text = exits_finding(planted_run(tmp_path, [plan] * 3)).text
    assert f"mostly {manner}" in text


def test_an_exit_just_after_a_corner_is_the_corners(tmp_path):
    run = planted_run(tmp_path, [Plan(end=5.6 + 0.4), Plan(end=5.6 + 0.8), Plan(end=3.4)])
    table = ah.exit_table(run)
    assert table.loc[table["exits"] > 0, "section"].tolist() == ["S1", "T1", "S2"]
    assert table["exits"].sum() == 3
    assert table["rate"].isna().tolist() == [False] * 3 + [True] * 9
    finding = exits_finding(run)
    assert finding.verdict == "unclear" and "went off the track 3 times" in finding.text
    assert "unknown" not in finding.text


@pytest.mark.parametrize(
    ("ends", "words"),
    [
        (
            np.linspace(4, 22, 24),
            "No one place stands out. In iterations 0-35 it went off",
        ),
        (
            np.linspace(0.7, 5, 12).repeat(2),
            "24 times, after 16% of a lap on average",
        ),
    ],
)
def test_exits_all_round_the_lap_are_spread(tmp_path, ends, words):
    plans = [Plan(speed=5, end=end) for end in ends]
    plans += [Plan(speed=5)] * (12 if ends.max() > 20 else 1)
    finding = exits_finding(planted_run(tmp_path, plans, 1))
    assert finding.verdict == "spread" and words in finding.text


def test_a_car_that_fails_everywhere_has_its_worst_place_set_against_the_rest(tmp_path):
    # Each episode starts on S1. Half end there, and the others in the corner after it.
    plans = [Plan(speed=5, end=end) for end in (3.0, 5.0) * 12]
    text = exits_finding(planted_run(tmp_path, plans, 1)).text
    assert text.startswith("It fails too often for one place to stand out.")
    assert "ended 12 of 12 passes (100%, 76-100), against 12 of " in text


def test_no_exits_is_safe_only_after_enough_laps(tmp_path):
    finding = exits_finding(planted_run(tmp_path / "a", [Plan(speed=6)] * 12))
    assert finding.verdict == "none"
    assert finding.number.high == pytest.approx(100 * 1.96**2 / (12 + 1.96**2), abs=0.01)
    with pytest.raises(ah.NoDataError, match="too little to call it safe"):
        exits_finding(planted_run(tmp_path / "b", [Plan(speed=6)] * 3))


def test_exits_that_come_in_bunches_get_a_wider_interval():
    def rates(exits):
        passes = pd.DataFrame({"stretch": 0, "covered": 1.0, "exit": exits})
        return rates_of(passes.assign(iteration=passes.index // 10), pd.RangeIndex(1)).iloc[0]

    even, bunched = rates(np.arange(100) % 5 == 0), rates(np.arange(100) < 20)
    # Wilson's interval for 20 of 100, as the textbooks give it.
    assert even[["rate", "low", "high"]].tolist() == pytest.approx([20, 13.3, 28.9], abs=0.05)
    assert bunched["design_effect"] == pytest.approx(10 * 10 / 9)  # Ten alike, in ten groups.
    assert bunched["low"] < 10 and bunched["high"] > 40


@pytest.mark.parametrize(
    ("first", "others", "expected"),
    [
        ({"exits": 30}, {}, True),
        ({"exits": 8}, {}, False),  # Chance could do that.
        ({"exits": 1}, {}, False),
        ({"exits": 30, "design_effect": 10}, {}, False),
        ({"exits": 30, "kind": "straight", "length": 12}, {}, False),
        ({"exits": 30, "kind": "straight"}, {}, True),
        ({"exits": 1200, "passes": 10_000}, {"exits": 1000, "passes": 10_000}, False),
        ({"exits": 3, "passes": 4}, {"exits": 0, "passes": 1}, True),
        ({"exits": 9, "passes": 9}, {"exits": 0, "passes": 1}, True),
        ({"exits": 2, "passes": 2}, {"exits": 0, "passes": 1}, False),
        ({"exits": 3, "passes": 8}, {"exits": 0, "passes": 1}, False),
    ],
)
def test_a_section_stands_out_only_if_clearly_and_much_worse(first, others, expected):
    usual = {"kind": "corner", "length": 2, "passes": 100, "exits": 5, "design_effect": 1}
    table = pd.DataFrame([usual | first, *[usual | others] * 4]).eval("rate = 100 * exits / passes")
    assert stands_out(table, table.iloc[0]) is expected


def test_a_corner_is_held_against_corners_and_not_against_easy_straights():
    table = pd.DataFrame({"kind": ["corner"] * 2 + ["straight"] * 6, "exits": [20, 20] + [0] * 6})
    table = table.assign(passes=100, rate=table["exits"], length=2, design_effect=1)
    assert not stands_out(table, table.iloc[0])


@pytest.mark.parametrize(
    ("sign", "difference", "error", "words"),
    [
        ("speed", 0.2, 0.1, "0.20 m/s faster"),
        ("speed", -0.2, 0.1, "0.20 m/s slower"),
        ("offset", 0.1, 0.05, "10 cm further left"),
        ("offset", -0.1, 0.05, "10 cm further right"),
        ("slip", 3, 1, "sliding 3° more"),
        ("slip", -3, 1, ""),
        ("speed", 0.2, 0.3, ""),
        ("speed", -0.01, 0.001, ""),
        ("offset", 0.01, 0.001, ""),
    ],
)
def test_only_clear_and_notable_signs_are_told(sign, difference, error, words):
    signs = pd.DataFrame(0.0, ["speed", "offset", "slip"], ["difference", "low", "high"])
    signs.loc[sign] = difference, difference - error, difference + error
    assert signs_words(notable_signs(signs.reset_index(names="sign"))) == words
