"""A decision in the platforms' terms: which model to start from, under what names."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from analysis_helpers.common.privacy import Cleaner
from analysis_helpers.run.prefixes import copy_name, next_name, plain_name
from analysis_helpers.run.run import Run
from analysis_helpers.run.settings import Settings
from analysis_helpers.topics.advice.race_format import Race
from analysis_helpers.topics.advice.step import Change, NextStep
from analysis_helpers.topics.job.custom_files import with_changes
from analysis_helpers.topics.job.run_env import (
    evaluation_variables,
    is_plain,
    training_variables,
    world_of,
)

# No job finds a model under it. With the line left out, the one before would be cloned unnoticed.
UNKNOWN_PREFIX = "YOUR-MODEL-PREFIX"


@dataclass(frozen=True)
class Plan:
    """`saved` is the folder that holds the step's checkpoint, if `--keep` has saved it."""

    run: Run
    step: NextStep
    race: Race
    saved: str | None = None

    @property
    def races(self) -> bool:
        """The job to start is an evaluation."""
        repaired = self.step.action == "repair" and self.run.kind != "training"
        return repaired or self.step.action == "race"

    @property
    def changes(self) -> tuple[Change, ...]:
        """Those of a race are for a later clone."""
        return () if self.races else self.step.changes

    @cached_property
    def settings(self) -> Settings:
        return with_changes(self.run.settings, self.changes)

    @property
    def goes_on(self) -> bool:
        """Training goes on from the last checkpoint. A failed job that learnt nothing does not."""
        repaired = self.step.action == "repair" and self.step.checkpoint is not None
        return (repaired and not self.races) or self.step.action == "continue"

    @property
    def uses_model(self) -> bool:
        return self.goes_on or self.races or self.step.action == "clone"

    @property
    def copies(self) -> bool:
        """A job takes only "best" or "last", so any other checkpoint must become a model first."""
        unnamed = self.step.checkpoint is not None and self._own_alias is None
        return self.uses_model and not self.goes_on and (unnamed or self.saved is not None)

    @property
    def alias(self) -> str | None:
        """What the job calls the checkpoint. In a copy, it is both the best and the last."""
        return "last" if self.goes_on else "best" if self.copies else self._own_alias

    @property
    def _own_alias(self) -> str | None:
        drove_as_best = self.run.kind != "training" and self.trained_elsewhere
        return "best" if drove_as_best else self.step.alias

    @property
    def trained_elsewhere(self) -> bool:
        return self.run.settings.on_aws

    @property
    def name(self) -> str:
        return _name_of(self.run)

    @property
    def prefix(self) -> str:
        """Where DeepRacer-for-Cloud has the model, or where the racer is told to put it."""
        return self.name if self.trained_elsewhere else _own_prefix(self.run) or UNKNOWN_PREFIX

    @property
    def start_prefix(self) -> str:
        """The model that the job loads."""
        if self.copies and self.step.checkpoint is not None:
            return copy_name(stem_of(self.run), self.step.checkpoint)
        return self.prefix

    @property
    def new_prefix(self) -> str:
        return next_name(stem_of(self.run))

    @cached_property
    def variables(self) -> dict[str, Any]:
        """For run.env. Those that the source does not tell are left out."""
        parameters, world = self.settings.parameters, world_of(self.run)
        if self.races:
            every = evaluation_variables(
                parameters, world, self.start_prefix, self.alias, self.race
            )
        else:
            every = training_variables(parameters, world, self.new_prefix, self._pretrained())
        return {name: value for name, value in every.items() if value is not None}

    def _pretrained(self) -> dict[str, Any]:
        if self.uses_model:
            return {
                "DR_LOCAL_S3_PRETRAINED": True,
                "DR_LOCAL_S3_PRETRAINED_PREFIX": self.start_prefix,
                "DR_LOCAL_S3_PRETRAINED_CHECKPOINT": self.alias or "last",
            }
        # A repaired job starts as the failed one did, which its logs may be too short to show.
        is_new = self.step.action == "restart" or self.run.settings.first_checkpoint == 0
        return {"DR_LOCAL_S3_PRETRAINED": False} if is_new else {}


def stem_of(run: Run) -> str:
    """What the prefixes of its clones and copies begin with."""
    return _own_prefix(run) or _name_of(run)


def _own_prefix(run: Run) -> str | None:
    """None unless the logs give one that is safe in a command and holds nothing private."""
    stated = run.settings.prefix
    return stated if stated and is_plain(stated) and _cleaned(run, stated) == stated else None


def _name_of(run: Run) -> str:
    """The model's name as both platforms accept it."""
    return plain_name(_cleaned(run, (run.settings.prefix or run.model).rpartition("/")[2]))


def _cleaned(run: Run, text: str) -> str:
    return Cleaner(run.settings.private_names).text(text)
