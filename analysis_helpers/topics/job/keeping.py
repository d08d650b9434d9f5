"""Save the advised checkpoint of a running job before the simulator deletes it."""

import shlex
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from analysis_helpers.common.errors import NoDataError, UnreadableError
from analysis_helpers.common.wording import listed
from analysis_helpers.common.writing import Output, RefusedError, local_path
from analysis_helpers.load import model_files
from analysis_helpers.run.prefixes import copy_name, distinct_name
from analysis_helpers.run.run import Run
from analysis_helpers.sources import s3
from analysis_helpers.topics.advice.checkpoints import checkpoint_table
from analysis_helpers.topics.advice.decision import next_step
from analysis_helpers.topics.advice.step import NextStep
from analysis_helpers.topics.job.custom_files import IN_A_MODEL
from analysis_helpers.topics.job.one_checkpoint import model_of_checkpoint
from analysis_helpers.topics.job.plan import stem_of

# Of those that one watch saved. Each is about 70 MB, and a full disk would end the training.
MOST_SAVED = 5
_WRITTEN_LAST = "model/.coach_checkpoint"  # So a model that has it is whole.


@dataclass
class Keeper:
    """Saves checkpoints of the jobs in `source` into `folder`, each as a model of its own."""

    source: str
    folder: Path
    laps: int
    penalty: float | None
    access: dict[str, Any] = field(default_factory=dict)  # For S3.
    tell: Callable[[str], None] = lambda news: None
    _written: set[Path] = field(default_factory=set, init=False)

    def __post_init__(self) -> None:
        self.folder = local_path(self.folder)
        Output(self.folder).check([])
        local = not s3.is_s3(self.source) and Path(self.source).expanduser().resolve()
        if local and self.folder.resolve().is_relative_to(local):
            raise RefusedError(
                f"{self.folder} lies inside the source, which Pitwall never changes. "
                "Keep the checkpoints somewhere else."
            )

    def keep(self, run: Run) -> None:
        """Save the best checkpoint that the source or the folder holds, if it is not saved yet.

        One that is deleted meanwhile gives way to the next. Raises NoDataError if none is whole.
        """
        if run.kind != "training" or not run.checkpoints["on_disk"].any():
            raise NoDataError(f"The source holds no checkpoint of {run.label}, so none is saved.")
        folder, listing = model_files(self.source, run.model, **self.access)
        order, faults = self._best_first(run), []
        for number in order:
            place = self.place_of(run, number)
            if (place / _WRITTEN_LAST).is_file():
                break
            try:
                files = model_of_checkpoint(run, number, folder, listing)
            except UnreadableError as error:
                faults.append(f"Checkpoint {number}: {error}")
                continue
            Output(place, "keep").write({_WRITTEN_LAST: files[_WRITTEN_LAST]} | files)
            self._written.add(place)
            self.tell(f"Saved checkpoint {number} in {place}.{_lacks(files)}")
            break
        else:
            raise NoDataError(
                f"No checkpoint of {run.label} could be saved. {' '.join(faults[:1])}"
            )
        for fault in faults:
            self.tell(f"Could not save a better one. {fault}")
        for number in [each for each in order if each in self.saved(run)][MOST_SAVED:]:
            self._drop(self.place_of(run, number))

    def decide(self, run: Run) -> tuple[Run, NextStep, Path | None]:
        """`with_saved`, the decision on that, and the folder of its checkpoint if it is saved."""
        whole = self.with_saved(run)
        step = next_step(whole, self.laps, self.penalty)
        saved = self.saved(run)
        if step.checkpoint in saved:
            # The usual instructions take the checkpoint from the job, which may have deleted it.
            number = step.checkpoint
            how = step.how[:1] if step.action in ("continue", "repair") else ()
        elif saved and step.checkpoint is None:  # None is fit to race yet, but one can be cloned.
            number, how = next(n for n in (*self._best_first(run), *saved) if n in saved), step.how
        else:
            return whole, step, None
        how += _how_to_use(number, saved[number], copy_name(stem_of(run), number))
        return whole, replace(step, how=how), saved[number] if number == step.checkpoint else None

    def place_of(self, run: Run, number: int) -> Path:
        return self.folder / copy_name(_job_name(run), number)

    def saved(self, run: Run) -> dict[int, Path]:
        """This job's checkpoints in the folder, by number."""
        files = self.folder.glob(f"{_job_name(run)}-checkpoint-*/{_WRITTEN_LAST}")
        numbers = {file.parents[1].name.rpartition("-")[2]: file.parents[1] for file in files}
        return {int(number): place for number, place in numbers.items() if number.isdecimal()}

    def with_saved(self, run: Run) -> Run:
        """The run as if the simulator had not deleted those, so that they can be advised."""
        table, saved = run.checkpoints, self.saved(run)
        if run.kind != "training" or not saved:
            return run
        numbers = pd.Index(sorted({*table["checkpoint"], *saved}), name="checkpoint")
        table = table.set_index("checkpoint").reindex(numbers, fill_value=False)
        table.loc[list(saved), "on_disk"] = True
        return replace(run, checkpoints=table.reset_index())

    def _best_first(self, run: Run) -> list[int]:
        table = checkpoint_table(self.with_saved(run), laps=self.laps, penalty=self.penalty)
        table = table[table["kept"]].sort_values(["race_time", "exits_per_lap"])
        return table["checkpoint"].tolist()

    def _drop(self, place: Path) -> None:
        """Only what this watch saved is deleted, and only while it is as it was written."""
        output = Output(place, "keep")
        files = [path for path in place.rglob("*") if path.is_file()]
        names = [
            p.relative_to(place).as_posix() for p in files if not p.name.startswith(".pitwall")
        ]
        if place in self._written and all(map(output.owns, names)):
            (place / _WRITTEN_LAST).unlink()
            shutil.rmtree(place)
            self.tell(f"Deleted {place}, as {MOST_SAVED} better ones are saved.")


def _how_to_use(number: int, place: Path, prefix: str) -> tuple[str, ...]:
    path = shlex.quote(str(place))
    return (
        f"Checkpoint {number} is saved in {place}.",
        "In DeepRacer-for-Cloud, upload it with "
        f"`aws $DR_LOCAL_PROFILE_ENDPOINT_URL s3 sync {path} s3://$DR_LOCAL_S3_BUCKET/{prefix}/`. "
        f"To race it, set DR_LOCAL_S3_MODEL_PREFIX={prefix}. "
        f"To clone it, set DR_LOCAL_S3_PRETRAINED=True, DR_LOCAL_S3_PRETRAINED_PREFIX={prefix} "
        "and a new DR_LOCAL_S3_MODEL_PREFIX.",
        "In DeepRacer on AWS, import that folder as a model, in the browser or with "
        f"`droa-import-model --model-dir {path}`. Then race or clone it.",
    )


def _job_name(run: Run) -> str:
    """A prefix can be wiped and trained again, so the job's first episode is part of the name."""
    first = run.metrics.sort_values(["worker", "start"]).head(1)
    facts = first[["start", "time", "reward"]] if len(first) else run.steps[["time", "x"]].head(1)
    return distinct_name(run.model, facts.to_numpy(float).tobytes())


def _lacks(files: dict[str, bytes]) -> str:
    lacking = [path for path in IN_A_MODEL.values() if path not in files]
    if not any(path.startswith("metrics/") for path in files):
        lacking.append("metrics")
    return f" The source has no {listed(lacking)}: add that before you use it." if lacking else ""
