"""The iteration and the episode in view, which follow one another."""

from collections.abc import Callable
from typing import Any

import ipywidgets as widgets
import numpy as np

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.display.picker import Control, dropdown, row, set_options, slider, together
from analysis_helpers.run.laps import Lap
from analysis_helpers.run.run import Run
from analysis_helpers.run.selection import RANKED, filter_names, select_episodes


class EpisodeChoice:
    """Sliders hold plain numbers and never lists, so they cost the same for any size of run.

    Moving the iteration picks its best episode. The episode slider and the two buttons stop only
    at episodes that pass the filter.
    """

    def __init__(self) -> None:
        self.iteration_slider, self.episode_slider = slider("Iteration"), slider("Episode")
        self.filter = dropdown("Among", ["all"])
        self.back, self.forward = (
            widgets.Button(icon=icon, tooltip=f"{word} episode", layout={"width": "36px"})
            for icon, word in (("step-backward", "Previous"), ("step-forward", "Next"))
        )
        self.filter.layout.margin = "2px 14px"
        self.caption = widgets.Label(layout={"margin": "2px 14px 2px 0"})
        self.iteration = Control(None, self.iteration_slider)
        self.episode_row = row(
            self.episode_slider, self.back, self.forward, self.filter, self.caption
        )
        self.episode = Control(None, self.episode_row)
        self._run: Run | None = None
        self._matches = np.zeros(1, int)  # Episode numbers, in the filter's order.
        self._busy = False
        self.iteration_slider.observe(self._handler(self._best_of_iteration), "value")
        self.episode_slider.observe(self._handler(self._nearest_match), "value")
        self.filter.observe(self._handler(self._first_match), "value")
        self.back.on_click(self._handler(lambda run: self._neighbour(-1)))
        self.forward.on_click(self._handler(lambda run: self._neighbour(1)))

    def follow(self, run: Run | None, iteration: Any = None, episode: Any = None) -> None:
        """Turn to another run: at this episode, or the best of this iteration, or of them all."""
        self._run = run if run is not None and len(run.episodes) else None
        self._busy = True
        try:
            for widget in (self.iteration_slider, self.episode_row):
                widget.layout.display = None if self._run else "none"
            if self._run is None:
                self.iteration.value = self.episode.value = None
                return
            table = self._run.episodes
            set_range(self.iteration_slider, table["iteration"])
            set_range(self.episode_slider, table["episode"])
            set_options(self.filter, filter_names(self._run), keep=False)
            self._matches = table["episode"].to_numpy()
            wanted = "best" if episode is None else episode
            self._go(select_episodes(self._run, wanted, iteration=iteration)["episode"].iloc[0])
        finally:
            self._busy = False

    def _handler(self, choose: Callable[[Run], int]) -> Callable[[Any], None]:
        def handle(_change: Any) -> None:
            if self._busy or self._run is None:
                return
            with together():
                self._busy = True
                try:
                    self._go(choose(self._run))
                except NoDataError as error:
                    self.filter.value = "all"
                    self._matches = self._run.episodes["episode"].to_numpy()
                    self._go(self.episode.value)
                    self.caption.value = str(error)
                finally:
                    self._busy = False

        return handle

    def _go(self, episode: int) -> None:
        assert self._run is not None
        lap = Lap(self._run, int(episode))
        self.iteration.value = self.iteration_slider.value = int(lap.row["iteration"])
        self.episode.value = self.episode_slider.value = lap.episode
        place = np.flatnonzero(self._matches == episode)[0] + 1
        # Episodes count from 0, so "550 of 630" beside episode 549 would only puzzle.
        among = "" if self.filter.value == "all" else f"{place:,} of {len(self._matches):,}"
        name = "" if self._run.kind == "training" else lap.name
        self.caption.value = ", ".join(filter(None, [name, among]))

    def _best_of_iteration(self, run: Run) -> int:
        numbers = run.iterations["iteration"].to_numpy()
        iteration = _snap(numbers, self.iteration_slider.value, self.iteration.value)
        ranked = select_episodes(run, "best", iteration=iteration)["episode"].to_numpy()
        passing = ranked[np.isin(ranked, self._matches)]
        if len(passing):
            return passing[0]
        self.filter.value, self._matches = "all", run.episodes["episode"].to_numpy()
        return ranked[0]

    def _nearest_match(self, run: Run) -> int:
        return _snap(self._matches, self.episode_slider.value, self.episode.value)

    def _first_match(self, run: Run) -> int:
        self._matches = select_episodes(run, self.filter.value)["episode"].to_numpy()
        if self.filter.value in RANKED:
            return self._matches[0]
        return self._matches[np.abs(self._matches - self.episode.value).argmin()]

    def _neighbour(self, step: int) -> int:
        place = np.flatnonzero(self._matches == self.episode.value)[0] + step
        return self._matches[np.clip(place, 0, len(self._matches) - 1)]


class IterationRange(Control):
    """The first and last iteration to count, or None for them all."""

    view: widgets.IntRangeSlider

    def __init__(self) -> None:
        super().__init__(None, slider("Iterations", widgets.IntRangeSlider))
        self.view.observe(self._read, "value")
        self._job = ""

    def fit(self, run: Run) -> None:
        """Span this run. A chosen range is kept if it is the same job, read again."""
        kept, self._job = self.value if run.label == self._job else None, run.label
        numbers = run.episodes["iteration"].to_numpy() if len(run.episodes) else np.zeros(1)
        set_range(self.view, numbers)
        self.view.value, self.value = kept or (self.view.min, self.view.max), kept
        self.view.layout.display = None if np.ptp(numbers) else "none"

    def _read(self, change: Any) -> None:
        self.value = None if change.new == (self.view.min, self.view.max) else change.new


def set_range(widget: Any, numbers: Any) -> None:
    """Make a slider span these numbers, without its ends ever crossing on the way."""
    low, high = int(numbers.min()), int(numbers.max())
    with widget.hold_sync():
        widget.min = min(low, widget.min)
        widget.max = high
        widget.min = low


def _snap(allowed: np.ndarray, wanted: int, was: int) -> int:
    """The allowed number nearest to `wanted`, on the side to which the slider moved if possible."""
    onward = allowed[(allowed - was) * (wanted - was) > 0]
    allowed = onward if len(onward) else allowed
    return int(allowed[np.abs(allowed - wanted).argmin()])
