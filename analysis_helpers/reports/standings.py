"""A league's ranking, from a few figures a model that workers gather before any page is made."""

from typing import Any, NamedTuple

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.reports.entries import LeftOut, failed
from analysis_helpers.reports.request import Request
from analysis_helpers.reports.workers import Submit
from analysis_helpers.run.prefixes import original_name
from analysis_helpers.run.run import Run
from analysis_helpers.topics.advice.race_format import Race
from analysis_helpers.topics.health.launch import launch_check
from analysis_helpers.topics.models.lineage import main_runs
from analysis_helpers.topics.models.ranking import Entrant, entered_in, entrant, rank_entrants
from analysis_helpers.topics.models.results import results


class Standing(NamedTuple):
    """What a league needs of one model."""

    shown: str  # Its name, with nothing private in it.
    entrant: Entrant
    figures: dict[str, Any]  # Its `results`, or a `note` on why it has none.
    private: set[str]
    parents: set[str]  # The names that it was cloned from.
    aliases: set[str]  # Those by which a clone may know it.
    simulated: bool


def standing(request: Request, model: str, race: Race | None) -> Standing:
    """This is what a worker runs. Of several training jobs, the best one stands for the model."""
    runs = request.load(model, "training") or request.load(model)
    runs = [entered_in(race, run) if race else run for run in runs]
    scored = {entrant(model, run, request.laps, request.penalty): run for run in main_runs(runs)}
    best = min(scored, key=lambda each: each.order)
    private = {name for run in runs for name in run.settings.private_names}
    parents = {run.settings.parent for run in runs if run.settings.parent}
    return Standing(
        shown=request.hiding(private).cleaner().text(model),
        entrant=best,
        figures=_figures(scored[best]),
        private=private,
        parents=parents | set(map(original_name, parents)),
        aliases={model.rpartition("/")[2], *(run.settings.model_id or model for run in runs)},
        simulated=scored[best].simulated,
    )


def _figures(run: Run) -> dict[str, Any]:
    crash = ""
    for launch in launch_check(run).query("verdict in ['failed', 'stalled']").head(1).itertuples():
        crash = f"{launch.text}" + f" The log says: {launch.message}" * bool(launch.message)
    try:
        return results(run)._asdict() | {"note": crash}
    except NoDataError as error:
        faults = "".join(f" {file}: {reason}" for file, reason, _ in run.load_problems[:1])
        return {"note": crash or f"{error}{faults}"}


def standings_of(
    request: Request, models: list[str], submit: Submit, race: Race | None = None
) -> tuple[dict[str, Standing], list[LeftOut]]:
    """Those that can be read, and why the others cannot. Without `race`, each has its own."""
    standings, broken = {}, []
    for model, future in {m: submit(standing, request, m, race) for m in models}.items():
        try:
            standings[model] = future.result()
        except Exception as error:  # Whatever broke this model, the others still count.
            broken.append(failed(model, error))
    return standings, broken


def rank_all(
    request: Request, standings: dict[str, Standing], submit: Submit
) -> dict[str, dict[str, Any]]:
    """Each model's row, in the order of `rank_models`. Those that never drove come last."""

    def again(field: list[Entrant], race: Race) -> list[Entrant]:
        names = [each.name for each in field]
        scored, _ = standings_of(request, names, submit, race)
        return [scored[each.name].entrant if each.name in scored else each for each in field]

    driven = [each.entrant for each in standings.values() if "progress" in each.figures]
    ranking = rank_entrants(driven, again).set_index("model")
    ranking = ranking.rename(columns={"low": "race_time_low", "high": "race_time_high"})
    rows: dict[Any, Any] = ranking.to_dict("index")
    order = [*rows, *(model for model in standings if model not in rows)]
    return {model: rows.get(model, {}) | standings[model].figures for model in order}


def kin(standings: dict[str, Standing]) -> list[str]:
    """The clones and their parents, or nothing if no clone's parent is among them."""
    named = {name for each in standings.values() for name in each.parents}
    parents = {model for model, each in standings.items() if each.aliases & named - each.parents}
    return [
        model for model, each in standings.items() if parents and (each.parents or model in parents)
    ]
