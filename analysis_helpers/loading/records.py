"""What the readers find in files. Grouping sorts these records into jobs, and the cache keeps them.

They are msgspec Structs, which are dataclasses that can be stored and read back with their types.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from msgspec import Struct, structs

from analysis_helpers.sources.cache import Columns


class Clues(NamedTuple):
    """What a file's path suggests. Its content overrules them."""

    kind: str | None = None
    job: str | None = None  # The console's job id, or DeepRacer-for-Cloud's time stamp.
    stamp: str | None = None
    worker: int | None = None
    iteration: int | None = None
    in_trace_folder: bool = False


class Save(NamedTuple):
    """A saved checkpoint."""

    number: int
    steps: int  # Driven before it, over the whole job.
    chosen_at: float  # Simulated seconds when it was named best or last, or NaN.


class Facts(Struct, frozen=True, omit_defaults=True):
    """What a log or a settings file states about its job. None where it says nothing."""

    kind: str | None = None
    prefix: str | None = None  # The model's name or id in its bucket.
    full_prefix: str | None = None
    metrics_name: str | None = None  # The name of the job's metrics file, which holds its id.
    worker: int | None = None
    parameters: dict[str, Any] | None = None  # The simulator's, which it prints once per launch.
    hyperparameters: dict[str, Any] | None = None
    iteration_size: int | None = None  # This worker's episodes in an iteration.
    action_space: list[dict[str, float]] | dict[str, dict[str, float]] | None = None
    sensors: list[str] | None = None
    network: str | None = None
    algorithm: str | None = None
    model_metadata: dict[str, Any] | None = None
    reward_code: str | None = None
    parent: str | None = None
    best_model_metric: str | None = None
    first_checkpoint: int | None = None
    loaded_checkpoint: int | None = None
    best_checkpoint: int | None = None
    last_checkpoint: int | None = None
    saves: list[Save] | None = None
    saved_checkpoints: list[int] | None = None  # As the trainer logged them.
    deleted_checkpoints: list[int] | None = None
    private_names: list[str] | None = None  # Buckets, accounts and racers.


def first_stated(sources: Iterable[Facts]) -> Facts:
    """Each fact from the first source that states it."""
    stated: dict[str, Any] = {}
    for facts in sources:
        for name, value in structs.asdict(facts).items():
            if value is not None:
                stated.setdefault(name, value)
    return Facts(**stated)


class TraceSummary(Struct):
    """Enough of a record's trace to tell whose it is, with an item per episode in each list."""

    episode: list[int]
    steps: list[int]
    start: list[float]  # Seconds on the trace's clock.
    end: list[float]
    progress: list[float]
    ended: list[bool]  # False where the file stops in the middle of the episode.
    x: list[float]  # Of the last row.
    wall_clock: float | None  # Unix time of the first row.
    track_length: float
    looks_like: str  # "training" or "evaluation", by how the car starts and is penalised.
    surely: bool  # Whether only that kind of job drives so.
    off_track_penalty: float | None = None  # Seconds, where the car served one.
    collision_penalty: float | None = None


class RowRange(NamedTuple):
    """Where a record's trace is kept."""

    table: str
    start: int
    stop: int


class Metrics(Struct):
    """A metrics file as columns, in the simulator's own units. NaN where an entry has no value."""

    episode: list[float]  # From 1.
    trial: list[float]
    start: list[float]  # Milliseconds.
    time: list[float]
    progress: list[float]
    reward: list[float]
    resets: list[float]
    crashes: list[float]
    phase: list[str]
    outcome: list[str]
    traced: list[bool]  # False for the evaluations between iterations, which no trace holds.


class Event(Struct):
    """A start-up milestone or an error in a log."""

    side: str  # "simulator" or "trainer".
    event: str
    line: int
    time: float | None
    message: str
    sure: bool  # Whether the text shows whose log it is. One file of many may not.


class EpisodeLine(Struct, tag=True, array_like=True):
    """The trainer's `Training>` line."""

    episode: float  # From 1.
    reward: float
    total_steps: float
    iteration: float


class UpdateLine(Struct, tag=True, array_like=True):
    """The trainer's `Policy training>` line."""

    epoch: float
    surrogate_loss: float
    kl_divergence: float
    entropy: float
    learning_rate: float


class Record(Struct, eq=False, omit_defaults=True):
    """A trace CSV, one launch in a log, a metrics file or a settings file."""

    type: Literal["csv", "log", "metrics", "settings"]
    facts: Facts = Facts()
    metrics: Metrics | None = None
    # Of a CSV, or a log with trace lines.
    trace: TraceSummary | None = None
    rows: RowRange | None = None
    car: int | None = None  # Which car's part this is, in a CSV that was joined from several.
    # Of a log.
    container: str = ""
    began: str = ""  # The time stamp of its first line.
    span: tuple[int, int] = (0, 0)  # Its bytes in the container's text.
    events: list[Event] = []
    trainer_lines: list[EpisodeLine | UpdateLine] = []
    # From the listing, not from the content.
    path: str = ""
    clues: Clues = Clues()
    modified: float = 0


class Found(NamedTuple):
    """What a reader found in a file, or in a part of it."""

    records: Sequence[Record] = ()
    rows: Columns | None = None  # The records' traces, end to end.
    counts: Sequence[int] = ()  # How many of the rows are each record's.
    bad_lines: Sequence[int] = ()
    doubts: Sequence[str] = ()  # Sentences for the run's problems.
