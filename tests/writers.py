"""A tiny simulated run with a known truth, written in each of the formats that racers bring.

The car drives a circle at exactly SPEED, 15 steps a second, and earns 1 a step.
"""

import csv
import io
import json
import math
import random
from datetime import datetime, timezone

SPEED, RADIUS = 1.5, 1.0
LENGTH = 2 * math.pi * RADIUS
HEADER = (
    "episode,steps,X,Y,yaw,steer,throttle,action,reward,done,all_wheels_on_track,progress,"
    "closest_waypoint,track_len,tstamp,episode_status,pause_duration"
)


def drive(episodes=12, per_iteration=4, seed=0):
    """A list of episodes, each a list of rows."""
    rng, clock, driven = random.Random(seed), 20.0 + seed / 7, []
    for episode in range(episodes):
        clock += 8 if episode % per_iteration == 0 else 0.15
        steps, start, rows = rng.choice([15, 22, 31, 40, 65]), rng.random(), []
        for step in range(1, steps + 1):
            clock += 1 / 15
            lap = max(step - 2, 0) * SPEED / 15 / LENGTH
            angle, progress = 2 * math.pi * (start + lap), min(100 * lap, 100)
            last = "lap_complete" if progress == 100 else "off_track"
            status = "prepare" if step == 1 else last if step == steps else "in_progress"
            x, y = RADIUS * math.cos(angle), RADIUS * math.sin(angle)
            row = [episode, step, x, y, (math.degrees(angle) + 270) % 360 - 180, 15.0, SPEED]
            row += [step % 3, float(step > 1), step == steps, status != "off_track", progress]
            rows.append([*row, int((start + lap) % 1 * 40), LENGTH, round(clock, 3), status, 0.0])
        driven.append(rows)
    return driven


def csv_text(episodes):
    rows = [[row[0], float(row[1]), *row[2:]] for rows in episodes for row in rows]
    return "".join(f"{line}\n" for line in [HEADER, *(",".join(map(str, row)) for row in rows)])


def trace_line(row):
    places = {2: 4, 3: 4, 4: 4, 5: 2, 6: 2, 8: 4, 11: 4, 13: 2, 16: 2}
    cells = (f"{cell:.{places[at]}f}" if at in places else str(cell) for at, cell in enumerate(row))
    return "SIM_TRACE_LOG:" + ",".join(cells)


def log_lines(episodes, per_iteration=4, worker=None, **parameters):
    parameters = {"JOB_TYPE": "TRAINING", "WORLD_NAME": "circle", **parameters}
    lines = [] if worker is None else [f"Starting as worker {worker}, using world circle"]
    lines += ["[s3] Successfully downloaded yaml file from s3 key m/x.yaml", repr(parameters)]
    if per_iteration:
        total = per_iteration * int(parameters.get("NUM_WORKERS", 1))
        lines += ["Using the following hyper-parameters", "{"]
        lines += [f'  "num_episodes_between_training": {total},', '  "lr": 1e-05', "}"]
    for rows in episodes:
        lines.append("Reset agent finished")
        for row in rows:
            lines += [f"bonus at step {row[1]}", trace_line(row), ""]
    return lines


def log_text(episodes, **options):
    return "\n".join(log_lines(episodes, **options)) + "\n"


def metrics_text(episodes, per_iteration=4, training=True):
    """Official times are 0.05 s longer than the trace, so a test can tell which was used."""
    entries = []
    for rows in episodes:
        episode, start, end = rows[0][0], round(rows[0][14] * 1000) - 50, round(rows[-1][14] * 1000)
        entry = {"start_time": start, "metric_time": end, "trial": episode + 1}
        entry |= {"elapsed_time_in_milliseconds": end - start}
        entry |= {"completion_percentage": int(rows[-1][11]), "episode_status": "Off track"}
        if training:
            entry |= {"episode": episode + 1, "trial": episode % per_iteration + 1}
            entry |= {"phase": "training", "reward_score": len(rows) - 1}
        entries.append(entry)
    return json.dumps({"metrics": entries})


def model_files(episodes, per_iteration=4, worker=None, metrics=True):
    """Paths and texts in DeepRacer-for-Cloud's layout."""
    folder = "" if worker is None else f"{worker}/"
    files = {
        f"{folder}training-simtrace/{at // per_iteration}-iteration.csv": csv_text(
            episodes[at : at + per_iteration]
        )
        for at in range(0, len(episodes), per_iteration)
    }
    if metrics:
        suffix = f"_{worker}" if worker else ""
        files[f"metrics/TrainingMetrics{suffix}.json"] = metrics_text(episodes, per_iteration)
    return files


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def stamped(lines, per_second=10):
    """Each line with a time in ms. As in CloudWatch, neighbours share one."""
    return [(1_592_700_000_000 + at // per_second * 1000, line) for at, line in enumerate(lines)]


def iso(ms):
    return datetime.fromtimestamp(ms / 1000, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.000Z")


def fluentd_files(containers, per_file=150):
    records = [
        (ms, {"container_name": f"/{name}", "container_id": name[::-1], "log": f"{line}\r"})
        for name, lines in containers.items()
        for ms, line in stamped(lines)
    ]
    records.sort(key=lambda record: record[0])
    texts = [json.dumps(record | {"log_time": iso(ms)}) + "\n" for ms, record in records]
    return {
        f"fluentd/{at}.log": "".join(texts[at : at + per_file])
        for at in range(0, len(texts), per_file)
    }


def insights_csv(lines):
    """Newest first, as CloudWatch Logs Insights exports it."""
    stream = io.StringIO()
    rows = sorted(stamped(lines), key=lambda row: -row[0])
    csv.writer(stream).writerows([("@timestamp", "@message"), *((iso(t), x) for t, x in rows)])
    return stream.getvalue()


def cli_json(lines):
    return json.dumps(
        {"events": [{"timestamp": t, "message": x} for t, x in stamped(lines)]}, indent=4
    )
