import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis_helpers.common import spreadsheet
from analysis_helpers.common.errors import UnreadableError
from analysis_helpers.common.spreadsheet import find_header, read_sheet

CLEAN = "step,x,note\n1,1234.5,a b\n2,-0.25,\n"
ROWS = [["1", "1234.5", "a b"], ["2", "-0.25", ""]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def read(saved, **options):
    data = saved if isinstance(saved, bytes) else saved.encode()
    return read_sheet(data, find_header(data, lambda names: "step" in names), **options)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("1234.5", '"1,234.5"'),
        CLEAN.replace("1234.5", '"1234,5"').replace("-0.25", '"-0,25"'),
        CLEAN.replace("-", "\N{MINUS SIGN}"),
        CLEAN + "\0" * 50,
        CLEAN.replace("note", '"a note\non two lines"'),
        GERMAN,
        GERMAN.replace("1234", "1.234"),
        GERMAN.replace("1234", "1\xa0234").replace(";", "; "),
        f"Läufe; März\n\n{GERMAN};;\n \n".encode("cp1252"),
    ],
)
def test_a_file_as_people_save_it(saved):
    assert list(read(saved).rows().values()) == ROWS


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_rows_keep_their_lines(ending):
    lines = ["title", "step;x", "1;0,5", "", ";", "2;1,5;extra", "step;x", "3;2,5", ""]
    sheet = read(ending.join(lines))
    assert sheet.rows() == {3: ["1", "0.5"], 6: ["2", "1.5", "extra"], 8: ["3", "2.5"]}
    assert (list(sheet.ragged), sheet.repeated_headers) == ([6], [7])


def test_a_doubtful_number_stays_as_it_was_written():
    assert read('step,x\n1,"1,234"\n').rows() == {2: ["1", "1,234"]}


def test_verbatim_changes_nothing():
    assert read('step,x\n,\n1,"0,5"\n', verbatim=True).rows() == {2: ["", ""], 3: ["1", "0,5"]}


def test_limits(monkeypatch):
    monkeypatch.setattr(spreadsheet, "MAX_LINES", 10)
    monkeypatch.setattr(spreadsheet, "MAX_RAGGED_ROWS", 3)
    assert len(read("step,x\n" + "1,2\n" * 9).lines) == 9
    with pytest.raises(UnreadableError, match="over 10 lines"):
        read("step,x\r" + "1,2\r" * 10)
    with pytest.raises(UnreadableError, match="over 3 rows do not fit"):
        read("step,x\n" + "1\n" * 4)


@pytest.mark.parametrize("encodings", [("utf-8", "utf-16-le"), ("utf-16", "utf-8")])
def test_mixed_encodings_are_named(encodings):
    text = CLEAN + "3,0.5,a note that makes the line a long one\r\n"
    with pytest.raises(UnreadableError, match="mixes UTF-16 and UTF-8"):
        read(b"".join(text.encode(encoding) for encoding in encodings))


@given(st.text(',;"\r\n 1.', max_size=30))
def test_any_rows_get_distinct_lines(body):
    sheet = read("step,x\n" + body)
    assert len(sheet.rows()) == len(sheet.columns[0]) + len(sheet.ragged)
