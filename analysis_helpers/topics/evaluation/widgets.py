"""Pick one lap against another: compared by distance, or raced as a ghost."""

import base64
import math
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.display import markup
from analysis_helpers.display.choice import Choice
from analysis_helpers.display.picker import Control, Picker, dropdown, row
from analysis_helpers.load import load_runs
from analysis_helpers.run.laps import Lap, LapLike
from analysis_helpers.run.run import Run
from analysis_helpers.run.selection import select_episodes
from analysis_helpers.topics.evaluation.compare import check_same_track, lap_names
from analysis_helpers.topics.evaluation.plots.laps import lap_pages, plot_lap_comparison, plot_laps
from analysis_helpers.topics.evaluation.plots.replay import save_replay

MAX_LAPS = 100  # Offered from each job. A longer list is no use in a dropdown.
SAME_START_WAYPOINTS = 2  # Starts at one place differ by how the car settled.
MAX_GHOSTS = 4  # More cars hide one another.


def pick_laps(choice: Choice) -> Picker:
    """A map of each lap of the model's jobs, a page at a time. It opens on the latest."""

    def pages(_run: Run) -> dict[str, int]:
        spans = enumerate(lap_pages(choice.runs), 1)
        return {f"{span.start + 1}-{span.stop}": page for page, span in spans}

    laps = choice.dropdown("Laps", pages)
    return choice.show_all(plot_laps, value=choice.measures("speed"), page=laps)


def pick_two_laps(choice: Choice) -> Picker:
    """Two laps of any of the model's jobs, by distance. It opens on the best against the next."""

    def best_first(_run: Run) -> dict[str, Lap]:
        return _named(_ranked_laps(choice.runs))

    def next_best_first(_run: Run) -> dict[str, Lap]:
        """First comes the next best that can be compared with the best, and the best comes last."""
        laps = _ranked_laps(choice.runs)
        return _named(sorted(laps[1:], key=lambda lap: not _comparable(laps[0], lap)) + laps[:1])

    def draw(runs: list[Run], first: Lap | None, second: Lap | None) -> Any:
        if first is None or second is None or sum(len(run.episodes) for run in runs) < 2:
            raise NoDataError("A comparison needs two traced laps, and this model has fewer.")
        return plot_lap_comparison(first, second)

    first, second = choice.dropdown("Lap A", best_first), choice.dropdown("Lap B", next_best_first)
    return choice.show_all(draw, first=first, second=second)


def _ranked_laps(runs: list[Run]) -> list[Lap]:
    """The laps of all these jobs: finished ones by time, then the rest by progress."""
    ranks = {}
    for run in runs:
        if len(run.episodes):
            for lap in select_episodes(run, "best").head(MAX_LAPS).itertuples():
                time = math.inf if math.isnan(lap.time) else lap.time
                ranks[Lap(run, lap.episode)] = (0, time) if lap.complete else (1, -lap.progress)
    return sorted(ranks, key=lambda lap: ranks[lap])


def _named(laps: list[Lap]) -> dict[str, Lap]:
    return {f"{name}: {lap.result}": lap for name, lap in zip(lap_names(laps), laps, strict=True)}


def _comparable(first: Lap, second: Lap) -> bool:
    try:
        check_same_track([first, second], same_way=True)
    except NoDataError:
        return False
    return True


