"""Damaged files give a result or a PitwallError, and whatever loads can be archived.

Refusing everything would pass that, so whole files, and those with a damaged end, must load.
"""

import json
import struct

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import analysis_helpers as ah
from analysis_helpers.experiments.archive.archiving import archive_trials
from analysis_helpers.experiments.formats.cells import csv_bytes
from analysis_helpers.experiments.formats.tables import read_table
from tests.experiments.files import COACH_HEADER, COACH_ROWS, progress_csv, result, write

RECORDS = [result(n, n / 3, info={"a": [1, 2], "b": 0.5}, config={"lr": 1}) for n in (1, 2, 3)]
EVENT = b"\x09" + struct.pack("<d", 5) + b"\x10\x07\x2a\x13\x0a\x11\x0a\x0aray/tune/x\x15\0\0\x80?"
SEEDS = {
    "worker_0.g_graph.a_0.csv": COACH_HEADER + COACH_ROWS,
    "worker_0.g_graph_0.json": 'agent_params: \n"DQN" {\n "a": {"b": [1]}\n}\n',
    "progress.csv": progress_csv(RECORDS, RECORDS[1:]),
    "result.json": "".join(json.dumps(record) + "\n" for record in RECORDS),
    "0.monitor.csv": '#{"t_start": 1.5, "env_id": "a"}\nr,l,t\r\n1,2,3\r\n4,5,6\r\n',
    "log.txt": "Training> Name=a, Worker=0, Episode=1, Total reward=2, Steps=3\n"
    "Testing> 2022-01-25-03:01:01.000000 , Name=a, Worker=1, Episode=1, Total reward=4, Steps=3\n",
    "config.yaml": "lr: 0.1\nmodel:\n  sizes: [1, 2]\n",
    "events.out.tfevents.1.host": (struct.pack("<QI", len(EVENT), 0) + EVENT + bytes(4)) * 2,
}
BESIDE = {
    "worker_0.g_graph.a_0.csv": ("worker_1.g_graph.a_0.csv", SEEDS["worker_0.g_graph.a_0.csv"]),
    "worker_0.g_graph_0.json": ("worker_0.g_graph.a_0.csv", SEEDS["worker_0.g_graph.a_0.csv"]),
    "config.yaml": ("progress.csv", SEEDS["progress.csv"]),
    "0.monitor.csv": ("1.monitor.csv", SEEDS["0.monitor.csv"]),
}
TOKENS = [*',;"\n\r\t{}[]:=-.\0 ', "nan", "inf", "1e999", "null", "9" * 400, r"\ud800", "²", "$"]
PIECES = st.sampled_from([token.encode() for token in TOKENS]) | st.binary(max_size=4)
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), PIECES), min_size=1, max_size=4)


# The rows and the settings that each seed gives, with the file beside it.
WHOLE = {
    "worker_0.g_graph.a_0.csv": (8, {}),
    "worker_0.g_graph_0.json": (4, {"algorithm": "DQN", "agent_params/a/b": "[1]"}),
    "progress.csv": (3, {"lr": 1}),
    "result.json": (3, {"lr": 1}),
    "0.monitor.csv": (4, {"env": "a"}),
    "log.txt": (2, {}),
    "config.yaml": (3, {"lr": 0.1, "model/sizes": "[1, 2]"}),
    "events.out.tfevents.1.host": (2, {}),
}


def seed_bytes(name):
    return SEEDS[name] if isinstance(SEEDS[name], bytes) else SEEDS[name].encode()


def trial_folder(folder, name, data):
    if name in BESIDE:
        write(folder / BESIDE[name][0], BESIDE[name][1])
    return write(folder / name, data)


@pytest.mark.parametrize("name", SEEDS)
def test_whole_files_load(tmp_path, name):
    trial_folder(tmp_path, name, seed_bytes(name))
    experiments = ah.load_experiments(tmp_path, cache=False)
    assert (len(experiments.curves), experiments.settings[tmp_path.name]) == WHOLE[name]


@pytest.mark.parametrize("name", [name for name in SEEDS if name != "config.yaml"])
@settings(max_examples=10, suppress_health_check=list(HealthCheck))
@given(junk=st.lists(PIECES, min_size=1, max_size=3).map(b"".join))
def test_junk_at_the_end_leaves_the_rows_before_it(tmp_path_factory, name, junk):
    folder = tmp_path_factory.mktemp("fuzz")
    trial_folder(folder, name, seed_bytes(name) + junk)
    assert len(ah.load_experiments(folder, cache=False).curves) >= WHOLE[name][0] - 1


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", SEEDS)
@settings(suppress_health_check=list(HealthCheck))
@given(edits=EDITS)
def test_damaged_files(tmp_path_factory, name, edits):
    data = seed_bytes(name)
    for place, cut, piece in edits:
        at = int(place * len(data))
        data = data[:at] + piece + data[at + cut :]
    folder = tmp_path_factory.mktemp("fuzz")
    path = trial_folder(folder / "in", name, data)
    try:
        experiments = ah.load_experiments(folder / "in", cache=False)
        assert experiments.trials["rows"].sum() == len(experiments.curves)
        if name.endswith(".csv"):
            assert all(r.passed or r.fault for r in ah.check_traces(path, path))
        archives = list(archive_trials(folder / "in", folder / "out", dropped=[], limit=None))
        ah.curve_bands(experiments, smoothing=2)
    except ah.PitwallError:
        return
    if all(archive.folder for archive in archives):
        back = ah.load_experiments(folder / "out", cache=False).curves
        pd.testing.assert_frame_equal(back.iloc[:, 1:7], experiments.curves.iloc[:, 1:7])


@given(st.lists(st.text("'=+-@,\"\r\n\t a1", max_size=6), min_size=1, max_size=5))
@example(["1,1"])
def test_any_text_survives_writing(cells):
    table = pa.table({"Episode #": ["1"] * len(cells), "=note": cells})
    assert read_table(csv_bytes(table), [], verbatim=True).cells.to_pydict() == table.to_pydict()
