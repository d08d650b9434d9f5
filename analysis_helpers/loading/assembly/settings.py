"""Gather a job's settings from its files and logs."""

from typing import Any

from analysis_helpers.loading.grouping.jobs import Job
from analysis_helpers.run.settings import Settings


def setting(job: Job, name: str, *, latest: bool = False) -> Any:
    """One fact. A job's own logs come first, since files are shared and get overwritten."""
    logs = [stream for stream in [job.trainer, *job.streams] if stream and stream.type == "log"]
    logged = [piece for stream in logs for piece in stream.pieces[:: -1 if latest else 1]]
    pieces = [*job.settings, *logged] if latest else [*logged, *job.settings]
    return next((piece.facts[name] for piece in pieces if name in piece.facts), None)


def gather_settings(job: Job, training: Job | None, **derived: Any) -> Settings:
    """An evaluation takes what it lacks about the model from that model's `training` job."""

    def of_model(name: str) -> Any:
        return setting(job, name) or (setting(training, name) if training else None)

    by_worker = {
        piece.clues.worker: piece.facts["parameters"]
        for piece in reversed(job.settings)
        if "parameters" in piece.facts and piece.clues.worker is not None
    }
    by_worker |= {s.worker or 0: found for s in job.streams if (found := s.fact("parameters"))}
    parameters = by_worker.get(0) or setting(job, "parameters") or {}
    space = of_model("action_space")
    return Settings(
        hyperparameters=of_model("hyperparameters") or {},
        action_space=space,
        continuous=derived.pop("continuous", isinstance(space, dict)),
        sensors=of_model("sensors") or [],
        network=of_model("network"),
        algorithm=of_model("algorithm"),
        race_type=parameters.get("RACE_TYPE"),
        world_name=parameters.get("WORLD_NAME") or None,
        parameters=parameters,
        worker_parameters={w: own for w, own in by_worker.items() if own != parameters},
        parent=of_model("parent"),
        **derived,
    )
