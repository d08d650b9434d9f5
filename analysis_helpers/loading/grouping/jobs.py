"""The rules that sort one model's records into jobs. `group_jobs` gives their order.

Job ids and the platforms' trace folders are trusted. Content outranks any other name, since people
rename and move these files. A `_match` function also gives what it matches a worker's number.
"""

import re
from itertools import count

from analysis_helpers.common.errors import Problem
from analysis_helpers.loading.grouping import evidence
from analysis_helpers.loading.grouping.chains import chain_records
from analysis_helpers.loading.grouping.evidence import differ, same_car, same_track_length
from analysis_helpers.loading.grouping.folders import folders_of_users
from analysis_helpers.loading.grouping.outputs import KINDS, Job, ProcessOutput
from analysis_helpers.loading.records import EpisodeLine, Record

_LONGEST_EVALUATION = 100  # Laps. The console allows 5, but DeepRacer-for-Cloud any number.
_CONTAINER_NAME = re.compile(r"robomaker|sagemaker|deepracer[^/]*\.log", re.IGNORECASE)


def group_jobs(records: list[Record]) -> list[Job]:
    """The jobs, training first."""
    metrics = [ProcessOutput([r], r.clues.worker) for r in records if r.type == "metrics"]
    outputs = [output for output in chain_records(records, metrics) if _is_deepracer(output)]
    trainers = [output for output in outputs if output.is_trainer]
    iteration_size = _episodes_per_iteration(records)
    jobs: list[Job] = []
    for output in outputs:
        if not output.is_trainer:
            _place_simulator(output, jobs, _kind(output, metrics), iteration_size)
    for file in metrics:
        _place_metrics(file, jobs)
    for trainer in sorted(trainers, key=lambda log: len(log.trainer_lines), reverse=True):
        _place_trainer(trainer, jobs)
    # The model's own go before those in a folder such as custom_files/, which are for the next job.
    settings = [record for record in records if record.type == "settings"]
    settings.sort(key=lambda record: folders_of_users(record.path))
    for job in jobs:
        _number_workers(job)
        _give_settings(job, settings)
    jobs.sort(key=lambda job: (KINDS.index(job.kind), job.stamp or "", job.first.path))
    return jobs


def _is_deepracer(output: ProcessOutput) -> bool:
    """Any program's log can hold a traceback or "Loading checkpoint". That makes no job."""
    facts = output.facts
    if output.type != "log" or output.traces or output.trainer_lines:
        return True
    if facts.parameters or facts.hyperparameters or facts.action_space:
        return True
    events = [event for record in output.records for event in record.events]
    named = output.job_id or _CONTAINER_NAME.search(output.path.rpartition("/")[2])
    return bool(named) or any(event.sure or event.event == "fatal" for event in events)


def _episodes_per_iteration(records: list[Record]) -> int | None:
    stated = next(filter(None, (record.facts.hyperparameters for record in records)), {})
    size = stated.get("num_episodes_between_training")
    return size if isinstance(size, int) else None


def _may_belong(output: ProcessOutput, job: Job, kind: str | None) -> bool:
    """False if their kinds, their job ids or their models' prefixes are known to differ."""
    if kind and (kind == "training") != (job.kind == "training"):
        return False
    if job.id:
        return output.job_id in (job.id, None)
    # A race copies the model to a prefix of its own, so only training jobs are told by theirs.
    return kind != "training" or len({job.prefix, output.facts.prefix} - {None}) < 2


def _free_worker(job: Job) -> int:
    return next(n for n in count() if n not in {output.worker for output in job.outputs})


# 1. The simulator's CSVs and logs


def _kind(output: ProcessOutput, metrics: list[ProcessOutput]) -> str:
    """The kind of job that wrote an output, by the first of these that tells."""
    if output.kind and (output.facts.kind or output.clues.in_trace_folder or output.job_id):
        return output.kind
    if file := evidence.describing_metrics(output, metrics):
        return file.kind or "training"
    if output.traces and output.traces[0].surely:
        return output.traces[0].looks_like
    if output.kind:  # Only a word in its name, and a model's name may well hold "eval".
        return output.kind
    few_laps = {trace.looks_like for trace in output.traces} == {"evaluation"}
    return "evaluation" if few_laps and len(output.episodes) <= _LONGEST_EVALUATION else "training"


