"""Gather a job's settings from its files and logs."""

from analysis_helpers.loading.grouping.outputs import Job
from analysis_helpers.loading.records import first_stated
from analysis_helpers.run.settings import Settings


def gather_settings(
    job: Job,
    jobs: list[Job],
    *,
    first_checkpoint: int | None,
    continuous: bool | None,
    era: int | None,
    private_names: frozenset[str],
) -> Settings:
    """An evaluation takes what it lacks about the model from the model's training job.

    `jobs` are all those of its folder. `continuous` and `era` are what its trace shows.
    """
    own = job.facts()
    training = [other for other in jobs if other.kind == "training" and other.model == job.model]
    model = first_stated([own, *(other.facts() for other in training)])
    by_worker = {
        record.clues.worker: record.facts.parameters
        for record in reversed(job.settings)
        if record.facts.parameters and record.clues.worker is not None
    }
    by_worker |= {o.worker or 0: o.facts.parameters for o in job.outputs if o.facts.parameters}
    parameters = by_worker.get(0) or own.parameters or {}
    return Settings(
        hyperparameters=model.hyperparameters or {},
        action_space=model.action_space,
        continuous=isinstance(model.action_space, dict) if continuous is None else continuous,
        sensors=model.sensors or [],
        network=model.network,
        algorithm=model.algorithm,
        race_type=parameters.get("RACE_TYPE"),
        world_name=parameters.get("WORLD_NAME") or None,
        parameters=parameters,
        worker_parameters={w: its for w, its in by_worker.items() if its != parameters},
        first_checkpoint=first_checkpoint,
        parent=model.parent,
        era=era,
        private_names=private_names,
    )
