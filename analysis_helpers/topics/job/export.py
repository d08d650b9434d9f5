"""Write the files and commands that carry the decision out."""

import copy
import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from analysis_helpers.common.privacy import Cleaner
from analysis_helpers.common.wording import listed
from analysis_helpers.common.writing import Output, local_path
from analysis_helpers.run.actions_taken import action_list, is_binned
from analysis_helpers.run.run import Run
from analysis_helpers.sources.files import Source
from analysis_helpers.topics.advice.decision import next_step
from analysis_helpers.topics.advice.race_format import LAPS, race_format
from analysis_helpers.topics.advice.step import NextStep
from analysis_helpers.topics.job.custom_files import NAMES, custom_files
from analysis_helpers.topics.job.page import page
from analysis_helpers.topics.job.plan import Plan
from analysis_helpers.topics.job.run_env import run_env

PAGE = "README.md"
LOG_ROUNDING = (0.5, 0.01)  # Of an action: degrees, which 2019 logged as radians, and m/s.


def export_job(
    run: Run, folder: Source, *, laps: int = LAPS, penalty: float | None = None
) -> list[Path]:
    """Write README.md, run.env and custom_files/ for the decision of `next_step`.

    Returns their paths, the page first. The reward is copied and never run. If a file of the
    user's is in the way, nothing is written.
    """
    return write_job(run, folder, next_step(run, laps, penalty), laps=laps, penalty=penalty)


def write_job(
    run: Run,
    folder: Source,
    step: NextStep,
    *,
    laps: int = LAPS,
    penalty: float | None = None,
    saved: Source | None = None,
) -> list[Path]:
    """`export_job` for a decision made already. `saved` is a folder that holds its checkpoint."""
    place, race = local_path(folder), race_format(run, laps, penalty)
    run = _without_foreign_actions(run)

    def files_of(step: NextStep, inside: str, later_clone: bool = False) -> dict[str, bytes]:
        from_there = os.path.relpath(saved, place / inside) if saved else None
        files = _files(Plan(run, step, race, from_there), later_clone)
        return {inside + name: data for name, data in files.items()}

    later_clone = step.action == "race" and bool(step.changes)
    files = files_of(step, "", later_clone)
    if later_clone:
        changes = listed(change.name for change in step.changes)
        text = f"To go faster, clone checkpoint {step.checkpoint} with {changes}."
        files |= files_of(replace(step, action="clone", text=text), "clone/")
    output = Output(place, "job")
    # A file that the racer added for an earlier job must not pass for this one's.
    output.check(name for name in (f"custom_files/{each}" for each in NAMES) if name not in files)
    paths = output.write(files)
    output.remove_stale(files)
    return paths


def _without_foreign_actions(run: Run) -> Run:
    """A list that the car did not drive by is another model's, and would scramble a clone."""
    stated = run.settings.space.actions
    if not stated or is_binned(run):
        return run
    driven = action_list(run)[["steering", "throttle"]].to_numpy()
    if len(driven) == len(stated) and not (np.abs(driven - stated) > LOG_ROUNDING).any():
        return run
    run = copy.copy(run)
    run.settings = replace(run.settings, action_space=None)
    return run


def _files(plan: Plan, later_clone: bool) -> dict[str, bytes]:
    cleaner = Cleaner(plan.run.settings.private_names)
    custom = custom_files(plan.settings, cleaner)
    variables = {name: cleaner.text(str(value)) for name, value in plan.variables.items()}
    return {
        PAGE: cleaner.text(page(plan, custom, later_clone)).encode(errors="replace"),
        "run.env": run_env(variables).encode(),
        **{f"custom_files/{name}": data for name, data in custom.items()},
    }
