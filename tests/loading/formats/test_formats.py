"""One simulated run, written in every way, must read the same."""

import bz2
import gzip
import io
import json
import re
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pytest

import analysis_helpers as ah
from tests import writers
from tests.writers import csv_text, drive, log_lines, log_text, model_files, write

DRIVEN = drive()
LINES = log_lines(DRIVEN)
CSVS = model_files(DRIVEN, metrics=False)
TRAINER = [
    "Checkpoint> Saving in path=['./checkpoint/0_Step-0.ckpt']",
    "Training> Name=main_level/agent, Worker=0, Episode=1, Total reward=9.5, Steps=23, Training iteration=0",  # noqa: E501
    "Policy training> Surrogate loss=-0.01, KL divergence=1.1e-05, Entropy=2.6, training epoch=0, learning_rate=0.0003",  # noqa: E501
]


def text(lines):
    return "\n".join(lines) + "\n"


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def tarred(files, mode="w:gz"):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode=mode) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content.encode()))
    return stream.getvalue()


def resaved(change):
    return {name: change(content) for name, content in CSVS.items()}


def with_action(spell):
    return resaved(lambda t: re.sub(r",15\.0,1\.5,\d,", f",15.0,1.5,{spell},", t))


FORMS = {
    "csv": CSVS,
    "csv and log": CSVS | {"logs/x.txt": text(LINES)},
    "log outlasts csv": dict(list(CSVS.items())[:1]) | {"x": text(LINES)},
    "csv outlasts log": CSVS | {"x.log": text(LINES[:400])},
    "renamed csv": {f"{name}.dat": t for name, t in zip("cab", CSVS.values(), strict=True)},
    "csv twice": CSVS | {"copy.csv": csv_text(DRIVEN[:4])},
    "log": {"a.log": text(LINES)},
    "log twice": {"a.log": text(LINES), "a (1).log": text(LINES)},
    "log, windows": {"a.log": text(LINES).replace("\n", "\r\n").encode("utf-16")},
    "log, ros 2": {"a.log": text(f"[launch_node-1] [agent-9] \x1b[0m{x}\x1b[0m" for x in LINES)},
    "log, gzip": {"a.log.gz": gzip.compress(text(LINES).encode())},
    "log, rolled": {
        "a.log.2": text(LINES[:300]),
        "a.log.1": text(LINES[300:700]),
        "a.log": text(LINES[700:]),
    },
    "log, in parts": {"b.log": text(LINES[:300]), "a.log": text(LINES[300:])},
    "log, compose": {
        "a.log": text([*(f"robomaker_1 | {x}" for x in LINES), *(f"algo-1 | {x}" for x in TRAINER)])
    },
    "fluentd": writers.fluentd_files(
        {"dr-simulation": LINES, "dr-training": TRAINER, "minio": ["up"]}
    ),
    "docker": {
        "a-json.log": text(json.dumps({"log": f"{x}\n", "stream": "stdout"}) for x in LINES)
    },
    "cloudwatch, iso": {"a.log": text(f"{writers.iso(t)} {x}" for t, x in writers.stamped(LINES))},
    "cloudwatch, insights": {"a.log": writers.insights_csv(LINES)},
    "cloudwatch, cli": {"a.log": writers.cli_json(LINES).encode("utf-16")},
    "cloudwatch, json": {
        "a.json": json.dumps(
            [{"@timestamp": t, "@message": x} for t, x in writers.stamped(LINES, 1)][::-1]
        )
    },
    "cloudwatch, text": {"a": text(f"EVENTS\t{t}\t{x}\t{t}" for t, x in writers.stamped(LINES))},
    "log, newest first": {"a.log": text(LINES[:7] + LINES[:6:-1])},
    "log, rows run together": {"a.log": text(LINES).replace("\n\nbonus at step 9\n", "")},
    "log, an episode begun twice": {
        "a.log": text(
            LINES[:7]
            + [writers.trace_line([*r[:14], r[14] - 9, *r[15:]]) for r in DRIVEN[0][:8]]
            + LINES[7:]
        )
    },
    "log, oddly named": CSVS
    | {"evaluation-20220709200242-with-a-long-long-title.log": text(LINES[7:])},
    "cloudwatch, pages": {"a": f"{writers.cli_json(LINES[:10])}\n{writers.cli_json(LINES)}"},
    "log, bzip2": {"a.log.bz2": bz2.compress(text(LINES).encode())},
    "named like a race": {"leaderboard-eval-model.log": text(LINES)},
    "bare, named like an evaluation": {"my-eval-model.log": text(LINES[7:])},
    "archive named model": {"model.tar.gz": tarred(CSVS)},
    "unpacked beside its archive": {"m.tar.gz": tarred(CSVS)}
    | {f"m/{name}": content for name, content in CSVS.items()},
    "episode across two files": CSVS
    | {
        "training-simtrace/0-iteration.csv": csv_text([*DRIVEN[:3], DRIVEN[3][:-1]]),
        "training-simtrace/1-iteration.csv": csv_text([DRIVEN[3][-1:], *DRIVEN[4:8]]),
    },
    "zip": {"m.zip": zipped(CSVS | {"__MACOSX/._a": "x"})},
    "tar": {
        "m.tar": tarred({f"./id/2026-03-07T17:52:00.898Z/{n}": t for n, t in CSVS.items()}, "w")
    },
    "tar in zip": {"m.zip": zipped({"inner.tar.gz": tarred(CSVS)})},
    "tar, renamed": {"download": tarred(CSVS)},
    "spreadsheet": resaved(
        lambda t: (
            "\ufeff"
            + t.replace(",", ";")
            .replace(".", ",")
            .replace("\n", "\r\n")
            .replace("True", "TRUE")
            .replace("False", "FALSE")
        )
    ),
    "title and gaps": resaved(
        lambda t: "My run,,\n\n" + t.upper().replace("\n", "\n,,,\n").rstrip(",\n")
    ),
    "tabs and quotes": resaved(lambda t: re.sub(r"[^,\n]+", r'"\g<0>"', t).replace(",", "\t")),
    "index column": resaved(lambda t: pd.read_csv(io.StringIO(t)).iloc[:, ::-1].to_csv()),
    "pair, comma": with_action("[15.0, 1.5]"),
    "pair, spaces": with_action("[ 15.   1.5 ]"),
    "pair, quoted": with_action('"[15.0, 1.5]"'),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_planted_episodes(tmp_path, form):
    run = ah.load_run(write(tmp_path, FORMS[form]))
    episodes = run.episodes
    assert len(ah.find_runs(tmp_path)) == 1
    assert [
        p for p in run.load_problems if "garbled" not in p.reason or "outlasts" not in form
    ] == []
    assert episodes["episode"].tolist() == list(range(12))
    assert episodes["iteration"].tolist() == [0] * 4 + [1] * 4 + [2] * 4
    assert episodes["steps"].tolist() == [len(rows) for rows in DRIVEN]
    assert episodes["reward"].tolist() == [len(rows) - 1 for rows in DRIVEN]
    assert episodes["outcome"].tolist() == [rows[-1][15] for rows in DRIVEN]
    assert np.allclose(episodes["time"], [len(rows) / 15 for rows in DRIVEN], atol=0.002)
    assert np.allclose(run.steps["x"], [row[2] for rows in DRIVEN for row in rows], atol=1e-4)
    assert np.allclose(run.steps["speed"][run.steps["step"] > 2], writers.SPEED, atol=0.02)
    assert (run.steps["throttle"] == writers.SPEED).all()
    assert run.steps["action"].isna().all() == form.startswith("pair")
    assert len(run.updates) == (form in ("fluentd", "log, compose"))


@pytest.mark.parametrize("extra", ["", ",12.5"])
def test_2019_rows_are_turned_to_degrees_and_given_outcomes(tmp_path, extra):
    rows = [
        "0,0,3.05,0.68,0.0,0.00,0.00,0,1.0,False,True,0.8,0,17.67,1567423998.4",
        "0,0,3.05,0.68,0.0,0.00,0.00,0,1.0,False,True,0.8,0,17.67,1567424009.0",
        "0,1,3.10,0.68,1.5708,-0.52,0.50,0,1.0,False,True,0.9,0,17.67,1567424009.1",
        "0,2,3.15,0.68,1.5708,0.26,0.50,3,0.0,True,False,1.0,0,17.67,1567424009.2",
    ]
    run = ah.load_run(write(tmp_path, {"a": text(f"SIM_TRACE_LOG:{row}{extra}" for row in rows)}))
    assert run.steps["heading"].round().tolist() == [0, 90, 90]
    assert run.steps["steering"].tolist() == [0, -30, 15]
    assert run.episodes["outcome"].tolist() == ["off_track"]
    assert run.episodes["time"].tolist() == pytest.approx([0.2 + 1 / 15], abs=1e-4)


def test_a_log_keeps_all_the_digits_of_a_continuous_action(tmp_path):
    for number, pair in enumerate(["[15.00123, 1.50456]", "[ 15.00123   1.50456 ]"]):
        log = re.sub(r",15\.00,1\.50,\d,", f",15.00,1.50,{pair},", text(LINES))
        steps = ah.load_run(write(tmp_path / str(number), {"a.log": log})).steps
        assert set(zip(steps["steering"], steps["throttle"], strict=True)) == {(15.00123, 1.50456)}


def test_an_export_that_starts_mid_episode_has_no_time_for_it(tmp_path):
    lines = [writers.trace_line(row) for rows in DRIVEN for row in rows][5:]
    run = ah.load_run(write(tmp_path, {"a.log": writers.insights_csv(lines)}))
    assert run.episodes["time"].isna().tolist() == [True] + [False] * 11
    assert run.steps["speed"][0] == pytest.approx(writers.SPEED, abs=0.02)


@pytest.mark.parametrize("cut", range(3, 95, 7))
def test_a_half_written_last_line_is_left_for_next_time(tmp_path, cut):
    whole = log_text(DRIVEN[:2]).rstrip()
    start = whole.rindex("\n") + 1
    run = ah.load_run(write(tmp_path, {"a.log": whole[: start + cut]}))
    assert run.episodes["steps"].tolist() == [len(DRIVEN[0]), len(DRIVEN[1]) - 1]
    assert run.episodes["outcome"].iloc[-1] == "unfinished"
    assert ah.load_run(write(tmp_path, {"a.log": whole})).episodes["outcome"][1] != "unfinished"


def test_bad_files_are_listed_with_name_and_line_and_the_rest_loads(tmp_path):
    garbled = CSVS["training-simtrace/1-iteration.csv"].splitlines()
    garbled[6] = garbled[6].replace("15.0", "1x5")
    bad = {
        "training-simtrace/1-iteration.csv": text(garbled),
        "training-simtrace/3-iteration.csv": "",
        "metrics/TrainingMetrics.json": writers.metrics_text(DRIVEN)[:500],
        "notes.txt": "shopping list",
        "old.zip": zipped(CSVS)[:900],
    }
    run = ah.load_run(write(tmp_path, CSVS | bad))
    assert len(run.steps) == sum(map(len, DRIVEN)) - 1
    lines = {problem.file: problem.line for problem in run.load_problems}
    assert set(bad) <= set(lines)
    assert lines["training-simtrace/1-iteration.csv"] == 7


def test_a_number_format_that_spoils_many_rows_is_named_instead_of_thinning_the_run(tmp_path):
    bracketed = re.sub(r",-([\d.]+)", r",(\1)", csv_text(DRIVEN))
    with pytest.raises(ah.PitwallError, match=r"a\.csv: .*not a plain number.*line 2: .*\("):
        ah.load_run(write(tmp_path, {"a.csv": bracketed}))


def test_a_garbled_row_of_a_wrapped_log_is_reported_at_the_files_own_line(tmp_path):
    lines = list(LINES)
    lines[at := lines.index(writers.trace_line(DRIVEN[1][4]))] = "SIM_TRACE_LOG:1,5,oops"
    mixed = text(f"{name} | {line}" for line in lines for name in ("minio", "robomaker"))
    mixed = re.sub(r"minio \| .*", "minio | up", mixed)
    assert ah.load_run(write(tmp_path, {"a.log": mixed})).load_problems[0].line == 2 * (at + 1)


def test_prints_belong_to_the_step_after_them(tmp_path):
    run = ah.load_run(write(tmp_path, FORMS["fluentd"]))
    assert run.prints(3)[7] == "bonus at step 7"


@pytest.mark.parametrize("form", ["a.csv", "a.log"])
@pytest.mark.parametrize(
    ("logged", "read"),
    [
        *((word, np.nan) for word in ("nan", "inf", "-inf", "None", "", "#NUM!", "1e400")),
        *(("True", 1), ("False", 0)),
    ],
)
def test_a_step_whose_reward_is_no_number_is_kept(tmp_path, form, logged, read):
    driven = drive()
    for row in driven[2][4:]:
        row[8] = 0.123
    content = csv_text(driven) if form == "a.csv" else log_text(driven)
    run = ah.load_run(write(tmp_path, {form: re.sub(r",0\.1230?,", f",{logged},", content)}))
    rewards = [read if row[8] == 0.123 else row[8] for rows in driven for row in rows]
    np.testing.assert_array_equal(run.steps["reward"], rewards)
    assert run.episodes["reward"][2] == 3 + (len(driven[2]) - 4) * (read == 1)
    assert run.episodes["outcome"][2] == driven[2][-1][15]
    ((file, reason, _),) = run.load_problems
    assert file == form and f"step 5 of its episode 2 and {len(driven[2]) - 5} more" in reason


def test_a_cut_episode_number_leaves_the_episodes_in_order(tmp_path):
    driven = drive(24)[12:]
    driven[8][5][0] = 2  # Of 20.
    run = ah.load_run(write(tmp_path, model_files(driven, metrics=False)))
    assert run.episodes["logged_episode"].tolist() == [*range(12, 20), 2, *range(20, 24)]
    assert run.episodes["episode"].tolist() == list(range(13))
    assert len(ah.motion(run, [3, 9])) == len(driven[3]) + len(driven[8]) - 1


@pytest.mark.parametrize("spell", ["{:.0f}", "{:.1f}", "{:.5E}"])
def test_a_clock_that_a_spreadsheet_rounded_is_named_and_gives_no_speed(tmp_path, spell):
    driven = drive(4)
    for row in (row for rows in driven for row in rows):
        row[14] = spell.format(row[14] + 1_592_082_752)
    write(tmp_path, {"training-simtrace/0-iteration.csv": csv_text(driven)})
    with pytest.raises(ah.PitwallError, match=r"0-iteration\.csv: .*tstamp, was rounded"):
        ah.load_run(tmp_path)
    run = ah.load_run(write(tmp_path, dict(list(CSVS.items())[1:])))
    assert run.episodes["episode"].tolist() == list(range(4, 12))
    assert "was rounded" in run.load_problems[0].reason


@pytest.mark.parametrize("encodings", [("utf-8", "utf-16-le"), ("utf-16", "utf-8")])
def test_a_log_in_two_encodings_is_named_instead_of_halved(tmp_path, encodings):
    first, second = text(LINES[:600]).encode(encodings[0]), text(LINES[600:]).encode(encodings[1])
    with pytest.raises(ah.PitwallError, match=r"a\.log: .*mixes UTF-16 and UTF-8"):
        ah.load_run(write(tmp_path, {"a.log": first + second}))


@pytest.mark.parametrize("shift", [-1, 0, 1])
def test_speed_has_no_spike_whichever_row_shows_the_distance_of_a_stall(tmp_path, shift):
    rows = max(drive(), key=len)
    stalled = [list(row) for row in rows[:-3]]
    for at, row in enumerate(stalled):  # The three steps after the twentieth are never taken.
        row[14] = rows[at + 3 * (at >= 20)][14]
        row[2:4] = rows[at + 3 * (at >= 20 + shift)][2:4]
    run = ah.load_run(write(tmp_path, {"a.csv": csv_text([stalled])}))
    assert np.allclose(run.steps["speed"][2:], writers.SPEED, atol=0.02)
    assert ah.stalls(run)["step"].tolist() == [21]


def test_a_text_that_quotes_a_traceback_is_no_log(tmp_path):
    quote = "Usage\n\n>>> 1 / 0\nTraceback (most recent call last):\n  ...\nZeroDivisionError: 0\n"
    write(tmp_path, {f"oval/{name}": content for name, content in CSVS.items()})
    write(tmp_path, {"docs/usage.txt": quote})
    assert ah.find_runs(tmp_path)["model"].tolist() == ["oval"]


def test_rows_and_line_numbers_hold_across_the_chunks_of_a_long_log(tmp_path, monkeypatch):
    monkeypatch.setattr("analysis_helpers.loading.formats.log._CHUNK", 20_000)
    lines = list(LINES)
    lines[at := lines.index(writers.trace_line(DRIVEN[9][4]))] = "SIM_TRACE_LOG:9,5,oops"
    run = ah.load_run(write(tmp_path, {"a.log": text(lines)}))
    assert len(run.steps) == sum(map(len, DRIVEN)) - 1
    assert run.load_problems[0].line == at + 1


@pytest.mark.parametrize("cars", [1, 2])
def test_a_csv_that_joins_several_cars_says_that_they_were_guessed(tmp_path, cars):
    files = [model_files(drive(seed=seed), metrics=False) for seed in range(cars)]
    joined = "".join(content for own in files for content in own.values())
    run = ah.load_run(write(tmp_path, {"all.csv": joined}))
    assert sum("joins the traces of" in p.reason for p in run.load_problems) == cars - 1
