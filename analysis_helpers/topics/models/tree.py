"""The models as a page: which to race, the family tree, and what each really scored."""

from importlib.resources import files
from typing import Any

import jinja2
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.wording import listed
from analysis_helpers.display import markup
from analysis_helpers.run.run import Run, as_runs
from analysis_helpers.topics.advice.checkpoints import CLEAR_CHANCE
from analysis_helpers.topics.advice.race_format import LAPS
from analysis_helpers.topics.finding import percent_words
from analysis_helpers.topics.models.compare import SURE
from analysis_helpers.topics.models.family import family
from analysis_helpers.topics.models.races import race_table
from analysis_helpers.topics.models.ranking import rank_models


def family_tree(
    runs: Run | list[Run], *, laps: int = LAPS, penalty: float | None = None
) -> markup.Html:
    """`family`, `rank_models` and `race_table` together, as HTML that needs no script."""
    runs = as_runs(runs)
    if not runs:
        raise NoDataError("No model is loaded.")
    ranking = rank_models(runs, laps=laps, penalty=penalty)
    tracks = {track: _records(own) for track, own in ranking.groupby("track", sort=False)}
    models = _records(family(runs).merge(ranking.drop(columns="track"), on="model"))
    contested = [track for track, field in tracks.items() if len(field) > 1]
    pages = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters |= {"chance": percent_words, "listed": listed}
    template = pages.from_string(files(__package__).joinpath("tree.html.j2").read_text("utf-8"))
    page = template.render(
        answers=[_answer(track, tracks[track]) for track in contested or list(tracks)[:1]],
        models=models,
        branches=_branches([model["generation"] for model in models]),
        tracks=tracks,
        races=_records(race_table(runs)),
        simulated=any(run.simulated for run in runs),
        look={"table": markup.TABLE, "cell": markup.CELL},
    )
    return markup.Html(page.encode(errors="replace").decode())


def _records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _answer(track: str, field: list[dict[str, Any]]) -> tuple[str, str]:
    """The plain answer for one track, and its figures."""
    best, *others = field
    if best["rank"] is None:
        return f"On {track}, no model has driven yet.", ""
    if best["race_time"] is None:
        who = f"The furthest, {best['model']}," if others else best["model"]
        reach = f"{who} gets {best['progress']:.0f}% of the way round on average."
        return f"On {track}, no model is ready to race.", reach
    who = best["model"]
    if best["checkpoint"] is not None:
        who = f"Checkpoint {best['checkpoint']}"
    time = f"{who} should take about {best['race_time']:.1f} s for {best['race']}."
    if not others or others[0]["race_time"] is None:
        only = "the only model with a race time" if others else "the only model"
        return f"On {track}, {best['model']} is {only}.", time
    if best["chance_best"] >= CLEAR_CHANCE:
        verb = "is" if best["chance_best"] >= SURE else "is probably"
        return f"On {track}, {best['model']} {verb} the best of {len(field)} models.", time
    return f"On {track}, {best['model']} leads, but {others[0]['model']} may be as good.", time


def _branches(generations: list[int]) -> list[str]:
    """The lines before each name, as `tree` draws them. An only child stays under its parent."""
    lines, stems = [], {0: ""}
    for at, generation in enumerate(generations):
        if not generation:
            lines.append("")
            continue
        later = next((each for each in generations[at + 1 :] if each <= generation), None)
        has_sibling_below, is_first = later == generation, generations[at - 1] < generation
        stem = stems[generation - 1]
        if is_first and not has_sibling_below:  # A chain of thirty must not run off the page.
            line, stems[generation] = "↳ ", stem
        else:
            line, stems[generation] = (
                ("├─", stem + "│ ") if has_sibling_below else ("└─", stem + "  ")
            )
        lines.append(stem + line)
    return lines