def _place_simulator(output: ProcessOutput, jobs: list[Job], kind: str, size: int | None) -> None:
    """It repeats a car of some job, or else adds to a job, or else is a new job."""
    job = _match_same_car(output, jobs) or _match_as_addition(output, jobs, kind, size)
    if job is None:
        jobs.append(job := Job(kind))
    job.add(output)


def _match_same_car(output: ProcessOutput, jobs: list[Job]) -> Job | None:
    """The same rows are the same worker of the same job, whatever the files are called."""
    for job in jobs:
        for other in job.outputs:
            # Trace folders come first, so both are folders. Later files may be another job's.
            in_folders = output.clues.in_trace_folder
            if same_car(output.opening, other.opening) if in_folders else same_car(output, other):
                known = [w for w in (other.worker, output.worker) if w is not None]
                other.worker = output.worker = known[0] if known else _free_worker(job)
                return job
    return None


def _match_as_addition(
    output: ProcessOutput, jobs: list[Job], kind: str, size: int | None
) -> Job | None:
    """The first job of which it is another part or worker. One with its prefix is tried first."""
    possible = [job for job in jobs if _may_belong(output, job, kind)]
    possible.sort(key=lambda job: not (job.prefix and job.prefix == output.facts.prefix))
    return next((job for job in possible if _match_to_job(output, job, size)), None)


def _match_to_job(output: ProcessOutput, job: Job, iteration_size: int | None) -> bool:
    """Whether it is another part or worker of the job. The first rule that applies decides."""
    same_worker = [other for other in job.outputs if other.worker == output.worker]
    if job.id and job.id == output.job_id:  # It has the job's id, unless it is a second launch.
        return not any(same_car(output, other) is False for other in same_worker)
    if job.kind != "training":  # An evaluation has one car, so it can only go on.
        return len(job.outputs) == 1 and evidence.continues(job.outputs[0], output)
    if _mixes_layouts(output, job):
        return False
    if all(each.worker is not None for each in [output, *job.outputs]):  # Its place must be free.
        return not any(differ(output, other) for other in same_worker)
    if output.type == "log" and output.worker is None and not evidence.begins_job(output):
        return _match_as_later_part(output, job)
    if other_cars := [other for other in job.outputs if differ(output, other)]:
        return all(_are_workers(output, other, iteration_size) for other in other_cars)
    return all(same_track_length(output, other) for other in job.outputs)


def _mixes_layouts(output: ProcessOutput, job: Job) -> bool:
    """A lone worker writes to `training-simtrace`, and the first of several to `0/`: two jobs."""
    folders = [each for each in [output, *job.outputs] if each.clues.in_trace_folder]
    return {None, 0} <= {folder.worker for folder in folders}


def _match_as_later_part(log: ProcessOutput, job: Job) -> bool:
    """Give a log that starts mid-job to the worker that it continues, or the first that it may."""
    possible = [o for o in job.outputs if same_track_length(log, o) and not differ(log, o)]
    if possible:
        other = min(possible, key=lambda o: (not evidence.continues(o, log), o.worker or 0))
        other.worker = log.worker = other.worker or 0
    return bool(possible)


def _are_workers(a: ProcessOutput, b: ProcessOutput, iteration_size: int | None) -> bool:
    """Whether two different cars drove side by side in one job, and not in two."""
    if a.records[0].container and b.records[0].container:  # One collector logged both.
        if a.facts.parameters:
            return a.facts.parameters.get("NUM_WORKERS", 1) != 1
        return a.path == b.path
    if (a.worker or 0) != (b.worker or 0):
        return True
    if a.type != "csv" or b.type != "csv" or not same_track_length(a, b):
        return False
    if a.path == b.path:  # Someone joined them into one file.
        return True
    if iteration_size is not None:  # Workers share an iteration's episodes.
        return len(a.traces[0].episode) + len(b.traces[0].episode) <= iteration_size
    return evidence.clocks_in_step(a, b)


# 2. Metrics files


