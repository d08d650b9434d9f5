"""Gather a job's settings from its files and logs."""

import re
from typing import Any

from analysis_helpers.loading.grouping.outputs import Job
from analysis_helpers.loading.records import Facts, first_stated
from analysis_helpers.run.settings import Settings

# Signs of each platform in paths and prefixes. The first that matches decides.
_PLATFORMS = {
    "droa": re.compile(r"deepracerindy-|/sagemaker-artifacts"),
    "console": re.compile(r"sagemaker-robomaker-|sim-trace/|\d{14}-[\w-]{22}[-.]", re.IGNORECASE),
    "drfc": re.compile(
        r"(Training|Evaluation)Metrics|training-simtrace/|evaluation-\d{14}[/.]|robomaker\.\d"
        r"|rl-deepracer-sagemaker"
    ),
}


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
    of_model = [other for other in jobs if other.model == job.model]
    training = [other for other in of_model if other.kind == "training"]
    model = first_stated([own, *(other.facts() for other in training)])
    by_worker = {
        record.clues.worker: record.facts.parameters
        for record in reversed(job.settings)
        if record.facts.parameters and record.clues.worker is not None
    }
    by_worker |= {o.worker or 0: o.facts.parameters for o in job.outputs if o.facts.parameters}
    parameters = by_worker.get(0) or own.parameters or {}
    worker_parameters = {w: its for w, its in by_worker.items() if its != parameters}
    if rule := first_stated(file.facts for file in job.metrics).best_model_metric:
        parameters = {"BEST_MODEL_METRIC": rule} | parameters
    # A race may copy the model to a prefix of its own, so training has the model's.
    home = first_stated([*(other.facts() for other in training), own])
    platform = _platform(of_model)
    penalties = _penalties(job)
    if job in training:
        for race in sorted(of_model, key=lambda other: other.stamp or "", reverse=True):
            penalties = _penalties(race) | penalties
    one_reward = sum(other.kind == "training" for other in jobs) < 2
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
        worker_parameters=worker_parameters,
        first_checkpoint=first_checkpoint,
        platform=platform,
        prefix=home.full_prefix if platform == "drfc" else None,
        model_id=home.prefix,
        parent=model.parent,
        off_track_penalty=penalties.get("OFF_TRACK_PENALTY"),
        collision_penalty=penalties.get("COLLISION_PENALTY"),
        model_metadata=_whole_metadata(job, model),
        reward_code=model.reward_code if one_reward else None,
        era=era,
        private_names=private_names,
    )


def _platform(jobs: list[Job]) -> str | None:
    outputs = [output for job in jobs for output in job.everything()]
    names = [name for o in outputs for name in (o.path, o.facts.metrics_name, o.facts.full_prefix)]
    text = "\n".join(filter(None, names))
    return next((platform for platform, signs in _PLATFORMS.items() if signs.search(text)), None)


def _penalties(job: Job) -> dict[str, float]:
    """What the car served, or else what the parameters say: a later job may have replaced them."""
    stated = job.facts().parameters or {}
    traces = [trace for output in job.outputs for trace in output.traces]
    served = {
        "OFF_TRACK_PENALTY": [trace.off_track_penalty for trace in traces],
        "COLLISION_PENALTY": [trace.collision_penalty for trace in traces],
    }
    penalties = {}
    for name, seconds in served.items():
        if known := [s for s in [*seconds, stated.get(name)] if isinstance(s, int | float)]:
            penalties[name] = float(known[0])
    return penalties


def _whole_metadata(job: Job, model: Facts) -> dict[str, Any]:
    """The file says more than a log does, so take it unless it is another model's."""
    files = (record.facts for record in job.settings)
    same = first_stated(file for file in files if file.action_space == model.action_space)
    return same.model_metadata or model.model_metadata or {}
