"""Find a model's frozen networks, and its action space, in a source."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import product
from pathlib import Path, PurePath
from typing import Any

from analysis_helpers.common.errors import PitwallError, UnreadableError
from analysis_helpers.common.text import to_utf8
from analysis_helpers.common.wording import action_label, counted, marked, some_of
from analysis_helpers.demo.camera import model_folder
from analysis_helpers.loading.formats.documents import read_json
from analysis_helpers.loading.records import Facts, first_stated
from analysis_helpers.run.action_space import ActionSpace
from analysis_helpers.sources import archives, s3
from analysis_helpers.sources.files import File, Listing, Source
from analysis_helpers.sources.listing import list_files, open_archives
from analysis_helpers.topics.camera.graph import MAX_BYTES
from analysis_helpers.topics.camera.network import CAMERAS, CLEAR_LIDAR, Network
from analysis_helpers.topics.camera.runtime import tensorflow

SETTINGS = ("model_metadata.json", "deepracer_checkpoints.json")
MAX_SETTINGS_BYTES = 2**20
INNER_FOLDERS = ("model", "agent")  # Where a prefix, and a physical car's archive, keep networks.
CONTROLS = ("steering", "speed")
KEPT_NETWORKS = 6  # Loaded at a time, and so also the most that are compared.
_NUMBERED = re.compile(r"model_(\d{1,9})\.pb", re.IGNORECASE)


@dataclass(frozen=True)
class CameraModel:
    """A model at one `checkpoint`. A file with no number in its name is checkpoint None."""

    name: str
    checkpoint: int | None
    best: int | None  # As the simulator chose it.
    space: ActionSpace
    simulated: bool
    files: dict[int | None, File] = field(repr=False)

    @property
    def checkpoints(self) -> list[int | None]:
        return list(self.files)

    @property
    def label(self) -> str:
        """What charts call it."""
        checkpoint = "" if self.checkpoint is None else f", checkpoint {self.checkpoint}"
        return marked(self.name + checkpoint, self.simulated)

    def at(self, checkpoint: int | str | None) -> "CameraModel":
        """The same model at another checkpoint."""
        by_text = {str(number): number for number in self.files}
        if str(checkpoint) not in by_text:
            held = some_of([str(n) for n in self.files if n is not None], most=30)
            raise PitwallError(f"No checkpoint {checkpoint!r} in {self.name}. It has: {held}.")
        return replace(self, checkpoint=by_text[str(checkpoint)])

    @property
    def network(self) -> Network:
        file = self.files[self.checkpoint]
        network = _load(file)
        actions = network.outputs if network.discrete else 0
        if str(self.space) and actions != len(self.space.actions):
            raise PitwallError(
                f"{file.path} has {counted(actions, 'discrete action')}, so the "
                f"model_metadata.json beside it ({self.space}) is another model's. Replace it."
            )
        return network

    @property
    def actions(self) -> dict[int | str, str]:
        """What can be explained, with its label: each action, or else steering and speed."""
        if not self.network.discrete:
            return {control: control for control in CONTROLS}
        labels = [f"{at}: {action_label(*action)}" for at, action in enumerate(self.space.actions)]
        return dict(enumerate(labels or map(str, range(self.network.outputs))))

    @property
    def assumptions(self) -> list[str]:
        """Sentences on what is made up, or left unknown, in running this model on plain frames."""
        sensors = self.network.sensors
        said = {
            "Its lidar is taken to see nothing in range.": CLEAR_LIDAR.keys() & sensors,
            "A lone picture goes to both of its cameras, and so shows no depth.": (
                sum(CAMERAS.get(sensor, 0) for sensor in sensors) > 1
            ),
            "With no model_metadata.json, its angles and speeds are unknown.": not str(self.space),
        }
        return [sentence for sentence, holds in said.items() if holds]


def load_camera_model(
    source: Source | CameraModel,
    name: str | None = None,
    *,
    checkpoint: int | None = None,
    profile: str | None = None,
    endpoint_url: str | None = None,
) -> CameraModel:
    """The model in a .pb file, a model's folder or S3 prefix, or a physical car's archive.

    `name` picks one of several. It opens on the simulator's best checkpoint, or else the last.
    """
    if isinstance(source, CameraModel):
        model = source
    else:
        models = find_camera_models(source, profile=profile, endpoint_url=endpoint_url)
        model = models[choose(models, name)]
    return model if checkpoint is None else model.at(checkpoint)


def choose(models: dict[str, CameraModel], name: str | None) -> str:
    """The one model that `name` is the name of, or a part of it."""
    named = [name] if name in models else [each for each in models if (name or "") in each]
    if len(named) != 1:
        fault = f"No single model {name!r}" if name else "There are several models"
        raise PitwallError(f"{fault}. Name one of: {some_of(list(models), near=name or '')}.")
    return named[0]


def find_camera_models(source: Source, **access: Any) -> dict[str, CameraModel]:
    """Every model in a source, by name. No network is read yet."""
    source = model_folder(tensorflow()) if source == "demo" else source
    listing = list_files(source, **access)
    open_archives(listing, is_related=lambda path, _: path.endswith((".pb", *SETTINGS)))
    networks = [file for file in listing.files if file.name.lower().endswith(".pb")]
    if not networks:
        raise PitwallError(_none_found(listing))
    root, settings = listing.name, [file for file in listing.files if file.name in SETTINGS]
    if root in (networks[0].path, *INNER_FOLDERS):  # The source is only a part of a model.
        root, beside = _surroundings(source, access)
        settings += beside
    # An archive that a model's folder holds is a copy of one of its checkpoints.
    whole = tuple(f"/{_home(f)}/".replace("//", "/") for f in networks if _home(f) != f.folder)
    models: dict[str, CameraModel] = {}
    for home in dict.fromkeys(map(_home, networks)):
        if home and f"/{home}".startswith(whole):
            continue
        facts = first_stated(_facts(file) for file in settings if _home(file) == home)
        files = [file for file in networks if _home(file) == home]
        for model in _models(_name(home or root), files, facts):
            name = f"{model.name} ({home})" if model.name in models else model.name
            models[name] = replace(model, name=name)
    return models


def _models(name: str, files: list[File], facts: Facts) -> list[CameraModel]:
    """The numbered checkpoints of a folder are one model. Any other .pb is a model of its own."""
    numbered = {int(found[1]): f for f in files if (found := _NUMBERED.fullmatch(f.name))}
    groups: dict[str, dict[Any, File]] = {name: dict(sorted(numbered.items()))} if numbered else {}
    for file in files:
        if not _NUMBERED.fullmatch(file.name):
            alone = len(files) == 1 and file.name.lower() == "model.pb"
            groups[name if alone else f"{name}/{file.name}"] = {None: file}
    space, best = ActionSpace.from_metadata(facts.action_space), facts.best_checkpoint
    simulated = bool((facts.model_metadata or {}).get("simulated"))
    return [
        CameraModel(
            label, best if best in group else list(group)[-1], best, space, simulated, group
        )
        for label, group in groups.items()
    ]


def _home(file: File) -> str:
    """The folder of the model that a file belongs to."""
    above, _, folder = file.folder.rpartition("/")
    return above if folder in INNER_FOLDERS else file.folder


def _name(home: str) -> str:
    parts = [archives.SUFFIX.sub("", part) for part in home.split("/")]
    return "/".join(dict.fromkeys(parts))  # An archive often holds one folder of its own name.


def _surroundings(source: Source, access: dict[str, Any]) -> tuple[str, list[File]]:
    """The name of the model that a file or inner folder lies in, and the settings beside it."""
    if s3.is_s3(source):
        bucket, prefix = s3.split_url(str(source))
        start, path = f"s3://{bucket}/", PurePath(prefix)
    else:
        start, path = "", Path(source).expanduser().resolve()
    folders = list(path.parents)[: 2 if path.parent.name in INNER_FOLDERS else 1]
    settings = []
    for folder, name in product(folders, SETTINGS):
        with suppress(PitwallError):  # They need not be there.
            settings += list_files(start + (folder / name).as_posix(), **access).files
    return (folders[-1].name if folders else "") or "model", settings


def _facts(file: File) -> Facts:
    try:
        if file.size > MAX_SETTINGS_BYTES:
            raise UnreadableError("It is too large to be a model's settings.")
        found = read_json(to_utf8(file.read()))
        return first_stated(record.facts for each in found for record in each.records)
    except UnreadableError as error:
        raise PitwallError(f"{file.path}: {error}") from None


def _none_found(listing: Listing) -> str:
    damage = "".join(f" {problem.file}: {problem.reason}" for problem in listing.problems[:3])
    return (
        f"{listing.name} holds no .pb file. A model's folder keeps them as model/model_N.pb, and "
        f"the archive for a physical car as agent/model.pb. A download of logs has none.{damage}"
    )


@lru_cache(KEPT_NETWORKS)
def _load(file: File) -> Network:
    try:
        if file.size > MAX_BYTES:
            raise UnreadableError(f"Refused: it is larger than {MAX_BYTES >> 20} MiB.")
        return Network(file.read(), file.path)
    except UnreadableError as error:
        raise PitwallError(f"{file.path}: {error}") from None
