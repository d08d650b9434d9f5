import gc
import weakref
from types import SimpleNamespace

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
    bundle = ah.Picker(bar, height=[1, 2])._repr_mimebundle_()
    assert {"image/png", "application/vnd.jupyter.widget-view+json"} <= set(bundle)
    bundle = ah.Picker(bar, height="none")._repr_mimebundle_()
    assert "No &lt;lap&gt;." in bundle["text/html"]
    assert "image/png" not in bundle


def test_a_fault_fails_the_first_draw_and_replaces_a_later_one():
    with pytest.raises(ZeroDivisionError):
        ah.Picker(bar, height=0)
    shown = ah.Picker(bar, height=[1, 0])
    shown.controls["height"].value = 0
    assert "ZeroDivisionError" in shown.above.value
    assert not shown.image.value
    shown.controls["height"].value = 1
    assert shown.image.value
    assert not shown.above.value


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


def test_running_a_cell_again_retires_its_old_picker(monkeypatch):
    shell = SimpleNamespace(parent_header={"metadata": {"cellId": "c"}})
    monkeypatch.setattr(picker, "get_ipython", lambda: shell)
    calls, control = [], picker.Control(0)
    for shell.execution_count in (1, 2):
        ah.Picker(lambda value: calls.append(value), value=control)
    control.value = 5
    assert calls == [0, 0, 5]


def test_tables_hold_text_as_text():
    frame = pd.DataFrame({"<i>": ["<script>", None], "time": [1.0, 13.456]})
    html = markup.table(frame, "<b>").markup
    assert "<script>" not in html
    assert "<i>" not in html
    assert ">13.46<" in html
