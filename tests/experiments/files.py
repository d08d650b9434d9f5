"""Small experiments in the trainers' formats, and ways to read real ones without Pitwall."""

import csv
import io
import json
import zipfile

from click.testing import CliRunner

from analysis_helpers.cli import main

COACH = "worker_{}.simple_rl_graph.main_level.main_level.agent_0.csv"
COACH_HEADER = (
    "Episode #,In Heatup,Episode Length,Total steps,Training Reward,Wall-Clock Time,"
    "Evaluation Reward,Loss/Mean\n"
)
COACH_ROWS = (
    "1,1.0,10.0,10.0,,0.5,,\n"
    "2,0.0,20.0,30.0,1234.5,1.5,,0.25\n"
    "3,0.0,99.0,35.0,,2.5,,0.75\n"
    "4,0.0,15.0,50.0,-7.0,3.5,12.0,0.125\n"
)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def result(iteration, reward, **more):
    return {
        "episode_reward_mean": reward,
        "done": False,
        "timesteps_total": 100 * iteration,
        "training_iteration": iteration,
        "timestamp": 1_600_000_000 + iteration,
        "time_total_s": iteration * 1.5,
        "hostname": "secret-box",
        "node_ip": "10.1.2.3",
        "pid": 4242,
        "iterations_since_restore": iteration,
    } | more


def ray_trial(folder, results, **params):
    """`results` holds records, or just each iteration's return."""
    records = [r if isinstance(r, dict) else result(i, r) for i, r in enumerate(results, 1)]
    write(folder / "params.json", json.dumps(params))
    write(folder / "result.json", "".join(json.dumps(record) + "\n" for record in records))
    return folder


def progress_csv(*sessions):
    """As Tune writes it: a header once, and each session in its own first record's key order."""
    stream = io.StringIO()
    for number, records in enumerate(sessions):
        writer = csv.DictWriter(stream, list(records[0]), extrasaction="ignore")
        if not number:
            writer.writeheader()
        writer.writerows(records)
    return stream.getvalue()


def rows_of(path):
    text = (
        zipfile.ZipFile(path).read("progress.csv") if path.suffix == ".zip" else path.read_bytes()
    )
    return list(csv.DictReader(io.StringIO(text.decode(), newline="")))


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def pitwall(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
