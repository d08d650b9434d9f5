import gc
import re
import weakref

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from ipywidgets.widgets import widget

import analysis_helpers as ah
from analysis_helpers.display import markup, picker, style


def bar(height):
    if height == "none":
        raise ah.NoDataError("No <lap>.")
    ax = style.new_axes(size=(2, 2))
    ax.bar(0, 1 / height)
    return ax


def test_static_pages_get_the_picture_or_the_sentence():
    bundle = ah.Picker(bar, height=[1, 2]).screen.result.bundle()
    assert set(bundle) == {"image/png", "text/plain"}
    bundle = ah.Picker(bar, height="none").screen.result.bundle()
    assert "No &lt;lap&gt;." in bundle["text/html"]
    assert "image/png" not in bundle


def test_a_fault_fails_the_first_draw_and_replaces_a_later_one():
    with pytest.raises(ZeroDivisionError):
        ah.Picker(bar, height=0)
    shown = ah.Picker(bar, height=[1, 0])
    shown.controls["height"].value = 0
    assert "ZeroDivisionError" in shown.text
    assert not shown.picture
    shown.controls["height"].value = 1
    assert shown.picture
    assert not shown.text


def test_changes_made_together_are_drawn_once():
    calls, a, b = [], picker.Control(0), picker.Control(0)
    ah.Picker(lambda a, b: calls.append((a, b)), a=a, b=b)
    with picker.together():
        a.value, b.value = 1, 2
    assert calls == [(0, 0), (1, 2)]


def test_redraws_leave_no_figures_or_widgets_behind():
    figures, height = [], picker.Control(1)

    def draw(height):
        ax = bar(height)
        figures.append(weakref.ref(ax.figure))
        return ax

    ah.Picker(draw, height=height)
    widgets = len(widget._instances)
    for height.value in range(2, 8):
        pass
    gc.collect()
    assert [figure() for figure in figures] == [None] * 7
    assert len(widget._instances) == widgets


def test_running_a_cell_again_retires_its_old_picker(kernel):
    calls, control = [], picker.Control(0)
    for _ in range(2):
        kernel.run("chart")
        ah.Picker(lambda value: calls.append(value), value=control)
    control.value = 5
    assert calls == [0, 0, 5]


def test_a_picker_says_that_it_is_stale_once_its_control_is_made_anew(kernel):
    kernel.run("control")
    control = picker.Control(1)
    kernel.run("chart")
    shown = ah.Picker(bar, height=control)
    kernel.run("control")
    control.value = 2
    assert "Out of date" in shown.text
    assert not shown.picture


@pytest.mark.parametrize(
    "draw",
    [
        lambda table: table.plot(),
        lambda table: table.hist(),
        lambda table: plt.hist(table["a"]),
        lambda table: plt.plot(table["a"]),
        lambda table: table["a"].plot() and None,
    ],
)
def test_a_plain_chart_is_shown_once_and_not_left_with_pyplot(draw):
    shown = ah.Picker(draw, table=pd.DataFrame({"a": [1, 3]}))
    assert [part[:4] for part in shown.screen.result.parts] == [b"\x89PNG"]
    assert not plt.get_fignums()


def test_plain_pandas_results_keep_their_labels_and_prints():
    def draw():
        print("<two>")
        return pd.Series([1.0, 4.0]).describe()

    text = ah.Picker(draw).text
    assert "&lt;two&gt;" in text
    assert re.search(r">mean</td>\s*<td[^>]*>2.50<", text)


@pytest.mark.parametrize("draw", [lambda: plt.plot([], []), lambda: pd.DataFrame({"a": []})])
def test_an_empty_chart_or_table_becomes_a_sentence(draw):
    shown = ah.Picker(draw)
    assert "nothing to show" in shown.text
    assert not shown.picture


def test_tables_hold_text_as_text():
    frame = pd.DataFrame({"<i>": ["<script>", None], "time": [1 / 3, 13.456]})
    html = markup.table(frame, "<b>").markup
    assert "<script>" not in html
    assert "<i>" not in html
    assert ">13.456<" in html
    assert ">0.33<" in markup.table(pd.DataFrame({"share": [1 / 3]})).markup
