import pytest

import analysis_helpers as ah
from analysis_helpers.run.selection import filter_names
from analysis_helpers.track.corners import find_sections
from tests.steady import LENGTH, TRACK, Drive, steady_run

T2 = find_sections(TRACK).set_index("section").loc["T2"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    into_t2 = Drive(share=(T2["start"] + T2["length"] / 2) / LENGTH, reward=50)
    after_t2 = Drive(start=T2["end"] + 0.3, share=0.1)
    over_t2 = Drive(start=T2["start"] - 0.3, share=(T2["length"] + 0.6) / LENGTH)
    laps = [Drive(2.0, start=5), Drive(2.5), Drive(1.5, start=9)]
    return steady_run(tmp_path_factory.mktemp("m"), [into_t2, after_t2, over_t2], [], laps)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("complete", [3, 4, 5]),
        ("off track", [0, 1, 2]),
        ("off_track", [0, 1, 2]),
        ("fastest", [4]),
        ("most rewarded", [0]),
        ("from the start line", [0, 4]),
        ("ending in T2", [0]),
        ("passing T2", [2, 3, 4, 5]),
        ([5, 1], [1, 5]),
    ],
)
def test_filters(run, name, expected):
    assert ah.select_episodes(run, name)["episode"].tolist() == expected


def test_best_puts_laps_by_time_before_the_furthest(run):
    assert ah.select_episodes(run, "best")["episode"].tolist()[:4] == [4, 3, 5, 0]


def test_iterations(run):
    assert ah.select_episodes(run, "furthest", iteration=0)["episode"].tolist() == [0]
    assert len(ah.select_episodes(run, iteration=(0, 2))) == 6
    assert len(ah.select_episodes(run, iteration=range(2))) == 3


def test_what_cannot_be_had_is_named(run):
    with pytest.raises(ah.NoDataError, match="No lap was finished in iteration 0"):
        ah.select_episodes(run, "complete", iteration=0)
    with pytest.raises(ah.NoDataError, match="no episode of iteration 1"):
        ah.select_episodes(run, iteration=1)
    with pytest.raises(ah.PitwallError, match=r"No iteration 40 .* it has 0-2"):
        ah.select_episodes(run, iteration=40)
    with pytest.raises(ah.PitwallError, match=r"No filter called 'passing T99'.*passing T2"):
        ah.select_episodes(run, "passing T99")


def test_corners_are_not_offered_without_a_track(tmp_path):
    run = steady_run(tmp_path, [Drive(share=0.02)], track=False)
    assert run.track is None
    assert "all" in filter_names(run)
    assert not [name for name in filter_names(run) if "T" in name]
