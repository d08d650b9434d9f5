"""Sort one model's streams and documents into jobs."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from analysis_helpers.common.errors import Problem
from analysis_helpers.loading.grouping.metrics import agreement, shares
from analysis_helpers.loading.grouping.streams import Stream, describer, make_streams, same_car
from analysis_helpers.loading.pieces import Piece

KINDS = ["training", "evaluation", "leaderboard"]


@dataclass(eq=False)
class Job:
    """The pieces of one future Run."""

    kind: str
    id: str | None = None
    stamp: str | None = None
    model: str = ""
    name: str = ""
    streams: list[Stream] = field(default_factory=list)
    trainer: Stream | None = None
    metrics: list[Stream] = field(default_factory=list)
    settings: list[Piece] = field(default_factory=list)  # Its own first, then its model's.
    problems: list[Problem] = field(default_factory=list)

    @property
    def prefix(self) -> str | None:
        """The model's name in its bucket, where a log gives it."""
        return next(filter(None, (stream.fact("prefix") for stream in self.streams)), None)

    def pieces(self) -> list[Piece]:
        streams = [*self.streams, *self.metrics, *([self.trainer] if self.trainer else [])]
        return [piece for stream in streams for piece in stream.pieces]

    def adopt(self, stream: Stream) -> None:
        self.id, self.stamp = self.id or stream.identity[0], self.stamp or stream.identity[1]
        if stream.kind == "leaderboard" and self.kind != "training":
            self.kind = stream.kind


def group_jobs(pieces: list[Piece], model: str) -> list[Job]:
    """Named jobs, training first."""
    jobs: list[Job] = []
    documents = [Stream([p], p.clues.worker) for p in pieces if p.type == "metrics"]
    streams = make_streams(pieces, documents)
    hyperparameters = Stream(pieces).fact("hyperparameters") or {}
    per_iteration = hyperparameters.get("num_episodes_between_training")
    for stream in streams:
        if not stream.is_trainer:
            _place_stream(stream, jobs, documents, per_iteration)
    for stream in documents:
        _place_metrics(stream, jobs)
    for stream in sorted((s for s in streams if s.is_trainer), key=_length, reverse=True):
        _place_trainer(stream, jobs)
    for job in jobs:
        _number_workers(job)
    jobs.sort(key=lambda job: (KINDS.index(job.kind), job.stamp or "", job.pieces()[0].path))
    _name(jobs, model)
    _share_settings(jobs, [piece for piece in pieces if piece.type == "settings"])
    return jobs


def _could_be(job: Job, stream: Stream, kind: str | None) -> bool:
    same_kind = kind is None or (job.kind == "training") == (kind == "training")
    ids, prefixes = {job.id, stream.identity[0]}, {job.prefix, stream.fact("prefix")}
    # A race copies the model to a prefix of its own, so only training jobs are told by theirs.
    same_prefix = kind != "training" or job.id or len(prefixes - {None}) < 2
    return same_kind and len(ids - {None}) < 2 and bool(same_prefix)


def _place_stream(
    stream: Stream, jobs: list[Job], metrics: list[Stream], per_iteration: Any
) -> None:
    trusted = stream.fact("kind") or stream.pieces[0].clues.in_trace_folder
    rivals = [job for job in jobs if _could_be(job, stream, stream.kind if trusted else None)]
    # The same rows are the same job, whatever the files are called.
    for job, other in [(known, other) for known in jobs for other in known.streams]:
        folders = stream.pieces[0].clues.in_trace_folder  # Then `other` is one too.
        if same_car(stream.opening, other.opening) if folders else same_car(stream, other):
            stream.worker = stream.worker if other.worker is None else other.worker
            other.worker = stream.worker = _free(job) if stream.worker is None else stream.worker
            break
    else:
        kind = stream.kind if trusted else _guess_kind(stream, metrics)
        fitting = [
            job
            for job in rivals
            if _could_be(job, stream, kind) and _joins(stream, job, per_iteration)
        ]
        fitting.sort(key=lambda job: job.prefix is None or job.prefix != stream.fact("prefix"))
        job = fitting[0] if fitting else Job(kind or "training")
        if not fitting:
            jobs.append(job)
    job.streams.append(stream)
    job.adopt(stream)


