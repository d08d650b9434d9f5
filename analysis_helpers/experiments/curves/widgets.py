"""The controls of the experiments notebook: which trials, grouped how, showing what."""

from collections.abc import Callable, Iterable
from typing import Any

import ipywidgets as widgets
import numpy as np
import pandas as pd
import traitlets

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.display import markup
from analysis_helpers.display.picker import Control, Picker, dropdown, set_options, together
from analysis_helpers.display.source_box import Loaded, as_loaded
from analysis_helpers.display.style import to_pixels
from analysis_helpers.experiments.curves.compare import (
    WINDOWS,
    choose_columns,
    compare_groups,
    grouped_curves,
    usual_smoothing,
)
from analysis_helpers.experiments.curves.groups import (
    SEEDS,
    environment_of,
    group_trials,
    grouping_hint,
)
from analysis_helpers.experiments.curves.plots import plot_curves, plot_episode_signal
from analysis_helpers.experiments.curves.ranking import (
    brief_names,
    lower_is_better,
    rank_trials,
    telling_settings,
    trial_settings,
)
from analysis_helpers.experiments.formats.settings import as_names, differing, matches, short_names
from analysis_helpers.experiments.trials import AXES, SIGNALS, Experiments

MOST_CHARTS = 6  # More would take seconds to draw at each change.
MOST_SETTINGS = 8  # Columns of the table; `experiments.trials` has them all.
_GROUPING = ("trials", "by", "ignore")
_AUTOMATIC = 0  # Smoothing that suits the signal on show.
_WINDOW_NAMES = {_AUTOMATIC: "Automatic", 1: "None"}