def _place_metrics(file: ProcessOutput, jobs: list[Job]) -> None:
    """It joins the job that it describes, repeats or names, or the only training job.

    Otherwise it is a job of its own, with no trace.
    """
    possible = [job for job in jobs if _may_belong(file, job, file.kind)]
    named = [job for job in possible if job.id and job.id == file.job_id]
    if job := (
        _match_described(file, named or possible)
        or _match_same_metrics(file, named or possible)
        or next(iter(named), None)
    ):
        job.add(file)
        return
    only = possible[0] if file.kind == "training" and len(possible) == 1 else None
    if only and _contradicts_trace(file, only):
        reason = "Skipped. These metrics do not describe this job's episodes."
        only.problems.append(Problem(file.path, reason))
    elif only and not _has_other_metrics(only, file):
        only.add(file)
    elif file.metrics is None and file.kind == "training" and possible:
        # In a survey it is known only by its path, and so cannot be told from the job's own.
        possible[0].add(file)
    elif file.metrics is None or file.metrics.time:
        jobs.append(Job(file.kind or "training"))
        jobs[-1].add(file)


def _match_described(file: ProcessOutput, jobs: list[Job]) -> Job | None:
    """The job with the car whose episodes it fits best. The file becomes that worker's."""
    fits = [
        (score, output.worker == file.worker, job, output)
        for job in jobs
        for output in job.outputs
        if (score := evidence.agreement(file.metrics, output.opening))
    ]
    if not fits:
        return None
    *_, job, output = max(fits, key=lambda fit: fit[:2])
    file.worker = output.worker = _free_worker(job) if output.worker is None else output.worker
    return job


def _match_same_metrics(file: ProcessOutput, jobs: list[Job]) -> Job | None:
    for job in jobs:
        for other in job.metrics:
            if evidence.same_entries(file.metrics, other.metrics):
                file.worker = other.worker
                return job
    return None


def _contradicts_trace(file: ProcessOutput, job: Job) -> bool:
    """Whether its worker drove episodes with its numbers, which it was found not to describe."""
    own = [output for output in job.outputs if (output.worker or 0) == (file.worker or 0)]
    metrics = file.metrics
    return bool(metrics and any(evidence.shared_entries(metrics, o.opening) for o in own))


def _has_other_metrics(job: Job, file: ProcessOutput) -> bool:
    """A worker writes one metrics file, so a second and different one is another job's."""
    own = [other for other in job.metrics if (other.worker or 0) == (file.worker or 0)]
    return any(other.metrics and other.metrics.time for other in own)


# 3. The trainer's logs, longest first


def _place_trainer(log: ProcessOutput, jobs: list[Job]) -> None:
    """It joins the training job with its id, or else its first episode, or else no trainer yet."""
    possible = [job for job in jobs if _may_belong(log, job, "training")]
    if not possible:
        if log.kind in ("training", None):
            jobs.append(Job("training", log.job_id, log.stamp, trainer=log))
        return

    def claim(job: Job) -> tuple[bool, bool, bool]:
        same_id = bool(job.id) and job.id == log.job_id
        return same_id, len(possible) > 1 and _begin_alike(log, job), job.trainer is None

    job = max(possible, key=claim)
    if job.trainer is None:
        job.trainer = log
    elif not (log.job_id and log.job_id == job.trainer.job_id):  # Else it is only a copy.
        job.problems.append(Problem(log.path, "Skipped. This job has another, longer trainer log."))


def _begin_alike(log: ProcessOutput, job: Job) -> bool:
    """Whether the trainer's first episode is as long as a worker's, give or take the first row."""
    lines = (line for line in log.trainer_lines if isinstance(line, EpisodeLine))
    first = next((line for line in lines if line.episode == 1), None)
    driven = (output.episodes[0] for output in job.outputs if 0 in output.episodes)
    return first is not None and any(abs(e.steps - first.total_steps) <= 1 for e in driven)


# 4. Workers' numbers, and settings files


def _number_workers(job: Job) -> None:
    """An output with no number is part of the first worker that it may be, or else a new one."""
    for output in job.outputs:
        if output.worker is not None:
            continue
        parts = [o for o in job.outputs if o.worker is not None and not differ(output, o)]
        output.worker = parts[0].worker if parts else _free_worker(job)
        if output.worker and not parts:
            reason = f"Its name gives no worker. Taken as worker {output.worker} of this job."
            job.problems.append(Problem(output.path, reason))


def _give_settings(job: Job, files: list[Record]) -> None:
    """Every job gets the model's files. It gets the simulator's parameters if they may be its."""
    for record in files:
        file = ProcessOutput([record])
        if not record.facts.parameters:
            job.settings.append(record)
        elif not _may_belong(file, job, file.kind):
            continue
        elif file.job_id and file.job_id == job.id:
            job.settings.insert(0, record)
        elif not file.job_id or job.kind == "training":
            job.settings.append(record)
