"""What a run is, how it was set up, and what was wrong with its files."""

import math

import pandas as pd

from analysis_helpers.common.wording import counted
from analysis_helpers.display import markup
from analysis_helpers.run.laps import job_name
from analysis_helpers.run.run import Run, as_runs


def overview(run: Run) -> str:
    """A sentence on a run's size and track, and one on any damaged file."""
    laps = int(run.episodes["complete"].sum())
    damage = f"\nPart of it may be missing. {run.damage}" if run.damage else ""
    if run.episodes.empty:
        size = "no steps could be read" if damage else "no steps are logged"
    elif run.kind == "training":
        size = (
            f"{counted(len(run.episodes), 'episode')}"
            f" in {counted(len(run.iterations), 'iteration')}"
            f" on {counted(run.episodes['worker'].nunique(), 'worker')},"
            f" with {counted(laps, 'full lap') if laps else 'no full lap'}"
        )
    else:
        size = f"{laps} of {counted(len(run.episodes), 'lap')} finished"
    if run.track is None:
        track = " The track is unknown, so maps show the paths alone." * (len(run.episodes) > 0)
    else:
        name = "rebuilt from the logs" if run.track.rebuilt else run.track.name
        track = f" The track is {name} ({run.track.length:.1f} m)."
    simulated = "Simulated data. " * run.simulated
    job = job_name(run)  # A lone log's model is named after the file, and so after the job.
    title = job if run.kind != "training" and run.model.startswith(job) else f"{run.model}, {job}"
    return f"{simulated}{title}: {size}.{track}{damage}"


def interest(run: Run) -> tuple[bool, bool, float]:
    """Ranks jobs with steps first, then training, then evaluations by their fastest lap."""
    times = run.episodes["time"][run.episodes["complete"]].dropna()
    training = run.kind == "training"
    return len(run.steps) > 0, training, 0 if training else -min(times, default=math.inf)


def settings_table(run: Run) -> markup.Html:
    """The settings and hyperparameters that the source tells."""
    settings = run.settings
    told = {
        "world": settings.world_name,
        "race type": settings.race_type,
        "algorithm": settings.algorithm,
        "network": settings.network,
        "sensors": ", ".join(settings.sensors),
        "action space": str(settings.space),
        "cloned from": settings.parent,
    }
    left = [(name, str(value)) for name, value in told.items() if value]
    right = [(name, str(value)) for name, value in settings.hyperparameters.items()]
    tables = [
        markup.table(pd.DataFrame(rows, columns=[heading, "value"])).markup
        for heading, rows in (("setting", left), ("hyperparameter", right))
        if rows
    ]
    if not tables:
        return markup.sentence("The source holds no settings for this job.")
    return markup.Html(
        f'<div style="display:flex;flex-wrap:wrap;gap:8px 32px">{"".join(tables)}</div>'
    )


def problem_list(runs: Run | list[Run]) -> markup.Html:
    """Everything that was skipped, repaired or doubtful, or a sentence if nothing was."""
    found = [run.problems for run in as_runs(runs)]
    if not any(map(len, found)):
        return markup.sentence("Nothing was skipped, repaired or doubtful.")
    problems = pd.concat([part for part in found if len(part)]).drop_duplicates()
    return markup.table(problems.dropna(axis=1, how="all"))
