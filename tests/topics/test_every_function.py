"""What holds for every public table and chart of a run. A new one is found here by itself."""

import inspect
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import analysis_helpers as ah
from analysis_helpers.display import style

RUN_ARGUMENTS = {"run", "runs", "first", "second"}
OTHER_ARGUMENTS = {
    "section": "T5",
    "action": 7,
    "reward": lambda params: params["speed"] - params["distance_from_center"],
}
# They take seconds, or give something other than a table or chart.
SLOW_OR_NOT_A_TABLE = {"fit_car", "racing_line", "check_reward", "answer", "summary"}

pytestmark = pytest.mark.filterwarnings("ignore:The inplace keyword")
SECTORS = {"hairpin": (20, 44), "the rest": (45, 140)}


def _functions():
    """Those that need nothing but runs and OTHER_ARGUMENTS, with the names of what they need."""
    for name in sorted(set(ah.__all__) - SLOW_OR_NOT_A_TABLE):
        if inspect.isfunction(function := getattr(ah, name)):
            parameters = inspect.signature(function).parameters.values()
            needed = [p.name for p in parameters if p.default is p.empty]
            if RUN_ARGUMENTS & set(needed) and set(needed) <= {*RUN_ARGUMENTS, *OTHER_ARGUMENTS}:
                yield name, needed


FUNCTIONS = dict(_functions())
CHARTS = [name for name in FUNCTIONS if name.startswith("plot_")]


def takes(option):
    return [n for n in FUNCTIONS if option in inspect.signature(getattr(ah, n)).parameters]


def call(name, run, **options):
    runs = {"run": run, "first": run, "second": run, "runs": [run]}
    with style.offscreen():
        arguments = [(runs | OTHER_ARGUMENTS)[argument] for argument in FUNCTIONS[name]]
        return getattr(ah, name)(*arguments, **options)


@cache
def result_of(name, run):
    """Or the sentence that takes its place."""
    try:
        return call(name, run)
    except ah.NoDataError as error:
        return str(error)


def content(name, run):
    """What a reader would see, less the model's label, in a form that can be compared."""
    result = result_of(name, run)
    if hasattr(result, "figure"):
        return [_drawn(ax) for ax in result.figure.axes]
    text = result.to_csv(sep="|") if isinstance(result, pd.DataFrame | pd.Series) else str(result)
    return text.replace(run.label, "").replace(f", {run.selection}" * bool(run.selection), "")


def _drawn(ax):
    paths = [path.vertices for drawn in ax.collections for path in drawn.get_paths()]
    data = [
        *(line.get_xydata() for line in ax.lines),
        *(im.get_array() for im in ax.images),
        *paths,
    ]
    return ax.get_title("left"), ax.axis(), [np.asarray(part).tobytes() for part in data]


@pytest.fixture(scope="module", autouse=True)
def few_laps():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("analysis_helpers.topics.evaluation.plots.laps.MAX_MAPS", 3)
        yield
    result_of.cache_clear()


@pytest.fixture(scope="module")
def whole(simulated):
    return simulated(iterations=12, episodes_per_iteration=14, workers=2, dangerous_corner="T5")


def kept(episodes):
    return (episodes["iteration"] >= 2) & (episodes["episode"] % 7 != 3)


@pytest.fixture(scope="module")
def part(whole):
    return whole.select(episodes=kept(whole.episodes))


@pytest.fixture(scope="module")
def edited(whole):
    """The same episodes as `part`, left by filtering and shuffling a run that had results."""
    run = replace(whole)
    ah.findings(run), ah.motion(run), ah.step_timing(run)
    run.episodes = run.episodes[kept(run.episodes)].sort_values("reward")
    run.steps.sort_values("x", inplace=True)
    return run


def test_the_functions_are_found():
    assert len(CHARTS) > 30
    assert {"findings", "exit_signs", "compare_laps"} < set(FUNCTIONS)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_selection_and_an_edited_run_give_the_same(part, edited, name):
    steps, episodes = part.steps.copy(), part.episodes.copy()
    assert content(name, part) == content(name, edited)
    assert part.steps.equals(steps)
    assert part.episodes.equals(episodes)


@pytest.mark.parametrize("name", sorted(set(FUNCTIONS) - set(CHARTS)))
def test_one_episode_gives_a_table_or_a_sentence(whole, name):
    assert content(name, whole.select(episodes=100))


@pytest.mark.parametrize("name", CHARTS)
def test_a_chart_names_its_model_clear_of_its_titles(part, name):
    if isinstance(chart := result_of(name, part), str):
        pytest.skip(chart)
    figure = chart.figure
    if figure.get_constrained_layout():
        figure.draw_without_rendering()
    texts = [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]
    (label,) = [text for text in texts if part.label in text.get_text()]
    assert "simulated)" in label.get_text()
    box = label.get_window_extent()
    assert figure.bbox.contains(*box.min)
    assert figure.bbox.contains(*box.max)
    titles = [text for text in texts if text.get_weight() == "bold" and text.get_size() > 9]
    assert titles
    assert not [text for text in titles if box.overlaps(text.get_window_extent())]


# One needs a corner by name, and one pools the sections and names none: see reward/test_plots.py.
@pytest.mark.parametrize(
    "name", sorted(set(takes("sectors")) - {"exit_signs", "plot_reward_alignment"})
)
def test_sectors_take_the_place_of_corners(whole, name):
    result = call(name, whole, sectors=SECTORS)
    if name in CHARTS:
        shown = " ".join(text.get_text() for text in result.figure.findobj(Text))
    else:
        shown = result.to_csv() if isinstance(result, pd.DataFrame | pd.Series) else str(result)
    assert "T5" not in shown
    assert "hairpin" in shown or name == "next_step"


def test_sectors_leave_the_run_as_it_was(whole):
    exits = ah.exit_table(whole, sectors={"all": (0, 150)})["exits"].sum()
    assert exits == ah.exit_table(whole)["exits"].sum()
    assert "T5" in ah.sections(whole)["section"].tolist()


def test_several_models_are_each_named(whole):
    real = replace(whole, model="mine", name="mine/training", simulated=False)
    ax = ah.plot_lap_times([whole, real])
    assert ax.texts[-1].get_text() == "simulated, training (simulated)  ·  mine, training"
    assert ah.job_table([whole, real])[["model", "laps"]].to_numpy().tolist() == [
        ["simulated", 168], ["mine", 168],
    ]  # fmt: skip


def test_names_that_do_not_fit_are_cut_or_counted(whole):
    runs = [replace(whole, model=f"{'20270104' * 20}-{n}", simulated=n < 2) for n in range(6)]
    with style.offscreen():
        for shown, ending in (runs, "6 models (2 simulated)"), (runs[:1], "training (simulated)"):
            ax = style.new_axes()
            style.name_chart(ax, shown)
            assert ax.texts[0].get_text().endswith(ending)
            assert ax.texts[0].get_window_extent().x1 < ax.figure.bbox.x1
