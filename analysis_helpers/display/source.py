"""Where the logs are: typed in, given as a bucket and prefix, or uploaded."""

import tempfile
import threading
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets as widgets

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.writing import local_path
from analysis_helpers.display import cells, markup, uploads
from analysis_helpers.display.memory import Memory
from analysis_helpers.display.picker import explain, row, together
from analysis_helpers.display.render import Result
from analysis_helpers.display.screen import Screen, out_of_date
from analysis_helpers.sources.files import Source

NOTHING = "Nothing is loaded: see the message under the source."
ALONE = "No cell below follows this box yet, so any results there are out of date."
RECALLED = "This is your last choice in this notebook. It holds until you edit the parameter."
# Callbacks have their own thread, so Run All could ask for a choice that is still being loaded.
_choosing = threading.RLock()


def source_of(source: Source | None, bucket: Any = None, prefix: Any = None) -> str:
    """The source that a notebook's parameters name. BUCKET and PREFIX win over SOURCE."""
    prefix = "" if prefix is None else str(prefix).strip().strip("/")
    if bucket:
        return f"s3://{str(bucket).strip().removeprefix('s3://').strip('/')}/{prefix}"
    if prefix:
        raise PitwallError(f"PREFIX is {prefix!r}, but no BUCKET is given.")
    return "demo" if source is None else str(source)


def typed_path(text: str) -> str:
    """What a user means by a path typed or pasted into a box."""
    typed = text.strip()
    if typed[:1] in ("'", '"') and typed[:1] == typed[-1:]:  # File managers add quotes.
        typed = typed[1:-1]
    if typed.startswith(("file:/", "~")):
        return str(local_path(typed))
    # `make lab` shows the project's folder, but a notebook runs one below it.
    if Path.cwd().name == "notebooks" and typed != "demo" and not Path(typed).exists():
        above = Path("..", typed)
        return str(above) if above.exists() else typed
    return typed


def path_box(name: str, value: str) -> widgets.Text:
    """A box for a source, which reports on Enter. Read it with `typed_path`."""
    return widgets.Text(
        value, description=name, continuous_update=False,
        placeholder="A folder, an archive, s3://bucket/prefix or demo",
        style={"description_width": "initial"},
        layout={"flex": "1 1 360px", "max_width": "640px"},
    )  # fmt: skip


class SourceBar:
    """A box to type a source in, buttons to upload one or read it again, and what came of it.

    `load` reads `source`. If it fails, `clear` takes down what was loaded before, so that no old
    chart is taken for the new source's. The box opens on what was last chosen in this notebook.
    """

    def __init__(
        self,
        source: str,
        *,
        load: Callable[[], None],
        clear: Callable[[], None],
        name: str = "Source",
        profile: str | None = None,
        endpoint_url: str | None = None,
    ) -> None:
        self.access: dict[str, Any] = {
            "profile": profile or None,
            "endpoint_url": endpoint_url or None,
        }
        with _choosing:
            self.memory = Memory(name, source)
        self.box = path_box(name, self.memory.recalled.get("source", source))
        self.refresh = widgets.Button(
            description="Refresh", icon="refresh", tooltip="Read what a running job has added"
        )
        self.upload = widgets.FileUpload(multiple=True, tooltip="An archive, or several logs")
        # The kernel never hears of an upload that is too large, so it can only say so beforehand.
        limit = (
            f"Upload takes up to {uploads.megabytes():,} MB. For more, drag the file into "
            "the file browser and type its path."
        )
        hint = markup.caption(f"{RECALLED} {limit}" if self.memory.recalled else limit)
        self._progress, self._controls = widgets.Output(), widgets.VBox()
        top = row(self.box, self.refresh, self.upload)
        # The source stays in the widget and out of saved pages, as it may name a bucket.
        self.screen = Screen(
            widgets.VBox([top, widgets.HTML(hint.markup), self._controls, self._progress])
        )
        self._uploads: tempfile.TemporaryDirectory[str] | None = None
        self._load, self._clear, self._busy = load, clear, False
        self._status, self._chosen = markup.sentence(""), dict[str, Any]()
        self.box.observe(partial(self._picked, load), "value")
        self.refresh.on_click(lambda _: self._change(load))
        self.upload.observe(self._uploaded, "value")

    @property
    def source(self) -> str:
        return typed_path(self.box.value)

    @property
    def text(self) -> str:
        """What came of the last load, as HTML."""
        return self.screen.result.text

    def start(self, load: Callable[[], None]) -> None:
        """The first load. A fault fails a headless run, but leaves a person a box to type in."""
        self._attempt(load, (PitwallError, OSError) if cells.cell_id() else ())
        self.screen.show(Result([self._status]))

    def add(self, controls: Mapping[widgets.Widget, Callable[[], None]]) -> None:
        """Show controls under the box, each with what to do when the user, not a load, moves it."""
        self._controls.children += (row(*controls),)
        for control, change in controls.items():
            control.observe(partial(self._picked, change), "value")

    def loaded(self, words: str, **chosen: Any) -> None:
        """Say what is now loaded. `chosen` comes back next time, in `memory.recalled`."""
        self._status, self._chosen = markup.sentence(words), chosen

    def _picked(self, change: Callable[[], None], _event: Any) -> None:
        if not self._busy:
            self._change(change)

    def _change(self, change: Callable[[], None]) -> None:
        """Carry out what the user asked. The new name appears once every picker has followed."""
        self._progress.outputs = ()
        # Progress bars land under the source, not in the log.
        with self._progress, together(), _choosing:
            self.screen.show(Result([markup.sentence("Loading…")]))
            if self._attempt(change, (Exception,)):  # A callback has no cell in which to raise.
                self.memory.keep({"source": self.box.value, **self._chosen})
        self.screen.show(Result([self._status, *[out_of_date(ALONE)] * self.screen.last]))
        if self.screen.lost:
            self.screen.notice.value = self._status.markup + self.screen.notice.value

    def _attempt(self, change: Callable[[], None], shown: tuple[type[Exception], ...]) -> bool:
        busy, self._busy = self._busy, True
        try:
            change()
        except shown as error:
            self._clear()
            self._status = explain(error)
            return False
        finally:
            self._busy = busy
        return True

    def _uploaded(self, event: Any) -> None:
        def keep() -> None:
            self.upload.value = ()
            folder = self.memory.folder()
            if folder is None:
                self._uploads = self._uploads or tempfile.TemporaryDirectory(prefix="pitwall-")
                folder = Path(self._uploads.name)
            files = [(file["name"], file["content"]) for file in event.new]
            self.box.value = str(uploads.save_upload(files, folder))
            self._load()

        if event.new:
            self._change(keep)
