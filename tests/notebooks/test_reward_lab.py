"""The reward lab in real JupyterLab, in Chromium."""

from playwright.sync_api import expect

from tests.steady import Drive, write_trace

CELL, CHECKS, PREVIEWS = "def reward_function", "lab.checks", "lab.previews"


def paying(amount):
    return f"def reward_function(params):\n    return {amount} * params['speed']\n"


def test_a_pasted_function_is_replayed_and_its_preview_can_be_stopped(notebook, tmp_path):
    write_trace(tmp_path / "alder", [[Drive(action=0), Drive(action=1, share=0.5)]])
    keep = ["def original_reward", CELL, CHECKS, PREVIEWS]
    # So many seeds that no machine ends them before Stop is pressed.
    notebook.copy("reward_lab", keep, SOURCE=str(tmp_path / "alder"), SEEDS=100)
    notebook.open()
    notebook.run_all()
    checks, previews = notebook.output(CHECKS), notebook.output(PREVIEWS)
    expect(previews).to_contain_text("Press Preview")

    notebook.run_cell(CELL, paying("3.5"))  # The two actions have speeds of 1 and 2.
    expect(checks).to_contain_text("It pays from 3.5 to 7.")
    expect(checks).to_contain_text("alder, training")
    assert "It pays from 3.5 to 7." in notebook.export()

    for broken, words in [("(3", "SyntaxError"), ("bonsu", "NameError")]:
        notebook.run_cell(CELL, paying(broken))
        expect(checks).to_contain_text(words)
        expect(checks).not_to_contain_text("It pays from")

    (path := tmp_path / "mine.py").write_text(paying("4.5"))
    notebook.type("New file", path)
    expect(checks).to_contain_text("It pays from 4.5 to 9.")
    path.write_text(paying("5.5"))
    checks.locator(".widget-text input").press("Enter")
    expect(checks).to_contain_text("It pays from 5.5 to 11.")

    previews.get_by_role("button", name="Preview").click()
    expect(previews).to_contain_text("Working")
    previews.get_by_role("button", name="Stop").click()
    expect(previews).to_contain_text("Stopped before the end.")
    expect(previews).not_to_contain_text("reloaded")
