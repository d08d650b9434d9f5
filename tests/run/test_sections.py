import pytest

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.run.sections import sections, step_sections
from tests.track.driving import circuit, drive, make_run

OVAL = circuit(2, (1, 180), 4, (1, 180), 2)


def test_steps_are_in_the_section_under_them():
    run = make_run(drive(OVAL, 10), track=OVAL)
    labels, x = step_sections(run), run.steps["x"]
    assert list(labels.cat.categories) == sections(run)["section"].tolist()
    assert set(labels[x > 2]) == {"T1"} and set(labels[x < -2]) == {"T2"}
    assert set(labels[x.abs() < 1.5]) == {"S1", "S2"}
    assert step_sections(run, episodes=3).equals(labels[run.steps["episode"] == 3])


def test_own_sectors_follow_the_logged_waypoints():
    run = make_run(drive(OVAL, 10), track=OVAL)
    labels = step_sections(run, {"hairpin": (20, 50)})
    assert labels.notna().equals(run.steps["waypoint"].between(20, 50).rename("section"))


def test_the_other_direction_has_no_sections():
    run = make_run(drive(OVAL, 3), drive(OVAL.reversed(), 2), track=OVAL)
    assert step_sections(run).isna().tolist() == (run.steps["episode"] % 2 == 1).tolist()


def test_no_track():
    with pytest.raises(NoDataError, match="no track"):
        sections(make_run(drive(OVAL, 1, 10)))
