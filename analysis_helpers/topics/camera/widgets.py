"""The model, checkpoint, frame and action that the pickers of the camera notebook follow."""

from collections.abc import Callable
from typing import Any

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.wording import listed
from analysis_helpers.display.picker import Control, Picker, dropdown, set_options, slider
from analysis_helpers.display.source import NOTHING, SourceBar, source_of
from analysis_helpers.sources.files import Source
from analysis_helpers.topics.camera.frames import Frames, load_frames
from analysis_helpers.topics.camera.model import CameraModel, choose, find_camera_models
from analysis_helpers.topics.camera.runtime import tensorflow

NO_FRAMES = "No frames are loaded: see the message under the Frames box."
NO_RUNTIME = "This needs TensorFlow: see the message under the source."
SIMULATED_FRAMES = " They are simulated, and look unlike any track that a real model has seen."


class CameraChoice:
    """Loads a model and frames, and as a cell's last value shows the controls that change them.

    `run` names a model, if the source holds several. Without TensorFlow, it says what to install.
    """

    def __init__(
        self,
        source: Source | None = "demo",
        frames: Source | None = "demo",
        run: str | None = None,
        *,
        checkpoint: int | None = None,
        bucket: Any = None,
        prefix: Any = None,
        profile: str | None = None,
        endpoint_url: str | None = None,
    ) -> None:
        access: dict[str, Any] = {"profile": profile, "endpoint_url": endpoint_url}
        self.bar = SourceBar(
            source_of(source, bucket, prefix), load=self._reload, clear=self._clear, **access
        )
        self.frames_bar = SourceBar(
            source_of(frames), load=self._load_frames, clear=self._clear_frames, name="Frames",
            **access,
        )  # fmt: skip
        self.bar.box.placeholder = "A .pb, a model's folder, a car's archive, s3://... or demo"
        self.frames_bar.box.placeholder = "Pictures or a video: a file, a folder, s3://... or demo"
        self.model_box, self.checkpoint_box = dropdown("Model", []), dropdown("Checkpoint", [])
        self.frame_slider, self.action_box = slider("Frame"), dropdown("Action", [])
        self._model, self._frames = Control(None, self.checkpoint_box), Control(None)
        self._models: dict[str, CameraModel] = {}
        self._absent, self._source = NOTHING, self.bar.source
        self._given = [str(run or ""), None if checkpoint in (None, "") else str(checkpoint)]
        self.bar.start(self._first_load)
        self.bar.add(
            {self.model_box: self._other_model, self.checkpoint_box: self._other_checkpoint}
        )
        self.frames_bar.start(self._load_frames)

    @property
    def model(self) -> CameraModel:
        """The model at the chosen checkpoint. Raises NoDataError if none is loaded."""
        return self._model.require(self._absent)

    @property
    def frames(self) -> Frames:
        return self._frames.require(NO_FRAMES)

    def show(self, draw: Callable[..., Any], /, **controls: Any) -> Picker:
        """A picker of `draw(model, frames, **controls)`."""
        return Picker(
            lambda _model, _frames, **values: draw(self.model, self.frames, **values),
            self._subject,
            _model=self._model, _frames=self._frames, **controls,
        )  # fmt: skip

    def show_frame(self, draw: Callable[..., Any], /, **controls: Any) -> Picker:
        """A picker of `draw(model, frame, action, **controls)`, for the chosen frame and action."""

        def draw_one(
            model: CameraModel, frames: Frames, _at: int, _action: Any, **values: Any
        ) -> Any:
            return draw(model, frames[_at], _action, **values)

        return self.show(draw_one, _at=self.frame_slider, _action=self.action_box, **controls)

    def _subject(self) -> str:
        loaded = self._model.value and self._frames.value
        return f"{self.model.label} · {self.frames}" if loaded else ""

    def _first_load(self) -> None:
        """Open on what was chosen last time, unless RUN or CHECKPOINT has been edited since."""
        last, (name, checkpoint) = self.bar.memory.recalled, self._given
        if not self._list_models():
            return
        if last.get("given") == self._given:
            self._return_to(last["model"], last["checkpoint"])
        else:
            model = self._models[choose(self._models, name) if name else self.model_box.value]
            self._view(model if checkpoint is None else model.at(checkpoint))

    def _reload(self) -> None:
        """Read the source again. If it is the same one, stay on the same model and checkpoint."""
        name = self.model_box.value if self.bar.source == self._source else None
        checkpoint = self.checkpoint_box.value
        if self._list_models():
            self._return_to(name, checkpoint)

    def _list_models(self) -> bool:
        """Fill the Model box. Without TensorFlow, which is no fault, say so and return False."""
        self._source, self._models = self.bar.source, {}
        set_options(self.model_box, [])  # If this fails, the last source's models must be gone.
        set_options(self.checkpoint_box, [])
        try:
            tensorflow()
        except NoDataError as missing:
            self.bar.loaded(str(missing))
            self._absent = NO_RUNTIME
            return False
        self._models = find_camera_models(self._source, **self.bar.access)
        set_options(self.model_box, list(self._models))
        return True

    def _return_to(self, name: str | None, checkpoint: int | None) -> None:
        """View what was in view before, as far as it is still there."""
        model = self._models.get(name or "", self._models[self.model_box.value])
        still_there = model.name == name and checkpoint in model.checkpoints
        self._view(model.at(checkpoint) if still_there else model)

    def _other_model(self) -> None:
        self._view(self._models[self.model_box.value])

    def _other_checkpoint(self) -> None:
        self._view(self._models[self.model_box.value].at(self.checkpoint_box.value))

    def _view(self, model: CameraModel) -> None:
        self.model_box.value = model.name
        numbers = [number for number in model.checkpoints if number is not None]
        labels = {f"{n} (best)" if n == model.best else str(n): n for n in numbers}
        set_options(self.checkpoint_box, labels)
        self.checkpoint_box.value = model.checkpoint
        self.checkpoint_box.layout.display = None if labels else "none"
        likeliest = {"the likeliest": None} if model.network.discrete else {}
        set_options(self.action_box, likeliest | {text: key for key, text in model.actions.items()})
        self._model.value = model
        about = "; ".join(filter(None, [str(model.space), listed(model.network.sensors)]))
        self.bar.loaded(
            " ".join([f"{model.label}: {about}.", *model.assumptions]),
            given=self._given, model=model.name, checkpoint=model.checkpoint,
        )  # fmt: skip

    def _clear(self) -> None:
        self._model.value = None

    def _load_frames(self) -> None:
        source = self.frames_bar.source
        self._frames.value = frames = load_frames(source, **self.frames_bar.access)
        self.frame_slider.max = len(frames) - 1
        self.frames_bar.loaded(f"Loaded {frames}." + (SIMULATED_FRAMES if source == "demo" else ""))

    def _clear_frames(self) -> None:
        self._frames.value = None

    def _ipython_display_(self) -> None:
        self.bar.screen.display()
        self.frames_bar.screen.display()
