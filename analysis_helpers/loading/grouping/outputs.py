"""The two things that grouping makes: outputs, from records, and jobs, from outputs."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from analysis_helpers.common.errors import Problem
from analysis_helpers.loading.grouping.layout import clues
from analysis_helpers.loading.records import (
    Clues,
    EpisodeLine,
    Facts,
    Metrics,
    Record,
    TraceSummary,
    UpdateLine,
    first_stated,
)

KINDS = ["training", "evaluation", "leaderboard"]
_OPENING_FILES = 5  # Enough to recognise a car by, and too few to reach most restarts.


class Episode(NamedTuple):
    """One episode of a TraceSummary."""

    steps: int
    start: float
    end: float
    progress: float
    ended: bool
    x: float


@dataclass(eq=False)
class ProcessOutput:
    """What one process wrote in one launch: a car's CSVs, a container's log, or a metrics file.

    Its properties are None or empty where neither content nor path tells.
    """

    records: list[Record]  # In order, and all of one type.
    worker: int | None = None

    @property
    def type(self) -> str:
        return self.records[0].type

    @property
    def path(self) -> str:
        return self.records[0].path

    @property
    def clues(self) -> Clues:
        return self.records[0].clues

    @property
    def metrics(self) -> Metrics | None:
        return self.records[0].metrics

    @cached_property
    def facts(self) -> Facts:
        return first_stated(record.facts for record in self.records if record.type != "csv")

    @cached_property
    def traces(self) -> list[TraceSummary]:
        return [record.trace for record in self.records if record.trace]

    @cached_property
    def trainer_lines(self) -> list[EpisodeLine | UpdateLine]:
        return [line for record in self.records for line in record.trainer_lines]

    @cached_property
    def episodes(self) -> dict[int, Episode]:
        """By their logged number."""
        episodes: dict[int, Episode] = {}
        for trace in self.traces:
            columns = trace.steps, trace.start, trace.end, trace.progress, trace.ended, trace.x
            for number, episode in zip(trace.episode, map(Episode, *columns), strict=True):
                if begun := episodes.get(number):  # It runs on from the previous file.
                    steps = begun.steps + episode.steps
                    episodes[number] = episode._replace(steps=steps, start=begun.start)
                else:
                    episodes[number] = episode
        return episodes

    @cached_property
    def opening(self) -> "ProcessOutput":
        """Its first few files with a trace."""
        return ProcessOutput([record for record in self.records if record.trace][:_OPENING_FILES])

    @cached_property
    def is_trainer(self) -> bool:
        if self.type != "log" or self.traces:
            return False
        events = [event for record in self.records for event in record.events]
        if sides := {event.side for event in events if event.sure}:
            return "simulator" not in sides
        return bool(self.trainer_lines or re.search(r"sagemaker|-training\.", self.path))

    @cached_property
    def kind(self) -> str | None:
        """As its content says, or else its path. But a race's log may call it an evaluation."""
        if self.clues.kind == "leaderboard" and self.facts.kind != "training":
            return "leaderboard"
        return self.facts.kind or self.clues.kind

    @cached_property
    def job_id(self) -> str | None:
        return clues(self.facts.metrics_name or "").job or self.clues.job

    @cached_property
    def stamp(self) -> str | None:
        return self.clues.stamp or clues(self.facts.metrics_name or "").stamp


@dataclass(eq=False)
class Job:
    """The files of one future Run."""

    kind: str
    id: str | None = None
    stamp: str | None = None
    model: str = ""
    name: str = ""
    outputs: list[ProcessOutput] = field(default_factory=list)  # The simulator's CSVs and logs.
    trainer: ProcessOutput | None = None
    metrics: list[ProcessOutput] = field(default_factory=list)
    settings: list[Record] = field(default_factory=list)  # Its own first, then its model's.
    problems: list[Problem] = field(default_factory=list)

    @property
    def prefix(self) -> str | None:
        """The model's name in its bucket, where a log gives it."""
        return next(filter(None, (output.facts.prefix for output in self.outputs)), None)

    @property
    def first(self) -> ProcessOutput:
        """The output that stands for the job, in its name and in messages."""
        return self.everything()[0]

    def facts(self) -> Facts:
        """Its own logs come first, since settings files are shared and get overwritten."""
        logs = [output.facts for output in [self.trainer, *self.outputs] if output]
        return first_stated([*logs, *(record.facts for record in self.settings)])

    def latest_facts(self) -> Facts:
        """For what changes as the job runs: its files, and then the ends of its logs."""
        logs = [o for o in [self.trainer, *self.outputs] if o and o.type == "log"]
        records = [*self.settings, *(record for log in logs for record in reversed(log.records))]
        return first_stated(record.facts for record in records)

    def everything(self) -> list[ProcessOutput]:
        return [*self.outputs, *self.metrics, *([self.trainer] if self.trainer else [])]

    def records(self) -> list[Record]:
        return [record for output in self.everything() for record in output.records]

    def add(self, output: ProcessOutput) -> None:
        """Add a simulator's output or a metrics file, and take what it knows of the job."""
        (self.metrics if output.type == "metrics" else self.outputs).append(output)
        self.id, self.stamp = self.id or output.job_id, self.stamp or output.stamp
        if output.kind == "leaderboard" and self.kind != "training":
            self.kind = "leaderboard"
