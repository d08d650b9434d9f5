"""What each job and its model are called."""

from collections import Counter

from analysis_helpers.loading.grouping.outputs import Job


def name_jobs(jobs: list[Job], model: str) -> None:
    """A model has one training job, so a folder that holds several holds several models."""
    training = [job for job in jobs if job.kind == "training"]
    taken: Counter[str] = Counter()
    for job in jobs:  # Training comes first.
        name = "training" if training == [job] else _own_name(job)
        taken[name] += 1
        job.name = name if taken[name] == 1 else f"{name}-{taken[name]}"
        if job.kind != "training":
            owners = [other for other in training if other.prefix and other.prefix == job.prefix]
            job.model = owners[0].model if len(owners) == 1 else model
        elif len(training) > 1:
            job.model = f"{model} ({job.name.removeprefix('training-')})"
        else:
            job.model = model


def _own_name(job: Job) -> str:
    """The job's kind, then its time stamp or else the name of its first file."""
    if job.kind != "training" and not job.stamp and job.first.clues.in_trace_folder:
        return job.kind  # Every evaluation's trace is called 0-iteration.csv.
    label = job.stamp or job.first.path.rpartition("/")[2].rsplit(".", 1)[0]
    return f"{job.kind}-{label.removeprefix(f'{job.kind}-')}"