def pick_replay(choice: Choice) -> Picker:
    """A button that replays the episode in view against a ghost, as a GIF or MP4 to download."""
    ghost = choice.dropdown("Ghost", partial(_ghosts, choice))
    file_type = dropdown("Format", {"GIF": "gif", "MP4": "mp4"})
    button = widgets.Button(description="Make replay", icon="play")
    # A replay takes seconds, so only the button asks for one.
    order = Control(None, row(choice.place.episode_row, ghost, file_type, button))

    def press(_button: Any) -> None:
        button.disabled, button.description, button.icon = True, "Making it…", "spinner spin"
        order.value = None
        order.value = (choice.episode, ghost.value, file_type.value)
        button.disabled, button.description, button.icon = False, "Make replay", "play"

    def draw(run: Run, order: tuple[int, Callable[[Lap], list[LapLike]], str] | None) -> Any:
        select_episodes(run)  # Raises the sentence for a job that never drove.
        if order is None:
            return "Choose a lap and a ghost, and press “Make replay”. It takes a few seconds."
        episode, find_ghosts, suffix = order
        lap = Lap(run, episode)
        name = f"replay-{lap.name.replace(' ', '-')}.{suffix}"
        with tempfile.TemporaryDirectory() as folder:
            data = save_replay([lap, *find_ghosts(lap)], Path(folder, name)).read_bytes()
        kind = "image/gif" if suffix == "gif" else "video/mp4"
        address = f"data:{kind};base64,{base64.b64encode(data).decode()}"
        link = markup.Html(f'<a download="{name}" href="{address}"><u>Download {name}</u></a>')
        player = (
            f'<video controls autoplay loop muted style="max-width:100%" src="{address}"></video>'
        )
        return [data if suffix == "gif" else markup.Html(player), link]

    button.on_click(press)
    choice.on_run(lambda run: setattr(order, "value", None))
    return choice.show(draw, order=order)


def _ghosts(choice: Choice, run: Run) -> dict[str, Callable[[Lap], list[LapLike]]]:
    """Who can be raced. Each is found only when the replay is made."""
    ghosts: dict[str, Callable[[Lap], list[LapLike]]] = {}
    if run.kind == "training":
        ghosts["an early episode"] = _early_episode
    else:
        ghosts["this job's other laps"] = _other_laps
    ghosts["this job's best other lap"] = lambda lap: _other_laps(lap)[:1]
    for model in choice.table.loc[choice.table["kind"] == run.kind, "model"].unique():
        if model != run.model:
            ghosts[f"the best lap of {model}"] = partial(_other_model, choice, model)
    return {**ghosts, "none": lambda lap: []}


def _early_episode(lap: Lap) -> list[LapLike]:
    """The best of the first iteration that has an episode from the same start."""
    others = _alongside(lap, lap.run)
    others = others[others["episode"] != lap.episode]
    earliest = others[others["iteration"] == others["iteration"].min()]
    return [(lap.run, episode) for episode in earliest["episode"].head(1)]


def _other_laps(lap: Lap) -> list[LapLike]:
    ranked = _same_way(lap, lap.run)["episode"]
    return [(lap.run, episode) for episode in ranked[ranked != lap.episode].head(MAX_GHOSTS)]


def _other_model(choice: Choice, model: str, lap: Lap) -> list[LapLike]:
    runs = load_runs(choice.source, lap.run.kind, model=model, **choice.options)
    traced = [run for run in runs if len(run.steps)]
    run = (traced or runs)[-1]
    ranked = _same_way(lap, run)
    best = ranked if ranked["complete"].any() else _alongside(lap, run)
    return [(run, int(best["episode"].iloc[0]))]


def _same_way(lap: Lap, run: Run) -> pd.DataFrame:
    """The run's episodes, best first: those that drove the lap's track its way round, if any."""
    ranked = select_episodes(run, "best")
    if lap.track is None:
        return ranked
    same = run.placement.on_road(lap.track, same_way=True)
    return ranked[same[ranked.index]] if same.any() else ranked


def _alongside(lap: Lap, run: Run) -> pd.DataFrame:
    """Those of `_same_way` that began where the lap did, or else all, if no other one did."""
    ranked = _same_way(lap, run)
    waypoints = run.steps["waypoint"].max() + 1
    ahead = (ranked["start_waypoint"] - lap.row["start_waypoint"]) % waypoints
    beside = ranked[np.minimum(ahead, waypoints - ahead) <= SAME_START_WAYPOINTS]
    return beside if len(beside) > (run is lap.run) else ranked