def _guess_kind(stream: Stream, metrics: list[Stream]) -> str | None:
    if stream.identity[0] and stream.kind:
        return stream.kind
    if document := describer(stream, metrics):
        return document.kind
    looks = {outline["looks"] for outline in stream.outlines}
    for outline in stream.outlines[:1]:  # A model's name may well hold "eval" or "training".
        if outline["surely"] and (outline["looks"] == "training" or stream.kind != "leaderboard"):
            return outline["looks"]
    if stream.kind or len(stream.marks) > 100 or not looks:
        return stream.kind or "training"
    return "evaluation" if looks == {"evaluation"} else "training"


def _joins(stream: Stream, job: Job, per_iteration: Any) -> bool:
    """Whether a stream that repeats none of a job's is another part or another worker of it."""
    if job.id and job.id == stream.identity[0]:
        clashes = [s for s in job.streams if s.worker == stream.worker]
        return not any(same_car(stream, other) is False for other in clashes)
    if job.kind != "training":
        return len(job.streams) == 1 and _continues(job.streams[0], stream)
    folders = {s.worker for s in [stream, *job.streams] if s.pieces[0].clues.in_trace_folder}
    if {None, 0} <= folders:  # One job had a single worker, and another had several.
        return False
    if stream.worker is not None and all(s.worker is not None for s in job.streams):
        return not any(_clash(stream, s) for s in job.streams if s.worker == stream.worker)
    open_ends = [other for other in job.streams if not _clash(stream, other)]
    if stream.type == "log" and not _opens(stream) and stream.worker is None:
        open_ends = [other for other in open_ends if _same_track(stream, other)]
        if open_ends:  # A later part of one of its workers.
            other = min(open_ends, key=lambda s: (not _continues(s, stream), s.worker or 0))
            other.worker = stream.worker = other.worker or 0
        return bool(open_ends)
    if len(open_ends) == len(job.streams):
        return all(_same_track(stream, other) for other in job.streams)
    return all(
        _side_by_side(stream, other, per_iteration)
        for other in job.streams
        if other not in open_ends
    )


def _opens(stream: Stream) -> bool:
    return stream.fact("parameters") is not None or min(stream.marks, default=0) == 0


def _clash(a: Stream, b: Stream) -> bool:
    two_launches = a.fact("parameters") is not None and b.fact("parameters") is not None
    return two_launches or same_car(a, b) is False


def _same_track(a: Stream, b: Stream) -> bool:
    return len({stream.outlines[0]["length"] for stream in (a, b) if stream.outlines}) < 2


def _continues(a: Stream, b: Stream) -> bool:
    if not (a.marks and b.marks and _same_track(a, b)):
        return False
    last, first = max(a.marks), min(b.marks)
    return (
        first > 0 and first - last in (0, 1) and 0 <= b.marks[first].start - a.marks[last].end < 600
    )


def _side_by_side(a: Stream, b: Stream, per_iteration: Any) -> bool:
    """Whether two streams with the same episode numbers are workers, and not separate jobs."""
    if a.type == b.type == "log" and a.fact("container") and b.fact("container"):
        workers = (a.fact("parameters") or {}).get("NUM_WORKERS", 1)
        return workers != 1 or (a.pieces[0].path == b.pieces[0].path and not a.fact("parameters"))
    if a.worker != b.worker and (a.worker or b.worker):
        return True
    if a.type != "csv" or b.type != "csv" or not _same_track(a, b):
        return False
    if a.pieces[0].path == b.pieces[0].path:  # Someone joined them into one file.
        return True
    if isinstance(per_iteration, int):  # Workers share an iteration's episodes.
        return len(a.outlines[0]["episode"]) + len(b.outlines[0]["episode"]) <= per_iteration
    # Workers wait for each other at every iteration, so their clocks keep roughly in step.
    ends = [(x["end"][-1], y["end"][-1]) for x, y in zip(a.outlines, b.outlines, strict=False)]
    in_step = all(abs(x - y) < 60 + 0.25 * min(x - a.outlines[0]["start"][0], 1e6) for x, y in ends)
    return in_step and len(ends) > 1 and abs(len(a.outlines) - len(b.outlines)) <= 1


def _free(job: Job) -> int:
    return next(n for n in count() if n not in {stream.worker for stream in job.streams})


