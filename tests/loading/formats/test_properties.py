"""Property tests: whatever a file holds, the result is right or the fault is named."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import analysis_helpers as ah
from analysis_helpers.common.screen_lines import screen_lines
from analysis_helpers.loading.formats import trace
from tests import writers
from tests.loading.formats.test_formats import TRAINER

DRIVEN = writers.drive(3, 2)
LINES = writers.log_lines(DRIVEN, 2)
SEEDS = [
    writers.csv_text(DRIVEN),
    writers.csv_text(DRIVEN).replace(",", ";"),
    "\n".join([*LINES, '{"simapp_exception": {"message": "x"}}']),
    "\n".join(TRAINER),
    writers.metrics_text(DRIVEN, 2),
    writers.insights_csv(LINES),
    writers.cli_json(LINES),
    *writers.fluentd_files({"a": LINES}, 9999).values(),
    '{"action_space": [{"steering_angle": 15, "speed": 1.5}], "sensor": ["CAMERA"]}',
    '{"num_episodes_between_training": 2, "discount_factor": 0.9}',
    '{"best_checkpoint": {"name": "2_Step-70.ckpt", "time_stamp": 31.5}}',
    "WORLD_NAME: circle\nNUM_WORKERS: '1'\nJOB_TYPE: TRAINING\n",
]
JUNK = st.binary(max_size=6) | st.sampled_from(
    [
        b"-1",
        b"0",
        b"99999999",
        b"1e400",
        b"nan",
        b"null",
        b"[",
        b"{}",
        b'"',
        b"\n",
        b",",
        b"\r",
        b".",
    ]
)
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), JUNK), max_size=4)
NUMBERS = st.floats(-1e4, 1e4)


@given(st.lists(st.tuples(st.sampled_from(SEEDS), EDITS), min_size=1, max_size=3))
def test_damaged_files_load_or_give_a_clear_error(files):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        for number, (seed, edits) in enumerate(files):
            data = bytearray(seed.encode())
            for place, length, junk in edits:
                at = int(place**2 * len(data))
                data[at : at + length] = junk
            Path(folder, str(number)).write_bytes(data)
        try:
            runs = ah.load_runs(folder) + ah.load_runs(folder)
        except ah.PitwallError as error:
            assert "Found no DeepRacer" in str(error)
            return
        for run in runs:
            assert run.episodes["episode"].is_unique
            assert run.episodes["episode"].is_monotonic_increasing
            assert run.episodes["steps"].sum() == len(run.steps) == run.iterations["steps"].sum()
            assert np.isfinite(run.steps[["x", "y", "time", "speed"]]).all(axis=None)
            assert np.isfinite(run.episodes["reward"]).all()
            assert set(ah.launch_check(run)["verdict"]) <= {"ok", "failed", "stalled"}


@given(
    st.lists(st.tuples(NUMBERS, NUMBERS, st.booleans()), min_size=1),
    st.sampled_from(["7", "[1.5, 2]", "[ 1.5  2. ]"]),
)
def test_numbers_come_back_exactly_and_cut_rows_are_located(rows, action):
    def line(x, reward):
        return f"0,2,{x},0,0,1.5,2,{action},{reward},False,True,1,0,9,5.1,in_progress,0".encode()

    lines = [line(x, reward)[: -9 if cut else None] for x, reward, cut in rows]
    parsed = trace.parse_lines(lines, trace.logged_layout(line(0, 0)))
    assert parsed.bad.tolist() == [at for at, row in enumerate(rows) if row[2]]
    assert parsed.rows["x"].tolist() == [x for x, _, cut in rows if not cut]
    assert parsed.rows["reward"].tolist() == [reward for _, reward, cut in rows if not cut]


@given(
    st.dictionaries(
        st.sampled_from(["Total reward", "Steps", "Q/Mean"]),
        NUMBERS.map(str) | st.just("[1, 2]"),
        min_size=1,
    )
)
def test_screen_lines_read_the_same_plain_or_coloured(pairs):
    plain = "[tag-1] Training> " + ", ".join(f"{key}={value}" for key, value in pairs.items())
    coloured = "".join(f"\x1b[94m{key}: \x1b[0m{value} " for key, value in pairs.items())
    text = f"{plain}\r\n\x1b[95mTraining\x1b[0m - {coloured}\n"
    assert list(screen_lines(text)) == [("Training", pairs)] * 2
