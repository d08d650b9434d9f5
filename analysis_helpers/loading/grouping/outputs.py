"""Chain pieces into streams: what one container logged, or one car's CSVs, in one launch."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from analysis_helpers.loading.grouping.layout import clues
from analysis_helpers.loading.grouping.metrics import agreement
from analysis_helpers.loading.pieces import Piece


class Mark(NamedTuple):
    """One episode, in outline."""

    steps: int
    start: float
    end: float
    progress: float
    ended: bool
    x: float  # Of its last row.


@dataclass(eq=False)
class Stream:
    """Pieces in order. Its properties are None where neither content nor path tells."""

    pieces: list[Piece]
    worker: int | None = None

    def fact(self, name: str) -> Any:
        return next((piece.facts[name] for piece in self.pieces if name in piece.facts), None)

    @property
    def type(self) -> str:
        return self.pieces[0].type

    @cached_property
    def outlines(self) -> list[dict[str, Any]]:
        return [piece.facts["outline"] for piece in self.pieces if "outline" in piece.facts]

    @cached_property
    def marks(self) -> dict[int, Mark]:
        marks: dict[int, Mark] = {}
        for outline in self.outlines:
            rows = zip(*(outline[name] for name in Mark._fields), strict=True)
            for episode, row in zip(outline["episode"], rows, strict=True):
                earlier = marks.get(episode)
                mark = Mark(*row)
                if earlier:  # The episode runs on from the previous file.
                    mark = mark._replace(steps=earlier.steps + mark.steps, start=earlier.start)
                marks[episode] = mark
        return marks

    @cached_property
    def opening(self) -> "Stream":
        """The first few files, which are enough to recognise it by."""
        return Stream([piece for piece in self.pieces if "outline" in piece.facts][:5])

    @cached_property
    def is_trainer(self) -> bool:
        if self.type != "log" or self.outlines:
            return False
        events = [event for piece in self.pieces for event in piece.facts.get("events", [])]
        if sides := {event["side"] for event in events if event["sure"]}:
            return "simulator" not in sides
        return bool(self.fact("screen") or re.search(r"sagemaker|-training\.", self.pieces[0].path))

    @cached_property
    def kind(self) -> str | None:
        named = self.pieces[0].clues.kind
        logged = self.fact("kind")
        return named if named == "leaderboard" and logged != "training" else logged or named

    @cached_property
    def identity(self) -> tuple[str | None, str | None]:
        """The job's id and time stamp."""
        logged, named = clues(self.fact("metrics_name") or ""), self.pieces[0].clues
        return logged.job or named.job, named.stamp or logged.stamp


def make_streams(pieces: list[Piece], metrics: list[Stream]) -> list[Stream]:
    """Streams of the CSVs and logs, those that are easiest to place first."""
    folders, logs, loose = defaultdict(list), defaultdict(list), []
    for piece in pieces:
        if piece.type == "log":
            logs[_container(piece)].append(piece)
        elif piece.type == "csv" and piece.clues.in_trace_folder:
            folders[piece.path.rpartition("/")[0], piece.facts.get("car", 0)].append(piece)
        elif piece.type == "csv":
            loose.append(piece)
    streams = [
        Stream(sorted(part, key=lambda p: p.clues.iteration or 0)) for part in folders.values()
    ]
    logged = [Stream(launch) for part in logs.values() for launch in _launches(part)]
    streams += sorted(logged, key=lambda stream: stream.fact("parameters") is None)
    streams += map(Stream, _chains(loose, metrics))
    for stream in streams:
        worker = stream.fact("worker")
        stream.worker = stream.pieces[0].clues.worker if worker is None else worker
    return streams


def _container(piece: Piece) -> tuple[str, str]:
    if container := piece.facts.get("container"):
        return "container", container
    return "file", re.sub(r"\.\d{1,3}$", "", piece.path)