class TrialChoice:
    """One choice of trials, grouping, signal and axis, which all its views follow.

    `experiments` comes from `load_experiments`, or is a SourceBox of it.
    """

    def __init__(
        self,
        experiments: Experiments | Loaded,
        *,
        ignore: str | Iterable[str] | None = None,
        signal: str | None = None,
        x: str | None = None,
        smoothing: int | None = None,
    ) -> None:
        self.source = as_loaded(experiments)
        if self.source.value is not None:  # These refuse a misspelt name.
            group_trials(self.experiments, ignore=ignore)
            choose_columns(self.experiments, signal, x)
        self._ignore, self._opening = as_names(ignore), (signal, x)
        smoothing = int(smoothing or _AUTOMATIC)
        windows = {
            _WINDOW_NAMES.get(n, str(n)): n for n in sorted({_AUTOMATIC, *WINDOWS, smoothing})
        }
        self.controls: dict[str, Any] = {
            "trials": _several("Trials", "620px"),
            "ignore": _several("Ignore", "300px"),
            "by": dropdown("Group by", []),
            "signal": dropdown("Signal", []),
            "x": dropdown("Against", []),
            "smoothing": dropdown("Smoothing", windows),
        }
        self.controls["smoothing"].value = smoothing
        self._values = {name: Control() for name in self.controls}  # The same, with no widget.
        for name, control in self._values.items():
            traitlets.dlink((self.controls[name], "value"), (control, "value"))
        self.source.follow(self._offer)

    @property
    def experiments(self) -> Experiments:
        return self.source.get()

    def show(self, draw: Callable[..., Any], /, *shared: str, **controls: Any) -> Picker:
        """A picker of `draw(experiments, **controls)`. `shared` adds "signal", "x" or "trials"."""
        return self.source.show(draw, **{name: self._values[name] for name in shared}, **controls)

    def _offer(self, experiments: Experiments) -> None:
        """Fill the controls for these experiments, keeping the choices that still apply."""
        controls = self.controls
        varied = differing(own for own in experiments.settings.values() if own)
        keys = {name: key for key, name in short_names(varied).items()}
        spare = {name: key for name, key in keys.items() if not matches(key, SEEDS)}
        ignored = [*self._ignore, *controls["ignore"].value]
        _fill(controls["ignore"], spare, [key for key in spare.values() if matches(key, ignored)])

        trials, chosen = list(experiments.settings), controls["trials"].value
        narrowed = len(chosen) < len(controls["trials"].options)
        kept = [trial for trial in chosen if narrowed and trial in trials]
        _fill(controls["trials"], {trial: trial for trial in trials}, kept or trials)

        ways = {"Equal settings": "settings", "Folder": "folder", "Nothing": "trial"}
        set_options(controls["by"], ways | keys)
        signal, x = self._opening
        signal, x = choose_columns(experiments, signal if signal in experiments.curves else None, x)
        signals = {SIGNALS.get(name, name): name for name in [signal, *experiments.signals]}
        set_options(controls["signal"], signals)
        set_options(controls["x"], {AXES[name]: name for name in [x, *experiments.axes]})

    def _groups(self, trials: tuple[str, ...], by: str, ignore: tuple[str, ...]) -> pd.Series:
        if not trials:
            raise NoDataError("Choose at least one trial.")
        return group_trials(self.experiments, by, ignore=ignore)[list(trials)]

    def curves(self) -> Picker:
        """The controls, and the learning curves."""

        def draw(
            experiments: Experiments, signal: str, x: str, smoothing: int, **grouping: Any
        ) -> list[Any]:
            groups = self._groups(**grouping)
            logged = grouped_curves(experiments, groups, signal, x)
            groups = groups[[trial for own in logged.values() for trial in own]]
            smoothing = smoothing or usual_smoothing(experiments, logged)
            charts = [
                plot_curves(experiments, signal, x=x, smoothing=smoothing, groups=part).figure
                for part in _by_environment(experiments, groups)
            ]
            picture = np.vstack([to_pixels(chart) for chart in charts])  # type: ignore[arg-type]
            hint = grouping_hint(experiments, grouping["ignore"])
            return [hint if hint and grouping["by"] == "settings" else None, picture]

        return self.source.show(draw, **self.controls)

    def table(self) -> Picker:
        """A row for each chosen trial, best first on the chosen signal within each environment."""

        def draw(experiments: Experiments, signal: str, **grouping: Any) -> list[Any]:
            results = rank_trials(experiments, list(self._groups(**grouping).index), signal)
            trials = list(results.index)
            keys = telling_settings(experiments, trials, grouping["by"])
            settings = trial_settings(experiments, trials, keys)
            table = pd.concat([results, settings.iloc[:, :MOST_SETTINGS]], axis=1)
            table.index = pd.Index(brief_names(trials), name="trial")
            order = "lowest first" if lower_is_better(signal) else "highest first"
            if len({environment_of(experiments, trial) for trial in trials}) > 1:
                order += " within each environment"
            rest = ", ".join(settings.columns[MOST_SETTINGS:])
            return [
                markup.table(table, f"{SIGNALS.get(signal, signal)}, {order}"),
                f"These settings differ too: {rest}." if rest else None,
            ]

        return self.show(draw, *_GROUPING, "signal")

    def chances(self) -> Picker:
        """The chance that a run of one group ends above a run of another."""

        def draw(experiments: Experiments, signal: str, x: str, **grouping: Any) -> list[Any]:
            table = compare_groups(experiments, signal, x=x, groups=self._groups(**grouping))
            shown = table[["group", "other"]].assign(
                runs=[f"{row.runs} and {row.other_runs}" for row in table.itertuples()],
                **{f"up to {x}": table["up_to"]},
                chance=table["chance"].map("{:.0%}".format),
                interval=[f"{row.low:.0%} to {row.high:.0%}" for row in table.itertuples()],
                verdict=table["verdict"],
            )
            return [
                markup.table(
                    shown,
                    f"{SIGNALS.get(signal, signal)}: the chance that group ends higher than other",
                )
            ]

        return self.show(draw, *_GROUPING, "signal", "x")

    def episodes(self) -> Picker:
        """One signal through one episode, for trials that kept per-episode dumps."""
        trial, episode, signal = (dropdown(n, []) for n in ("Trial", "Episode", "Signal"))

        def steps(trial: str, episode: tuple[int, int]) -> pd.DataFrame:
            return self.experiments.episode_steps(trial, episode[1], worker=episode[0])

        def offer_trials(experiments: Experiments) -> None:
            set_options(trial, list(experiments.dumps))
            for widget in (trial, episode, signal):
                widget.layout.display = None if experiments.dumps else "none"
            offer_episodes()

        def offer_episodes(_change: Any = None) -> None:
            if trial.value not in self.experiments.dumps:
                return
            own = sorted(self.experiments.dumps[trial.value])
            several = own[0][0] != own[-1][0]
            names = [name for name in steps(trial.value, own[-1]) if name != "Episode Steps"]
            with together():
                episode.options = [(f"{e}" + f" (worker {w})" * several, (w, e)) for w, e in own]
                episode.value = own[-1]
                signal.options = names
                signal.value = names[-1] if names else None

        def draw(_: Experiments, trial: str | None, episode: tuple[int, int], signal: str) -> Any:
            if trial is None:
                return "No trial here kept the steps of its episodes."
            table = steps(trial, episode)
            if signal not in table or "Episode Steps" not in table:
                raise NoDataError(f"Episode {episode[1]} has no values of {signal}.")
            return plot_episode_signal(table, signal)

        self.source.follow(offer_trials)
        trial.observe(offer_episodes, "value")
        return self.source.show(draw, trial=trial, episode=episode, signal=signal)

    def problems(self) -> Picker:
        """What was skipped, repaired or doubtful."""
        return self.show(
            lambda found: found.problems if len(found.problems) else "Every file was read whole."
        )

    def _ipython_display_(self) -> None:
        self.show(lambda experiments: f"{experiments.summary()}.").screen.display()


def _by_environment(experiments: Experiments, groups: pd.Series) -> list[pd.Series]:
    """Returns in different environments do not share a scale, so each gets a chart."""
    places = [str(environment_of(experiments, trial)) for trial in groups.index]
    parts = [part for _, part in groups.groupby(np.array(places))]
    return parts if len(parts) <= MOST_CHARTS else [groups]


def _several(description: str, width: str) -> widgets.SelectMultiple:
    return widgets.SelectMultiple(
        description=description,
        rows=5,
        style={"description_width": "initial"},
        layout={"width": width, "margin": "2px 14px 6px 2px"},
    )


def _fill(widget: widgets.SelectMultiple, options: dict[str, str], chosen: list[str]) -> None:
    widget.options, widget.value = list(options.items()), chosen
    widget.layout.display = None if options else "none"
