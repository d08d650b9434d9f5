import pytest

import analysis_helpers as ah
from analysis_helpers.topics.models.courses import Course, name_courses
from tests.steady import Drive, write_trace


@pytest.mark.parametrize(
    "table",
    [ah.family, ah.race_table, ah.rank_models, ah.settings_differences, ah.learning_timeline],
)
def test_one_run_is_as_good_as_a_list_of_one(tmp_path, table):
    run = ah.load_run(write_trace(tmp_path / "m", [[Drive()]]))
    assert table(run).equals(table([run]))


def test_a_second_layout_of_one_name_says_how_it_differs():
    first = Course(None, None, 17.67, False, False, None)
    names = name_courses({"a": first, "b": first._replace(length=23.1), "c": first})
    assert names["a"] == names["c"]
    assert "another layout, of 23.10 m and not 17.67 m" in names["b"]
