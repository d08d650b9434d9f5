"""Where the logs are: typed in, given as a bucket and prefix, or uploaded."""

import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import ipywidgets as widgets

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.display import markup, uploads
from analysis_helpers.display.picker import explain, row, together
from analysis_helpers.sources.files import Source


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
    # `make lab` shows the project's folder, but a notebook runs one below it.
    if Path.cwd().name == "notebooks" and typed != "demo" and not Path(typed).exists():
        above = Path("..", typed)
        return str(above) if above.exists() else typed
    return typed


class SourceBar:
    """A box to type a source in, buttons to upload one or read it again, and what came of it.

    `load` reads `source`. If it fails, `clear` takes down what was loaded before, so that no old
    chart is taken for the new source's.
    """

    def __init__(
        self,
        source: str,
        *,
        load: Callable[[], None],
        clear: Callable[[], None],
        profile: str | None = None,
        endpoint_url: str | None = None,
    ) -> None:
        self.access: dict[str, Any] = {
            "profile": profile or None,
            "endpoint_url": endpoint_url or None,
        }
        self.box = widgets.Text(
            source, description="Source", continuous_update=False,
            placeholder="A folder, an archive, s3://bucket/prefix or demo",
            style={"description_width": "initial"},
            layout={"flex": "1 1 360px", "max_width": "640px"},
        )  # fmt: skip
        self.refresh = widgets.Button(
            description="Refresh", icon="refresh", tooltip="Read what a running job has added"
        )
        self.upload = widgets.FileUpload(multiple=True, tooltip="An archive, or several logs")
        # The kernel never hears of an upload that is too large, so it can only say so beforehand.
        limit = widgets.Label(
            f"Upload takes up to {uploads.megabytes():,} MB. For more, drag the file into "
            "the file browser and type its path as the source.",
            style={"font_size": "12px", "text_color": "var(--jp-ui-font-color2)"},
        )
        self.status, self._progress = widgets.HTML(), widgets.Output()
        self._controls = widgets.VBox()
        top = row(self.box, self.refresh, self.upload, limit)
        self.widget = widgets.VBox([top, self._controls, self.status, self._progress])
        self._uploads: tempfile.TemporaryDirectory[str] | None = None
        self._clear, self._busy = clear, False
        self.box.observe(lambda _: self._guarded(load), "value")
        self.refresh.on_click(lambda _: self._guarded(load))
        self.upload.observe(
            lambda change: self._guarded(self._keep_upload) if change.new else None, "value"
        )

    @property
    def source(self) -> str:
        return typed_path(self.box.value)

    def add(self, controls: Mapping[widgets.Widget, Callable[[], None]]) -> None:
        """Show controls under the box, each with what to do when the user, not a load, moves it."""
        self._controls.children += (row(*controls),)
        for control, change in controls.items():
            control.observe(partial(self._picked, change), "value")

    def say(self, words: str) -> None:
        self.status.value = markup.sentence(words).markup

    def _picked(self, change: Callable[[], None], _event: Any) -> None:
        if not self._busy:
            self._guarded(change)

    def _guarded(self, change: Callable[[], None]) -> None:
        self.say("Loading…")
        self._progress.outputs = ()
        with self._progress, together():  # Progress bars land under the source, not in the log.
            busy, self._busy = self._busy, True
            try:
                change()
            except Exception as error:  # A callback has no cell in which to raise.
                self._clear()
                self.status.value = explain(error).markup
            finally:
                self._busy = busy

    def _repr_mimebundle_(self, **_options: Any) -> dict[str, Any]:
        # Static pages get no source, which may name a bucket.
        static = {"text/plain": "<Pitwall source>", "text/html": self.status.value}
        return {**self.widget._repr_mimebundle_(), **static}

    def _keep_upload(self) -> None:
        files, self.upload.value = self.upload.value, ()
        self._uploads = self._uploads or tempfile.TemporaryDirectory(prefix="pitwall-")
        folder = Path(tempfile.mkdtemp(dir=self._uploads.name), "upload")
        folder.mkdir()
        for file in files:
            path = folder / (PureWindowsPath(file["name"]).name.lstrip(".") or "file")
            path.write_bytes(file["content"])
        self.box.value = str(path if len(files) == 1 else folder)