def _launches(pieces: list[Piece]) -> list[list[Piece]]:
    """Order one container's files, and cut where it was started again."""

    def age(piece: Piece) -> tuple[str, int]:
        rolled = re.search(r"\.(\d{1,3})$", piece.path)  # The highest number is the oldest.
        return piece.facts.get("began", ""), -int(rolled[1]) if rolled else 0

    pieces = sorted(pieces, key=age)
    if not all(piece.facts.get("began") for piece in pieces):
        pieces.sort(key=lambda piece: age(piece)[1])
        episodes = [p.facts["outline"]["episode"][0] for p in pieces if "outline" in p.facts]
        if len({p.path for p in pieces}) > 1 and episodes and episodes[0] > episodes[-1]:
            pieces.sort(key=lambda piece: -age(piece)[1])  # Some loggers count the other way.
    launches: list[list[Piece]] = [[]]
    reached = None
    for piece in pieces:
        outline = piece.facts.get("outline")
        went_back = outline and reached and outline["episode"][0] == 0
        if reached is not None and (went_back or "parameters" in piece.facts):
            launches.append([])
            reached = None
        launches[-1].append(piece)
        reached = outline["episode"][-1] if outline else reached
    return launches


def _chains(pieces: list[Piece], metrics: list[Stream]) -> list[list[Piece]]:
    """Loose CSVs, each after the one whose episodes and clock it continues."""
    chains: list[list[Piece]] = []
    by_start = defaultdict(list)
    for piece in pieces:
        by_start[piece.facts["outline"]["episode"][0]].append(piece)
    # Workers' clocks run close together, but each has a metrics file of its own.
    owners = {piece: describer(Stream([piece]), metrics) for piece in pieces if len(metrics) > 1}
    for _, rivals in sorted(by_start.items()):
        links = [
            (cost, at, place)
            for at, piece in enumerate(rivals)
            for place, chain in enumerate(chains)
            if (cost := _link_cost(chain[-1], piece))
            and len({owners.get(chain[-1]), owners.get(piece)} - {None}) < 2
        ]
        placed, extended = set(), set()
        for _, at, place in sorted(links):
            if at not in placed and place not in extended:
                chains[place].append(rivals[at])
                placed.add(at)
                extended.add(place)
        chains += [[piece] for at, piece in enumerate(rivals) if at not in placed]
    return chains


def _link_cost(before: Piece, after: Piece) -> tuple[int, bool, bool, bool, float] | None:
    a, b = before.facts["outline"], after.facts["outline"]
    skipped, pause = b["episode"][0] - a["episode"][-1] - 1, b["start"][0] - a["end"][-1]
    if (
        skipped < 0
        or pause < 0
        or a["length"] != b["length"]
        or before.clues[:4] != after.clues[:4]
    ):
        return None
    other_car = before.facts.get("car") != after.facts.get("car")
    if (skipped and a["looks"] == "evaluation") or (other_car and before.path == after.path):
        return None
    names = {re.sub(r"\d+-iteration", "", piece.path) for piece in (before, after)}
    return skipped, other_car, len(names) > 1, len(a["episode"]) != len(b["episode"]), pause


def describer(stream: Stream, metrics: list[Stream]) -> Stream | None:
    """The metrics file that describes a stream's first episodes, if any does."""
    scores = [agreement(document.fact("metrics"), stream.opening.marks) for document in metrics]
    return metrics[scores.index(max(scores))] if max(scores, default=0) > 0.5 else None


def same_car(a: Stream, b: Stream) -> bool | None:
    """Whether the episodes that two streams share are the same ones. None if they share none."""
    votes = []
    for episode in sorted(a.marks.keys() & b.marks.keys())[:50]:
        x, y = a.marks[episode], b.marks[episode]
        same_end = abs(x.end - y.end) < 0.003 and abs(x.x - y.x) < 0.0003
        cut_short = abs(x.start - y.start) < 0.003 and not min(x, y).ended
        if same_end or cut_short or (x.ended and y.ended) or abs(x.start - y.start) > 60:
            votes.append(same_end or cut_short)
    return sum(votes) * 2 > len(votes) if votes else None
