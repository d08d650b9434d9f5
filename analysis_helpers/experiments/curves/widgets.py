"""The controls of the experiments notebook: which trials, grouped how, showing what."""

from collections.abc import Iterable
from typing import Any

import ipywidgets as widgets
import numpy as np
import pandas as pd
import traitlets

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.display import markup
from analysis_helpers.display.picker import Control, Picker, dropdown, together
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
    settings_table,
    telling_settings,
)
from analysis_helpers.experiments.formats.settings import as_names, differing, matches, short_names
from analysis_helpers.experiments.trials import AXES, SIGNALS, Experiments

MOST_CHARTS = 6  # More would take seconds to draw at each change.
MOST_SETTINGS = 8  # Columns of the table; `experiments.trials` has them all.
_AUTOMATIC = 0  # Smoothing that suits the signal on show.
_WINDOW_NAMES = {_AUTOMATIC: "Automatic", 1: "None"}


class TrialChoice:
    """One choice of trials, grouping, signal and axis, which all its views follow."""

    def __init__(
        self,
        experiments: Experiments,
        *,
        ignore: str | Iterable[str] | None = None,
        signal: str | None = None,
        x: str | None = None,
        smoothing: int | None = None,
    ) -> None:
        self.experiments = experiments
        group_trials(experiments, ignore=ignore)  # Refuses a misspelt setting.
        signal, x = choose_columns(experiments, signal, x)
        varied = differing(own for own in experiments.settings.values() if own)
        keys = {name: key for key, name in short_names(varied).items()}
        spare = {name: key for name, key in keys.items() if not matches(key, SEEDS)}
        ignored = [key for key in spare.values() if matches(key, as_names(ignore))]
        trials = list(experiments.settings)
        signals = dict.fromkeys([*experiments.signals, signal])
        axes = dict.fromkeys([*experiments.axes, x])
        smoothing = int(smoothing or _AUTOMATIC)
        windows = {
            _WINDOW_NAMES.get(n, str(n)): n for n in sorted({_AUTOMATIC, *WINDOWS, smoothing})
        }
        ways = {"Equal settings": "settings", "Folder": "folder", "Nothing": "trial"}
        self.controls: dict[str, Any] = {
            "trials": _several("Trials", dict(zip(trials, trials, strict=True)), trials, "620px"),
            "ignore": _several("Ignore", spare, ignored, "300px"),
            "by": dropdown("Group by", ways | keys),
            "signal": dropdown("Signal", {SIGNALS.get(name, name): name for name in signals}),
            "x": dropdown("Against", {AXES[name]: name for name in axes}),
            "smoothing": dropdown("Smoothing", windows),
        }
        for name, value in {"signal": signal, "x": x, "smoothing": smoothing}.items():
            self.controls[name].value = value

    def _following(self, *names: str) -> dict[str, Control]:
        controls = {name: Control() for name in ("trials", "by", "ignore", *names)}
        for name, control in controls.items():
            traitlets.dlink((self.controls[name], "value"), (control, "value"))
        return controls

    def _groups(self, trials: tuple[str, ...], by: str, ignore: tuple[str, ...]) -> pd.Series:
        if not trials:
            raise NoDataError("Choose at least one trial.")
        return group_trials(self.experiments, by, ignore=ignore)[list(trials)]

    def curves(self) -> Picker:
        """The controls, and the learning curves."""

        def draw(signal: str, x: str, smoothing: int, **grouping: Any) -> list[Any]:
            groups = self._groups(**grouping)
            logged = grouped_curves(self.experiments, groups, signal, x)
            groups = groups[[trial for own in logged.values() for trial in own]]
            smoothing = smoothing or usual_smoothing(self.experiments, logged)
            charts = [
                plot_curves(self.experiments, signal, x=x, smoothing=smoothing, groups=part).figure
                for part in _by_environment(self.experiments, groups)
            ]
            picture = np.vstack([to_pixels(chart) for chart in charts])  # type: ignore[arg-type]
            hint = grouping_hint(self.experiments, grouping["ignore"])
            return [hint if hint and grouping["by"] == "settings" else None, picture]

        return Picker(draw, **self.controls)

    def table(self) -> Picker:
        """A row for each chosen trial, best first on the chosen signal within each environment."""

        def draw(signal: str, **grouping: Any) -> list[Any]:
            experiments = self.experiments
            results = rank_trials(experiments, list(self._groups(**grouping).index), signal)
            trials = list(results.index)
            keys = telling_settings(experiments, trials, grouping["by"])
            settings = settings_table(experiments, trials, keys)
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

        return Picker(draw, **self._following("signal"))

    def chances(self) -> Picker:
        """The chance that a run of one group ends above a run of another."""

        def draw(signal: str, x: str, **grouping: Any) -> list[Any]:
            table = compare_groups(self.experiments, signal, x=x, groups=self._groups(**grouping))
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

        return Picker(draw, **self._following("signal", "x"))

    def episodes(self) -> Picker:
        """One signal through one episode, for trials that kept per-episode dumps."""
        dumps = self.experiments.dumps
        if not dumps:
            return Picker(lambda: "No trial here kept the steps of its episodes.")
        trial, episode, signal = (dropdown(n, []) for n in ("Trial", "Episode", "Signal"))

        def steps(trial: str, episode: tuple[int, int]) -> pd.DataFrame:
            return self.experiments.episode_steps(trial, episode[1], worker=episode[0])

        def offer(_change: Any = None) -> None:
            own = sorted(dumps[trial.value])
            several = own[0][0] != own[-1][0]
            names = [name for name in steps(trial.value, own[-1]) if name != "Episode Steps"]
            with together():
                episode.options = [(f"{e}" + f" (worker {w})" * several, (w, e)) for w, e in own]
                episode.value = own[-1]
                signal.options = names
                signal.value = names[-1] if names else None

        def draw(trial: str, episode: tuple[int, int], signal: str) -> Any:
            table = steps(trial, episode)
            if signal not in table or "Episode Steps" not in table:
                raise NoDataError(f"Episode {episode[1]} has no values of {signal}.")
            return plot_episode_signal(table, signal)

        trial.options, trial.value = list(dumps), next(iter(dumps))
        offer()
        trial.observe(offer, "value")
        return Picker(draw, trial=trial, episode=episode, signal=signal)

    def problems(self) -> markup.Html:
        """What was skipped, repaired or doubtful."""
        if self.experiments.problems.empty:
            return markup.sentence("Every file was read whole.")
        return markup.table(self.experiments.problems)

    def _repr_html_(self) -> str:
        return markup.sentence(f"{self.experiments.summary()}.").markup


def _by_environment(experiments: Experiments, groups: pd.Series) -> list[pd.Series]:
    """Returns in different environments do not share a scale, so each gets a chart."""
    places = [str(environment_of(experiments, trial)) for trial in groups.index]
    parts = [part for _, part in groups.groupby(np.array(places))]
    return parts if len(parts) <= MOST_CHARTS else [groups]


def _several(description: str, options: dict[str, str], chosen: list[str], width: str) -> Any:
    return widgets.SelectMultiple(
        options=list(options.items()),
        value=chosen,
        description=description,
        rows=5,
        style={"description_width": "initial"},
        layout={
            "width": width,
            "margin": "2px 14px 6px 2px",
            "display": None if options else "none",
        },
    )
