"""A JupyterLab server, and a notebook open in Chromium."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from playwright.sync_api import expect, sync_playwright

from analysis_helpers.reports.notebooks import FOLDER, PACKAGE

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
PATIENCE = 180_000  # Milliseconds. Only a test that fails waits so long.
PANEL = "jupyterapp.shell.currentWidget"


@contextmanager
def server(folder):
    """The address of a JupyterLab that serves `folder / "work"`."""
    (folder / "work").mkdir(exist_ok=True)
    for name, values in SETTINGS.items():
        path = folder / "settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
    # An editable install leaves this out.
    (folder / "config" / "jupyter_server_config.d").mkdir(parents=True)
    shutil.copy(PACKAGE / "display/pitwall-uploads.json", folder / "config/jupyter_server_config.d")
    folders = {
        "JUPYTERLAB_SETTINGS_DIR": "settings", "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "JUPYTER_CONFIG_DIR": "config", "JUPYTER_DATA_DIR": "data", "IPYTHONDIR": "ipython",
        "JUPYTER_RUNTIME_DIR": "runtime",
    }  # fmt: skip
    command = [
        sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1",
        "--port=0", "--IdentityProvider.token=T", "--LabApp.expose_app_in_browser=True",
        "--LabApp.news_url=None", "--LabApp.extension_manager=readonly", "--log-level=ERROR",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]  # fmt: skip
    environment = os.environ | {name: str(folder / part) for name, part in folders.items()}
    with subprocess.Popen(command, cwd=folder / "work", env=environment) as process:
        try:
            yield f"http://127.0.0.1:{_port_when_listening(process, folder / 'runtime')}"
        finally:
            process.terminate()


def _port_when_listening(process, runtime):
    while process.poll() is None:
        with suppress(OSError, ValueError):
            (record,) = runtime.glob("jpserver-*.json")
            port = json.loads(record.read_text())["port"]
            with socket.create_connection(("127.0.0.1", port)):
                return port
        time.sleep(0.1)
    raise RuntimeError("JupyterLab ended before it listened.")


@contextmanager
def chromium():
    """A page that waits patiently, and can reach no other machine."""
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET, timeout=PATIENCE)
        page = browser.new_page(viewport={"width": 1400, "height": 1100})
        page.set_default_timeout(PATIENCE)
        page.on("dialog", lambda dialog: dialog.accept())  # "Leave this page?"
        yield page
        browser.close()


class OwnKernel(AsyncKernelManager):
    """Runs this interpreter, whatever kernels the user has or has not registered."""

    @property
    def kernel_spec(self) -> KernelSpec:
        launch = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        # Shutting down interrupts the kernel, which now and then logs that as an error.
        quiet = ["--HistoryManager.enabled=False", "--IPKernelApp.log_level=CRITICAL"]
        return KernelSpec(argv=launch + quiet, language="python")


def run_headless(path, **options):
    """The notebook as papermill leaves it. By default it gives late output only four seconds."""
    seconds = PATIENCE // 1000
    return papermill.execute_notebook(
        path, None, progress_bar=False, kernel_manager_class=OwnKernel,
        start_timeout=seconds, iopub_timeout=seconds, **options,
    )  # fmt: skip


class Notebook:
    """What a user does to a notebook. Each method waits until JupyterLab has done it."""

    def __init__(self, page, address, path):
        self.page, self.address, self.path = page, address, path

    def copy(self, name, keep=(), folder=FOLDER, **parameters):
        """Write one of Pitwall's notebooks here, with these parameters.

        To save time, `keep` drops the cells below the Source box that hold none of its texts.
        """
        notebook = nbformat.read(folder / f"{name}.ipynb", as_version=4)
        given, box, *rest = (cell for cell in notebook.cells if cell.cell_type == "code")
        given.source += "".join(f"\n{key} = {value!r}" for key, value in parameters.items())
        if keep:
            notebook.cells = [given, box, *(c for c in rest if any(k in c.source for k in keep))]
        nbformat.write(notebook, self.path)

    def open(self):
        """Load the page. If it was open already, this is a reload."""
        self.page.goto(f"{self.address}/lab/tree/{self.path.name}?token=T&reset")
        kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
        self.page.wait_for_function(f"{kernel}?.status == 'idle'")

    def run_all(self):
        self._command("notebook:run-all-cells")

    def run_cell(self, text, new_source=None):
        """Run the cell that holds `text`, after typing over it if there is a `new_source`."""
        self.page.evaluate(
            f"""([text, source]) => {{
                const book = {PANEL}.content, code = cell => cell.model.sharedModel;
                book.deselectAll();
                book.activeCellIndex = book.widgets.findIndex(
                    cell => cell.model.type == 'code' && code(cell).getSource().includes(text));
                if (source) code(book.activeCell).setSource(source);
            }}""",
            [text, new_source],
        )
        self._command("notebook:run-cell")

    def restart(self):
        self.page.evaluate(f"{PANEL}.sessionContext.restartKernel()")

    def shut_down(self):
        self.page.evaluate(f"{PANEL}.sessionContext.shutdown()")

    def save(self):
        """Returns the notebook as it then is on disk."""
        self.page.evaluate(f"{PANEL}.context.save()")
        return nbformat.read(self.path, as_version=4)

    def export(self):
        """The page that File > Save and Export Notebook As > HTML gives."""
        self.save()
        url = f"{self.address}/nbconvert/html/{self.path.name}?token=T"
        return self.page.request.get(url, timeout=PATIENCE).text()

    def output(self, text):
        """The output of the cell that holds `text`."""
        cell = self.page.locator(".jp-CodeCell", has=self.page.locator(".cm-editor", has_text=text))
        return cell.locator(".jp-OutputArea").first

    def type(self, label, text):
        """Type in a box and press Enter."""
        box = self.page.locator(".widget-text", has_text=label).locator("input")
        box.fill(str(text))
        box.press("Enter")

    def pick(self, label, option):
        dropdown = self.page.locator(".widget-dropdown", has_text=label).first
        dropdown.locator("select").select_option(label=option)

    def upload(self, *paths):
        with self.page.expect_file_chooser() as chooser:
            self.page.get_by_role("button", name="Upload (").click()
        chooser.value.set_files(paths)

    def _command(self, name):
        self.page.evaluate(f"jupyterapp.commands.execute('{name}').then(() => null)")
