"""Step through the episode in view."""

from functools import lru_cache
from typing import Any

import ipywidgets as widgets
import numpy as np
import pandas as pd

from analysis_helpers.display import markup, style
from analysis_helpers.display.choice import Choice
from analysis_helpers.display.episodes import set_range
from analysis_helpers.display.picker import Control, Picker, row, slider, together
from analysis_helpers.run.laps import Lap, as_lap
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.run.selection import steps_of
from analysis_helpers.run.steps import STEP_SECONDS
from analysis_helpers.topics.episode.plots import EpisodeChart
from analysis_helpers.topics.episode.steps import without_stale_row

FACTS = {
    "step": "step", "elapsed": "time (s)", "progress": "progress (%)", "waypoint": "waypoint",
    "action": "action", "steering": "steering (°)", "throttle": "commanded (m/s)",
    "speed": "measured (m/s)", "heading": "heading (°)", "offset": "offset (m)",
    "reward": "reward", "status": "status",
}  # fmt: skip
MAX_PRINTS = 4000  # Characters: about a screen.
SHOWN_STEPS = 5


def inspect_episode(choice: Choice) -> Picker:
    """The episode in view with a step slider, its facts, and the reward function's prints."""
    steps = slider("Step")
    play = widgets.Play(interval=round(1000 * STEP_SECONDS), show_repeat=False)
    widgets.jslink((play, "value"), (steps, "value"))
    step = Control(None, row(play, steps))  # None until the user steps.
    steps.observe(lambda change: setattr(step, "value", change.new), "value")

    def rewind(_change: Any = None) -> None:
        if choice.current.value is None or choice.episode is None:
            return
        # While another run is being put in view, the two can be out of step.
        if choice.episode in choice.run.episodes["episode"].to_numpy():
            lap = Lap(choice.run, choice.episode)
            numbers = without_stale_row(steps_of(lap.run, lap.rows))["step"]
            with together():
                play.playing = False
                for widget in (play, steps):
                    set_range(widget, numbers)
                    widget.value = widget.min
                step.value = None

    rewind()
    for control in (choice.current, choice.place.episode):
        control.observe(rewind, "value")

    @lru_cache(maxsize=1)
    def prints(run: Run, episode: int) -> dict[int, str]:
        return run.prints(episode)

    def draw(run: Run, episode: int, colour: str, step: int | None) -> list[Any]:
        drawn = _chart_of(as_lap((run, episode)), colour)
        place = min(int(drawn.steps["step"].searchsorted(step or 0)), len(drawn.steps) - 1)
        number = int(drawn.steps["step"].iloc[place])
        # Prints mean reading the log again, so they wait until the user steps.
        printed = None if step is None else prints(run, episode).get(number)
        return [
            drawn.frame(place),
            _facts(drawn.steps, place, run.own_reward),
            _prints(printed) if printed else None,
        ]

    return choice.show(draw, "episode", colour=choice.measures("speed"), step=step)


def _chart_of(lap: Lap, value: str) -> EpisodeChart:
    chart = _chart(lap.run, int(lap.run.placement.track_of[lap.row.name]), value)
    chart.show(lap)
    return chart


@per_run
def _chart(run: Run, track: int, value: str) -> EpisodeChart:
    """One for all the episodes of a track, so that their colours and scales can be compared."""
    chart = EpisodeChart(run, run.episodes[run.placement.track_of == track], value)
    style.name_chart(chart.figure, run)
    return chart


def _facts(steps: pd.DataFrame, place: int, own_reward: bool) -> markup.Html:
    """The step in view, marked, among its neighbours."""
    # Evaluations and races log a built-in reward, which would be taken for the racer's own.
    columns = [name for name in FACTS if name != "reward" or own_reward]
    first = max(min(place - SHOWN_STEPS // 2, len(steps) - SHOWN_STEPS), 0)
    near = steps.iloc[first : first + SHOWN_STEPS]
    table: dict[str, Any] = {"": np.where(np.arange(len(near)) == place - first, "▶", "")}
    for name in columns:
        if steps[name].hasnans and steps[name].isna().all():
            continue
        values = near[name]
        if name == "reward":  # It can be a thousandth, or thousands.
            table[FACTS[name]] = [f"{reward:.6g}" for reward in values]
        else:
            table[FACTS[name]] = (
                values.to_numpy(float).round(2) if values.dtype.kind == "f" else values.array
            )
    return markup.table(pd.DataFrame(table))


def _prints(printed: str) -> markup.Html:
    words = markup.text(printed[:MAX_PRINTS])
    return markup.Html(f'The reward function printed:<pre style="line-height:1.3">{words}</pre>')
