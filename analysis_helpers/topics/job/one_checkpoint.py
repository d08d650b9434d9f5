"""The files of a model that holds one checkpoint, laid out as DeepRacer-for-Cloud uploads one."""

import json
import re
from collections.abc import Iterable

from analysis_helpers.common.errors import PitwallError, UnreadableError
from analysis_helpers.common.privacy import Cleaner
from analysis_helpers.loading.grouping.folders import Folder
from analysis_helpers.run.run import Run
from analysis_helpers.sources.files import File, Listing
from analysis_helpers.sources.listing import read_all
from analysis_helpers.topics.job.custom_files import IN_A_MODEL, METADATA, custom_files
from analysis_helpers.topics.job.run_env import world_of

_TRAINING_METRICS = re.compile(r"(TrainingMetrics|training-)[\w.-]*\.json")
# What DeepRacer on AWS reads from training_params.yaml, beside the track.
_IMPORTED = ("RACE_TYPE", "NUMBER_OF_OBSTACLES", "OBJECT_POSITIONS", "RANDOMIZE_OBSTACLE_LOCATIONS")


def model_of_checkpoint(
    run: Run, number: int, folder: Folder, listing: Listing
) -> dict[str, bytes]:
    """Its files by path, all read. Raises UnreadableError unless the weights are whole."""
    name, weights = _weights(number, folder.weights)
    # The weights come first, as they are what the simulator deletes.
    files = {f"model/{file.name}": data for file, data in _read_whole(weights, listing)}
    entry = {"name": name}
    index = {"best_checkpoint": entry, "last_checkpoint": entry}
    files["model/deepracer_checkpoints.json"] = json.dumps(index).encode()
    files["model/.coach_checkpoint"] = name.encode()

    # What a log printed serves for a file that is not there.
    cleaner = Cleaner(run.settings.private_names)
    files |= {IN_A_MODEL[key]: data for key, data in custom_files(run.settings, cleaner).items()}
    places = _other_files(folder)
    files |= {places[file]: data for file, data in _read(list(places))}
    if IN_A_MODEL[METADATA] in files:  # DeepRacer on AWS looks for it at the top.
        files[METADATA] = files[IN_A_MODEL[METADATA]]
    files["training_params.yaml"] = _training_params(run, cleaner)
    return files


def _weights(number: int, listed: list[File]) -> tuple[str, list[File]]:
    """The checkpoint's name, and its index, graph definition, data shards and frozen graph."""
    by_path = {file.path: file for file in listed if file.size}
    for path in by_path:
        # The first shard's name says how many there are.
        first = re.fullmatch(rf"(.*/)?({number}_Step-\d+\.ckpt)\.data-00000-of-(\d{{5}})", path)
        if first:
            place, name, shards = first[1] or "", first[2], first[3]
            endings = ["index", "meta", *(f"data-{n:05}-of-{shards}" for n in range(int(shards)))]
            # The simulator uploads the frozen graph last, so with it the others are complete.
            paths = [*(f"{place}{name}.{end}" for end in endings), f"{place}model_{number}.pb"]
            if all(each in by_path for each in paths):
                return name, [by_path[each] for each in paths]
    raise UnreadableError(
        f"The source lacks one of its .index, .meta and .data files, or model_{number}.pb."
    )


def _read(files: list[File]) -> Iterable[tuple[File, bytes]]:
    for file, data in read_all(files):
        if isinstance(data, PitwallError):
            raise UnreadableError(f"{file.name}: {data}")
        yield file, data


def _read_whole(files: list[File], listing: Listing) -> Iterable[tuple[File, bytes]]:
    for file, data in _read(files):
        if file.path in listing.changed or len(data) != file.size:
            raise UnreadableError(f"{file.name} is still being written.")
        yield file, data


def _other_files(folder: Folder) -> dict[File, str]:
    """The model's own settings and training metrics, with their places in the new model."""
    found: dict[str, File] = {}
    for file, path in folder.files.values():
        inner = path.removeprefix("sagemaker-artifacts/")  # As DeepRacer on AWS stores a model.
        if inner in IN_A_MODEL.values():
            found.setdefault(inner, file)
        elif _TRAINING_METRICS.fullmatch(file.name):
            place = "metrics/training" if file.name.startswith("training-") else "metrics"
            found.setdefault(f"{place}/{file.name}", file)
    return {file: place for place, file in found.items()}


def _training_params(run: Run, cleaner: Cleaner) -> bytes:
    """The job's own file names a bucket and an account, and its track as no import accepts it."""
    stated = run.settings.parameters
    values = {name: stated[name] for name in _IMPORTED if name in stated}
    if world := world_of(run).undirected_name:
        values["WORLD_NAME"] = world
    if run.track is not None and not run.track.partial:
        values["TRACK_DIRECTION_CLOCKWISE"] = run.track.clockwise
    lines = (f"{name}: {json.dumps(value)}\n" for name, value in cleaner.settings(values).items())
    return "".join(["---\n", *lines]).encode()
