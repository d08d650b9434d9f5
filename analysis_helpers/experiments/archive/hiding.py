"""Take a trial's host names and addresses out of whatever text mentions them."""

import re
from typing import Any

from analysis_helpers.experiments.formats.ray import EVENTS
from analysis_helpers.experiments.formats.ray_files import Record
from analysis_helpers.sources.files import File


class Hider:
    """Learns the names from the trial's own rows and event files, and counts what it replaces."""

    def __init__(self, records: list[Record], events: list[File]) -> None:
        names = {
            str(record.get(key) or "") for record in records for key in ("hostname", "node_ip")
        }
        names |= {file.name.removeprefix(EVENTS).partition(".")[2] for file in events}
        # Leave what is too short or too common to identify anything.
        names = {n for n in names if len(n) > 3 and not n.isdecimal()}
        names -= {"None", "localhost", "127.0.0.1"}
        options = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
        self._names = [name.encode(errors="replace") for name in names]
        self._pattern = re.compile(rf"(?<![A-Za-z0-9])(?:{options})(?![A-Za-z0-9])")
        self.replaced = 0

    def text(self, text: str) -> str:
        text, count = self._pattern.subn("HOST", text)
        self.replaced += count
        return text

    def cells(self, column: list[str]) -> list[str]:
        mentioned = self.occurs_in("\n".join(column).encode())
        return list(map(self.text, column)) if mentioned else column

    def within(self, value: Any) -> Any:
        """A config with the names taken out of its values."""
        if isinstance(value, dict):
            return {key: self.within(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.within(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def occurs_in(self, data: bytes) -> bool:
        return any(name in data for name in self._names)
