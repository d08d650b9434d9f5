"""Read an archive without Pitwall."""

import json
import zipfile

import yaml

NAME = "PPO_Pong-v4_0ed13_00000_0_lr=0.1_2025-08-04_21-08-04"
TIDY = "00_PPO_Pong-v4_lr=0.1_2025-08-04"


def manifest(folder):
    return json.loads((folder / "manifest.json").read_text())


def config(folder, name="config.yaml"):
    return yaml.safe_load((folder / name).read_text())


def everything(output):
    """Every name and byte, unzipped."""
    parts = []
    for path in output.rglob("*"):
        parts.append(path.name.encode())
        if path.suffix == ".zip":
            parts.append(zipfile.ZipFile(path).read("progress.csv"))
        elif path.is_file():
            parts.append(path.read_bytes())
    return b"\n".join(parts).decode(errors="replace")
