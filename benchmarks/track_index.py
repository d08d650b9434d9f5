"""The index of published tracks, with the address of each.

python benchmarks/track_index.py FOLDER    writes it, from a folder of the .npy files
python benchmarks/track_index.py --check   downloads every file, and names those that fail
"""

import csv
import hashlib
import sys
from pathlib import Path

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.writing import replacing
from analysis_helpers.track.geometry import read_track
from analysis_helpers.track.lookup import catalog
from analysis_helpers.track.lookup.download import download

RACE_DATA = (
    "aws-deepracer-community/deepracer-race-data/"
    "a2cdeadf8b011769110bfece186c28f838355977/raw_data/tracks/npy/{name}.npy"
)
AWS_GUIDANCE = (
    "aws-solutions-library-samples/"
    "guidance-for-training-an-aws-deepracer-model-using-amazon-sagemaker/"
    "{commit}/log-analysis/tracks/{name}.npy"
)
# RACE_DATA lacks the tracks below. The race tracks of 2019 are in AWS_GUIDANCE, at these commits.
RACES_OF_2019 = {
    "Canada_Eval": "7a4c86a8c13b112ccd847b5e152f88b8357a7f3f",
    "China_eval_track": "7986125ae250c3fbf1bf3de4c889a368a0aad5a3",
    "Mexico_track_eval": "5dae3e937c884d4d789c129c923d04abec8e201b",
    "New_York_Eval_Track": "79b1851ef477b91a892473fa0ccd54f56690600c",
}
# And these have the same bytes as a track that it has.
COPIES = {
    "London_Loop_Train": "Virtual_May19_Train_track",
    "reinvent_base_jeremiah": "reinvent_base",
    "reinvent_carpet": "reinvent_base",
    "reinvent_concrete": "reinvent_base",
    "reinvent_wood": "reinvent_base",
}


def github_path(name: str) -> str:
    if name in RACES_OF_2019:
        return AWS_GUIDANCE.format(commit=RACES_OF_2019[name], name=name)
    return RACE_DATA.format(name=COPIES.get(name, name))


def write(folder: str) -> None:
    paths = sorted(Path(folder).glob("*.npy"), key=lambda path: path.stem)
    if not paths:
        sys.exit(f"No .npy files in {folder}.")
    rows: list[list[object]] = [["name", "length", "waypoints", "sha256", "github_path"]]
    for path in paths:
        track, checksum = read_track(path), hashlib.sha256(path.read_bytes()).hexdigest()
        length = f"{track.length:.4f}"
        rows.append([track.name, length, len(track.center), checksum, github_path(track.name)])
    with replacing(catalog.INDEX) as scratch, scratch.open("w", newline="") as stream:
        csv.writer(stream, lineterminator="\n").writerows(rows)


def failures() -> list[str]:
    """A line for each indexed track that its address does not give, byte for byte."""
    found = []
    for name, entry in catalog.index().items():
        try:
            data = download(f"{catalog.GITHUB}/{entry.github_path}", None)  # Not from the cache.
        except PitwallError as error:
            found.append(f"{name}: {error}")
            continue
        if data is None:
            found.append(f"{name}: not found")
        elif hashlib.sha256(data).hexdigest() != entry.checksum:
            found.append(f"{name}: another file")
    return found


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    if sys.argv[1] == "--check":
        sys.exit("\n".join(failures()) or None)
    write(sys.argv[1])
