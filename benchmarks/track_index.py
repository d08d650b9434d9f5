"""Write the index of published tracks: python benchmarks/track_index.py FOLDER_OF_NPY_FILES"""

import csv
import hashlib
import sys
from pathlib import Path

from analysis_helpers.common.writing import replacing
from analysis_helpers.track.geometry import read_track
from analysis_helpers.track.lookup.catalog import INDEX


def main(folder: str) -> None:
    paths = sorted(Path(folder).glob("*.npy"), key=lambda path: path.stem)
    if not paths:
        sys.exit(f"No .npy files in {folder}.")
    with replacing(INDEX) as scratch, scratch.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(["name", "length", "waypoints", "sha256"])
        for path in paths:
            track = read_track(path)
            checksum = hashlib.sha256(path.read_bytes()).hexdigest()
            writer.writerow([track.name, f"{track.length:.4f}", len(track.center), checksum])


if __name__ == "__main__":
    main(*sys.argv[1:])
