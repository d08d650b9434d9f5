"""The notebooks in real JupyterLab, in Chromium."""

import json
import os
import shutil

import pytest
from playwright.sync_api import expect

from tests.notebooks.jupyter import run_headless
from tests.steady import Drive, write_trace

SOURCE, BEST, PATHS = "ah.Choice", "ah.top_episodes", "ah.plot_paths"
LAPS = {"alder": Drive(3.0), "birch": Drive(4.0), "cedar": Drive(5.0)}


@pytest.fixture
def models(tmp_path):
    """Each has a lap time of its own. One is in a folder alone, and two are in a club's."""
    for place, lap in zip(["alder", "club/birch", "club/cedar"], LAPS.values(), strict=True):
        write_trace(tmp_path / place, [[Drive(share=0.2), lap], [Drive(share=0.3)]])
    return tmp_path


def facts(model):
    return f"{model}, training", f"{LAPS[model].time:.2f}"


def assert_shows(notebook, model):
    """The Source box names a model last, once every other output has followed."""
    name, time = facts(model)
    expect(notebook.output(SOURCE)).to_contain_text(f"{name}: 3 episodes")
    expect(notebook.output(BEST)).to_contain_text(name)
    expect(notebook.output(BEST)).to_contain_text(time)


def assert_holds_only(page, model):
    name, time = facts(model)
    assert name in page
    assert f">{time}<" in page
    assert not [other for other in LAPS if other != model and facts(other)[0] in page]


def outputs(stored):
    return json.dumps([cell.get("outputs") for cell in stored.cells])


def test_what_is_on_screen_is_saved_exported_reloaded_restarted_and_reopened(notebook, models):
    page = notebook.page
    notebook.copy("training_analysis", [BEST, PATHS], SOURCE=str(models / "alder"))
    notebook.open()
    notebook.run_all()
    assert_shows(notebook, "alder")
    chart = notebook.output(PATHS).locator("img")
    first = chart.get_attribute("src")

    notebook.type("Source", models / "club")
    assert_shows(notebook, "birch")
    notebook.pick("Model", "cedar")
    assert_shows(notebook, "cedar")
    picture = chart.get_attribute("src")
    assert picture != first
    for kept in (outputs(notebook.save()), notebook.export()):
        assert_holds_only(kept, "cedar")
        assert picture.split(",")[1] in kept

    notebook.open()  # A reload, with the kernel alive.
    assert_shows(notebook, "cedar")
    notebook.pick("Model", "birch")
    expect(notebook.output(SOURCE)).to_contain_text("out of date")
    notebook.output(SOURCE).get_by_role("button", name="Run all cells").click()
    expect(notebook.output(BEST)).to_contain_text("birch")
    assert_shows(notebook, "birch")

    notebook.run_cell(SOURCE)
    expect(notebook.output(BEST)).to_contain_text("Out of date")
    notebook.restart()
    notebook.run_all()
    assert_shows(notebook, "birch")

    picture = chart.get_attribute("src")
    notebook.save()
    notebook.shut_down()
    notebook.open()
    assert_shows(notebook, "birch")
    expect(chart).to_have_attribute("src", picture)
    error = page.get_by_text("model not found").first
    expect(error).to_be_attached()  # JupyterLab's, in the place of the controls.
    expect(error).to_be_hidden()

    with pytest.MonkeyPatch.context() as patch:  # As if started from the notebook itself.
        patch.setenv("JPY_SESSION_NAME", str(notebook.path))
        executed = run_headless(notebook.path)
    assert_holds_only(outputs(executed), "alder")


def type_over(output, label, number):
    readout = output.locator(".widget-slider", has_text=label).locator(".widget-readout")
    readout.fill(str(number))
    readout.press("Enter")


def test_a_wrong_source_a_large_upload_the_sliders_and_a_replay(notebook, models):
    page = notebook.page
    keep = [BEST, PATHS, "ah.inspect_episode", "ah.pick_replay"]
    notebook.copy("training_analysis", keep, SOURCE="nowhere")
    notebook.open()
    notebook.run_all()
    paths, episode, replay = map(notebook.output, keep[1:])
    expect(notebook.output(SOURCE).get_by_role("alert")).to_contain_text("nowhere")

    (models / "alder/model.pb").write_bytes(os.urandom(12_000_000))  # Over Jupyter's limit.
    notebook.upload(shutil.make_archive(models / "alder", "tar", models, "alder"))
    assert_shows(notebook, "alder")
    notebook.restart()
    notebook.run_all()
    assert_shows(notebook, "alder")

    def changes(output, act):
        picture = output.locator("img")
        before = picture.get_attribute("src")
        act()
        expect(picture).not_to_have_attribute("src", before)
        expect(picture).to_have_js_property("naturalWidth", 1000)

    changes(paths, lambda: type_over(paths, "Iteration", 1))
    changes(episode, lambda: type_over(episode, "Episode", 0))
    expect(paths.locator(".widget-readout")).to_have_text("0")
    changes(episode, lambda: type_over(episode, "Step", 9))

    notebook.pick("Format", "MP4")
    notebook.pick("Ghost", "none")
    replay.get_by_role("button", name="Make replay").click()
    expect(replay.locator("video")).to_have_js_property("videoWidth", 1000)
    with page.expect_download() as download:
        replay.get_by_text("Download").click()
    assert download.value.path().read_bytes()[4:8] == b"ftyp"

    # Last, since the chart then keeps changing, and any other `changes` would pass by itself.
    changes(episode, episode.locator(".widget-play button").first.click)
    expect(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)
    expect(page.locator(".jp-OutputArea [role=alert]")).to_have_count(0)
