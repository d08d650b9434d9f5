"""What to report on, how to reach it, and which names must stay out of its pages."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from analysis_helpers.common.privacy import Cleaner
from analysis_helpers.demo.sample import demo_folder
from analysis_helpers.load import load_runs
from analysis_helpers.run.run import Run
from analysis_helpers.sources import s3
from analysis_helpers.sources.files import Source
from analysis_helpers.topics.advice.race_format import LAPS

_SHORTEST_PRIVATE_PATH = 3  # Parts, the root included. "/tmp" and "/data" tell nothing.


@dataclass(frozen=True)
class Request:
    source: str
    track: str | None = None
    profile: str | None = None
    endpoint_url: str | None = None
    laps: int = LAPS  # The race that the findings advise on.
    penalty: float | None = None  # By default the source's.
    private_in_logs: frozenset[str] = field(default=frozenset(), repr=False)

    @property
    def access(self) -> dict[str, Any]:
        return {"profile": self.profile, "endpoint_url": self.endpoint_url}

    @property
    def race(self) -> dict[str, Any]:
        return {"laps": self.laps, "penalty": self.penalty}

    @property
    def place(self) -> Source:
        """Where the files lie."""
        return demo_folder() if self.source == "demo" else self.source

    def load(self, model: str, kind: str | None = None) -> list[Run]:
        return load_runs(self.source, kind, model=model, track=self.track, **self.access)

    @property
    def parameters(self) -> dict[str, Any]:
        """The notebooks' parameters. The empty ones undo any edits to a notebook's defaults."""
        unset = dict.fromkeys(["RUN", "ITERATION", "EPISODE", "BUCKET", "PREFIX"])
        return unset | {
            "SOURCE": self.source,
            "TRACK": self.track,
            "LAPS": self.laps,
            "PENALTY": self.penalty,
            "PROFILE": self.profile,
            "S3_ENDPOINT_URL": self.endpoint_url,
        }

    @property
    def private_names(self) -> set[str]:
        """Text that no page may hold."""
        folders = [Path.home()]
        if s3.is_s3(self.source):
            names = {s3.split_url(self.source)[0], self.endpoint_url or ""}
        else:
            source, names = Path(self.source).expanduser(), set()
            folders += [source.absolute().parent, source.resolve().parent]
        names |= {str(folder) for folder in folders if len(folder.parts) >= _SHORTEST_PRIVATE_PATH}
        return names | self.private_in_logs

    def hiding(self, names: Iterable[str]) -> "Request":
        """The same request, with more names to hide."""
        return replace(self, private_in_logs=self.private_in_logs.union(names))

    def hiding_those_in(self, runs: Iterable[Run]) -> "Request":
        return self.hiding(name for run in runs for name in run.settings.private_names)

    def cleaner(self) -> Cleaner:
        """A new one, so that each page can say what was hidden from it."""
        return Cleaner(self.private_names)
