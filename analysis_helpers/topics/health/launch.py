"""How far a job's containers got, and why they stopped."""

import re
from typing import NamedTuple

import pandas as pd

from analysis_helpers.common.wording import counted, mid_sentence
from analysis_helpers.loading.formats.events import MILESTONES
from analysis_helpers.run.run import Run


class Fault(NamedTuple):
    pattern: str
    cause: str
    cure: str


# The first match wins. The numbers are the simulator's fault codes.
_FAULTS = [
    Fault(
        r"Checkpoint not found|code 7\)",
        "The checkpoint to start from was not found",
        "Check the pretrained model's prefix, and that its model folder holds that checkpoint",
    ),
    Fault(
        r"download the reward function|code 10\)",
        "The reward function could not be downloaded",
        "Upload reward_function.py (dr-upload-custom-files), then start again",
    ),
    Fault(
        r"import user's reward_function|code 12\)",
        "The reward function could not be imported",
        "Fix its syntax or imports, and try it in the reward_lab notebook",
    ),
    Fault(
        r"Reward function error|code 41\)",
        "The reward function raised an error, or returned NaN or a value beyond 100,000",
        "Replay it in the reward_lab notebook, which shows the line and the step",
    ),
    Fault(
        r"User modified model|code 13\)",
        "The checkpoint does not fit the model's metadata",
        "A clone must keep its parent's sensors, network and number of actions",
    ),
    Fault(
        r"parse model_metadata|code 36\)",
        "model_metadata.json could not be read",
        "Check that it is valid JSON and has an action space and sensors",
    ),
    Fault(
        r"retrieve the Redis IP|code 20\)",
        "The simulator gave up waiting for the trainer's Redis address",
        "Read the trainer's log: it did not start, or it uses another bucket or prefix",
    ),
    Fault(
        r":6379|[Rr]edis",
        "The simulator lost its connection to the trainer's Redis server",
        "The trainer had stopped, at its time limit or for lack of memory. Read its log to see"
        " which, and give the next job more time or more memory",
    ),
    Fault(
        r"No rollout data|code 24\)",
        "The trainer received no episodes",
        "Read the simulator's log: it did not start, or cannot reach the trainer",
    ),
    Fault(
        r"NaN detected|code 25\)",
        "The loss became NaN",
        "Lower the learning rate or scale the rewards down, and avoid the latest checkpoint",
    ),
    Fault(
        r"endpoint URL|code 31\)",
        "S3 or MinIO could not be reached",
        "Check that the server is running and that the containers have the right endpoint",
    ),
    Fault(
        r"AccessDenied|InvalidAccessKeyId|SignatureDoesNotMatch|ExpiredToken|NoCredentials",
        "S3 or MinIO refused the keys",
        "Check the profile that the containers use",
    ),
    Fault(
        r"MemoryError|ResourceExhausted|[Oo]ut of memory|\bOOM\b|ExitCode (137|-9)\b",
        "It ran out of memory",
        "Lower the batch size, the episodes per iteration or the number of workers",
    ),
    Fault(
        r"Reporting training FAILURE|ExecuteUserScriptError",
        "The trainer crashed",
        "Read its log just above that line. If that shows no error, suspect a lack of memory",
    ),
]
_UNKNOWN = Fault("", "It ended with an error", "Read the log from that line on")
_TOLD_TO_STOP = re.compile(
    r"SIGTERM|code 26\)|ExitCode (143|-15)\b|termination signal|KeyboardInterrupt"
    r"|ROSInterruptException|ExternalShutdownException|SystemExit(: 0)?$"
)
_ERRORS = ["fatal", "traceback"]
_GOALS = {"simulator": "Drove the first step", "trainer": "Received the first episode"}
_TRAINING_ONLY = {"Fetched the reward function", "Found the trainer", "Read the hyperparameters"}
_COLUMNS = ["side", "worker", "verdict", "reached", "text", "message", "file", "line"]


def launch_timeline(run: Run) -> pd.DataFrame:
    """A row per milestone reached, with the `seconds` since that container's first timed one."""
    events = run.events[~run.events["event"].isin(_ERRORS)]
    first = events.groupby(["side", "worker"], dropna=False)["time"].transform("min")
    timeline = events.assign(seconds=events["time"] - first)
    return timeline[["side", "worker", "event", "seconds", "file", "line"]].reset_index(drop=True)


def launch_check(run: Run) -> pd.DataFrame:
    """A row per container whose log is in the source; no rows if there is no log.

    `verdict` is "ok", "failed" (it ends in an error) or "stalled" (it ends during start-up).
    `text` says what happened and what to do, and `message` is the log's own words.
    """
    containers = run.events.groupby(["side", "worker"], dropna=False)
    rows = [
        {"side": key[0], "worker": key[1]} | _check(run, key[0], log) for key, log in containers
    ]
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"worker": "Int64"})


def _check(run: Run, side: str, log: pd.DataFrame) -> dict[str, object]:
    order = [
        name for name in MILESTONES[side] if run.kind == "training" or name not in _TRAINING_ONLY
    ]
    seen = set(log["event"])
    reached = max((at for at, name in enumerate(order) if name in seen), default=-1)
    started = reached >= order.index(_GOALS[side])
    last = log.iloc[log["line"].argmax()]
    row = {"reached": order[reached] if reached >= 0 else "", "message": ""}
    row |= {"file": last["file"], "line": last["line"]}
    if (error := _error(log)) is not None:
        text = _failure_text(error["message"], started, episodes_driven(run))
        return row | {"verdict": "failed", "text": text, **error[["message", "file", "line"]]}
    if started:
        count = len(run.trainer_episodes) if side == "trainer" else 0
        work = f"received {counted(count, 'episode')}" if count else "started"
        return row | {"verdict": "ok", "text": f"The {side} {work}, and logged no fatal error."}
    awaited = order[reached + 1]
    waiting = f"The {side}'s log ends before it {mid_sentence(awaited)}"
    if episodes_driven(run):  # So this log was only saved early.
        return row | {"verdict": "ok", "text": f"{waiting}, but the job went on."}
    other = "trainer" if side == "simulator" else "simulator"
    advice = f"If it is not still starting, read the log's last lines and the {other}'s log"
    return row | {"verdict": "stalled", "text": f"{waiting}. {advice}."}


def _error(log: pd.DataFrame) -> pd.Series | None:
    """The platform's report of an error, or else the closing traceback. A stop is no error."""
    for name in _ERRORS:
        for _, error in log[log["event"] == name].iterrows():
            return None if _TOLD_TO_STOP.search(error["message"]) else error
    return None


def _failure_text(message: str, started: bool, episodes: int) -> str:
    fault = next((fault for fault in _FAULTS if re.search(fault.pattern, message)), _UNKNOWN)
    when = f"after {counted(episodes, 'episode')}" if episodes else "after it had started"
    return f"{fault.cause}, {when if started else 'during start-up'}. {fault.cure}."


def episodes_driven(run: Run) -> int:
    """The episodes in the traces or, without traces, those that the trainer received."""
    return len(run.episodes) or len(run.trainer_episodes)


def launch_summary(run: Run) -> str:
    """The launch check in words, a line per container."""
    lines = []
    for check in launch_check(run).itertuples():
        who = "Trainer" if check.side == "trainer" else f"Worker {check.worker}"
        quote = f'\n    {check.file}, line {check.line}: "{check.message}"' if check.message else ""
        lines.append(f"{who}: {check.text}{quote}")
    return "\n".join(lines) or "The source has no simulator or trainer log for this job."
