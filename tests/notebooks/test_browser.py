"""The pickers in real JupyterLab, in Chromium."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress

import pytest
from playwright.sync_api import expect, sync_playwright

from analysis_helpers.reports.notebooks import PACKAGE, hand_out
from tests.steady import Drive, write_trace

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]  # fmt: skip
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false"},
    "notebook-extension/tracker": {"windowingMode": "none"},  # Keeps every cell in the page.
}
PATIENCE = 120_000

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")


@pytest.fixture
def lab(tmp_path):
    """The address of a JupyterLab that serves the notebooks."""
    hand_out(tmp_path / "work")
    for name, values in SETTINGS.items():
        path = tmp_path / "settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
    # An editable install leaves this out.
    (tmp_path / "config" / "jupyter_server_config.d").mkdir(parents=True)
    shutil.copy(
        PACKAGE / "display/pitwall-uploads.json", tmp_path / "config/jupyter_server_config.d"
    )
    folders = {
        "JUPYTERLAB_SETTINGS_DIR": "settings", "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "JUPYTER_CONFIG_DIR": "config", "JUPYTER_DATA_DIR": "data", "IPYTHONDIR": "ipython",
    }  # fmt: skip
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [
        sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1",
        f"--port={port}", "--IdentityProvider.token=T", "--LabApp.expose_app_in_browser=True",
        "--LabApp.news_url=None", "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]  # fmt: skip
    environment = os.environ | {name: str(tmp_path / part) for name, part in folders.items()}
    with subprocess.Popen(command, cwd=tmp_path / "work", env=environment) as server:
        try:
            for _ in range(600):
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        page = browser.new_page(viewport={"width": 1400, "height": 1100})
        page.set_default_timeout(PATIENCE)
        yield page
        browser.close()


def run_all(page, lab, name):
    page.goto(f"{lab}/lab/tree/{name}.ipynb?token=T&reset")
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
    )
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells').then(() => null)")


def type_over(slider, number):
    readout = slider.locator(".widget-readout")
    readout.fill(str(number))
    readout.press("Enter")


def test_charts_follow_the_pickers_play_and_a_large_upload(lab, page, tmp_path):
    run_all(page, lab, "training_analysis")
    paths = page.locator(".jp-CodeCell", has_text="ah.plot_paths")
    episode = page.locator(".jp-CodeCell", has_text="ah.inspect_episode")

    def changes(cell, act):
        picture = cell.locator("img.widget-image")
        before = picture.get_attribute("src")
        act()
        expect(picture).not_to_have_attribute("src", before, timeout=PATIENCE)
        picture.scroll_into_view_if_needed()
        expect(picture).to_have_js_property("naturalWidth", 1000, timeout=PATIENCE)

    model = page.locator(".widget-dropdown", has_text="Model").locator("select")
    changes(episode, lambda: model.select_option(label="simulated-speed-seeker"))
    changes(paths, lambda: type_over(paths.locator(".widget-slider", has_text="Iteration"), 3))
    changes(episode, lambda: type_over(episode.locator(".widget-slider", has_text="Episode"), 200))
    expect(paths.locator(".widget-readout")).not_to_have_text("3")
    changes(episode, lambda: type_over(episode.locator(".widget-slider", has_text="Step"), 9))

    write_trace(tmp_path / "mine", [[Drive()]])
    (tmp_path / "mine" / "model.pb").write_bytes(os.urandom(12_000_000))  # Over Jupyter's limit.
    archive = shutil.make_archive(tmp_path / "mine", "gztar", tmp_path, "mine")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Upload (").click()
    changes(episode, lambda: chooser.value.set_files(archive))
    expect(page.get_by_text("1 episode in 1 iteration").first).to_be_attached()

    replay = page.locator(".jp-CodeCell", has_text="ah.pick_replay")
    replay.locator(".widget-dropdown", has_text="Format").locator("select").select_option("MP4")
    replay.get_by_role("button", name="Make replay").click()
    expect(replay.locator("video")).to_have_js_property("videoWidth", 1000, timeout=PATIENCE)
    with page.expect_download() as download:
        replay.get_by_text("Download").click()
    assert download.value.path().read_bytes()[4:8] == b"ftyp"

    # Last, since the chart then keeps changing, and any other `changes` would pass by itself.
    changes(episode, episode.locator(".widget-play button").first.click)
    expect(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)
    expect(page.locator(".jp-OutputArea [role=alert]")).to_have_count(0)