def _number_workers(job: Job) -> None:
    for stream in job.streams:
        if stream.worker is None:
            parts = [s for s in job.streams if s.worker is not None and not _clash(stream, s)]
            stream.worker = parts[0].worker if parts else _free(job)
            if stream.worker and not parts:
                reason = f"Its name gives no worker. Taken as worker {stream.worker} of this job."
                job.problems.append(Problem(stream.pieces[0].path, reason))


def _place_metrics(document: Stream, jobs: list[Job]) -> None:
    rivals = [job for job in jobs if _could_be(job, document, document.kind)]
    named = [job for job in rivals if job.id and job.id == document.identity[0]]
    metrics = document.fact("metrics")
    scores = [
        (agreement(metrics, stream.opening.marks), stream.worker == document.worker, job, stream)
        for job in named or rivals
        for stream in job.streams
    ]
    score, _, job, stream = max(scores, key=lambda s: s[:2], default=(0, 0, None, None))
    if job and stream and score > 0.5:
        stream.worker = _free(job) if stream.worker is None else stream.worker
        document.worker = stream.worker
    elif named or (document.kind == "training" and rivals and (len(rivals) == 1 or not metrics)):
        job = (named or rivals)[0]
        own = [s for s in job.streams if (s.worker or 0) == (document.worker or 0) and s.outlines]
        if not named and metrics and any(shares(metrics, s.opening.marks) for s in own):
            reason = "Skipped. These metrics do not describe this job's episodes."
            job.problems.append(Problem(document.pieces[0].path, reason))
            return
    elif metrics is None or metrics["time"]:
        job = Job(document.kind or "training")
        jobs.append(job)
    else:
        return
    job.metrics.append(document)
    job.adopt(document)


def _length(trainer: Stream) -> int:
    return sum(len(piece.facts.get("screen", [])) for piece in trainer.pieces)


def _place_trainer(trainer: Stream, jobs: list[Job]) -> None:
    rivals = [job for job in jobs if _could_be(job, trainer, "training")]
    first_steps = next((line[3] for line in trainer.fact("screen") or [] if line[1] == 1), None)

    def evidence(job: Job) -> tuple[bool, bool, bool]:
        firsts = (s.marks[0].steps for s in job.streams if len(rivals) > 1 and 0 in s.marks)
        began_alike = any(abs(steps - (first_steps or -9)) <= 1 for steps in firsts)
        return bool(job.id) and job.id == trainer.identity[0], began_alike, job.trainer is None

    if job := max(rivals, key=evidence, default=None):
        if job.trainer:
            reason = "Skipped. This job has another, longer trainer log."
            job.problems.append(Problem(trainer.pieces[0].path, reason))
        job.trainer = job.trainer or trainer
    elif trainer.kind in ("training", None):
        jobs.append(Job("training", *trainer.identity, trainer=trainer))


def _name(jobs: list[Job], model: str) -> None:
    """A model has one training run, so a folder that holds several holds several models."""
    training = [job for job in jobs if job.kind == "training"]
    seen: Counter[str] = Counter()

    def unique(name: str) -> str:
        seen[name] += 1
        return name if seen[name] == 1 else f"{name}-{seen[name]}"

    for job in jobs:
        label = job.stamp or job.pieces()[0].path.rpartition("/")[2].rsplit(".", 1)[0]
        if job.kind != "training":
            named = job.stamp or not job.pieces()[0].clues.in_trace_folder
            job.name = unique(
                f"{job.kind}-{label.removeprefix(job.kind + '-')}" if named else job.kind
            )
            owners = [other for other in training if other.prefix and other.prefix == job.prefix]
            job.model = owners[0].model if len(owners) == 1 else model
        elif len(training) == 1:
            job.name, job.model = "training", model
        else:
            job.name = unique(f"training-{label.removeprefix('training-')}")
            job.model = f"{model} ({job.name.removeprefix('training-')})"


def _share_settings(jobs: list[Job], documents: list[Piece]) -> None:
    streams = [Stream([piece]) for piece in documents]
    for job in jobs:
        for stream in streams:
            if stream.fact("parameters") is None:
                job.settings += stream.pieces
            elif _could_be(job, stream, stream.kind):
                own = stream.identity[0] is not None and stream.identity[0] == job.id
                if own or stream.identity[0] is None or job.kind == "training":
                    job.settings.insert(0 if own else len(job.settings), stream.pieces[0])
