"""A job's settings, gathered from its files and logs."""

from dataclasses import dataclass, field
from typing import Any

from analysis_helpers.run.action_space import ActionSpace

OFF_TRACK_PENALTY, COLLISION_PENALTY = 2.0, 5.0  # The simulator's defaults, in seconds.


@dataclass(frozen=True)
class Settings:
    """What the job was told to do. Whatever the source does not say is None or empty."""

    hyperparameters: dict[str, Any] = field(default_factory=dict)
    # As in model_metadata.json: a list of actions, or a dict of ranges when continuous.
    action_space: list[dict[str, float]] | dict[str, dict[str, float]] | None = None
    continuous: bool = False
    sensors: list[str] = field(default_factory=list)
    network: str | None = None
    algorithm: str | None = None
    race_type: str | None = None
    world_name: str | None = None
    # The simulator's racing parameters (REVERSE_DIR, OFF_TRACK_PENALTY, ...), as typed values.
    # Account numbers, buckets and other addresses are never kept.
    parameters: dict[str, Any] = field(default_factory=dict)
    worker_parameters: dict[int, dict[str, Any]] = field(default_factory=dict)  # Where they differ.
    first_checkpoint: int | None = None  # The checkpoint that drove iteration 0.
    platform: str | None = None  # "drfc" (for Cloud), "droa" (on AWS) or "console".
    prefix: str | None = None  # DeepRacer-for-Cloud's model prefix.
    model_id: str | None = None  # What its bucket calls the model: a uuid, an id or a name.
    parent: str | None = None  # The `model_id` of the model that this one was cloned from.
    # Seconds. A training job has those of its model's latest race or evaluation.
    off_track_penalty: float | None = None
    collision_penalty: float | None = None
    model_metadata: dict[str, Any] = field(default_factory=dict, repr=False)  # The whole file.
    reward_code: str | None = field(default=None, repr=False)  # reward_function.py, as text.
    # The simulator's generation: 2019, 2020 (status), 2021 (simulated clock) or 2026 (two clocks).
    era: int | None = None
    # The buckets, accounts and racers that the model's files mention, for a report to hide.
    private_names: frozenset[str] = field(default=frozenset(), repr=False)

    def parameters_of(self, worker: int) -> dict[str, Any]:
        return self.worker_parameters.get(worker, self.parameters)

    @property
    def penalties(self) -> tuple[float, float]:
        """Seconds for going off and for a crash: the source's own, or else the simulator's."""
        off_track, crash = self.off_track_penalty, self.collision_penalty
        return (
            OFF_TRACK_PENALTY if off_track is None else off_track,
            COLLISION_PENALTY if crash is None else crash,
        )

    @property
    def on_aws(self) -> bool:
        """It ran on the console or DeepRacer on AWS, which treat checkpoints alike."""
        return self.platform in ("console", "droa")

    @property
    def space(self) -> ActionSpace:
        """`action_space` as one type, whichever kind it is."""
        return ActionSpace.from_metadata(self.action_space)
