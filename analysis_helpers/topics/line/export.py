"""The files with which to train on a racing line."""

import json
from importlib.resources import files
from os import PathLike
from pathlib import Path

import jinja2

from analysis_helpers.common.writing import Output
from analysis_helpers.topics.line.actions import model_metadata
from analysis_helpers.topics.line.path import SPACING
from analysis_helpers.topics.line.racing_line import RacingLine


def reward_source(line: RacingLine) -> str:
    """The text of a reward_function.py that pays for fast progress along the line."""
    template = files(__package__).joinpath("reward.py.j2").read_text("utf-8")
    rows = line.points[["x", "y", "speed", "time"]].round(4)
    return jinja2.Template(template, keep_trailing_newline=True).render(
        track=ascii(line.track.name),
        is_reversed=bool(line.track.is_reversed),
        lap_time=round(line.lap_time, 4),
        spacing=SPACING,
        rows=map(tuple, rows.to_numpy().tolist()),
    )


def export_line(
    line: RacingLine,
    folder: str | PathLike[str],
    *,
    actions: int | None = 12,
    seed: int = 0,
    overwrite: bool = False,
) -> list[Path]:
    """Write racing_line.csv, model_metadata.json and reward_function.py, and return their paths.

    `actions` is their number, or None for a continuous action space. If any of the files exists
    and `overwrite` is not set, raises PitwallError and writes none.
    """
    metadata = model_metadata(line, actions, seed=seed)
    texts = {
        "racing_line.csv": line.points.round(4).to_csv(index=False, lineterminator="\n"),
        "model_metadata.json": json.dumps(metadata, indent=2) + "\n",
        "reward_function.py": reward_source(line),
    }
    output = Output(
        Path(folder).expanduser(),
        replace="anything" if overwrite else "nothing",
        advice="Choose another folder, or ask to overwrite.",
    )
    return output.write({name: text.encode() for name, text in texts.items()})
