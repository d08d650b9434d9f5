"""The notebooks' code, run in this process: with every parameter set, and on poor runs."""

import ast
import shutil

import jupytext
import pytest

import analysis_helpers as ah
from analysis_helpers.demo.experiments import resolve_demo
from analysis_helpers.demo.scenario import Scenario
from analysis_helpers.demo.writing import write_model
from analysis_helpers.reports.notebooks import FOLDER
from tests.steady import TRACK, Drive, write_trace
from tests.writers import log_text

# What each notebook then shows. The camera needs a network, so its own tests set its parameters.
SHOWN = {
    "training_analysis": ["second, ", "5 laps", "7 s"],
    "evaluation_analysis": ["second, ", "5 laps", "7 s"],
    "action_breakdown": ["second, "],
    "run_health": ["second, "],
    "compare_models": ["second", "5 laps"],
    "reward_lab": ["second, "],
    "racing_line": ["second, ", "2.25"],
    "experiments": ["Evaluation return", "up to time"],
    "trace_regression": ["3 of 3 passed"],
}


def code_cells(name):
    """The parameters cell, and the other code cells."""
    cells = [c for c in jupytext.read(FOLDER / f"{name}.py").cells if c.cell_type == "code"]
    assert cells[0].metadata["tags"] == ["parameters"]
    return cells[0].source, [cell.source for cell in cells[1:]]


def results(cells, names):
    """Run cells as a kernel would, and return the pickers that they end in."""
    values = []
    for cell in cells:
        *body, last = ast.parse(cell).body
        shown = isinstance(last, ast.Expr)
        exec(compile(ast.Module(body if shown else [*body, last], []), "cell", "exec"), names)
        values.append(eval(ast.unparse(last), names) if shown else None)
    return [value for value in values if isinstance(value, ah.Picker)]


@pytest.fixture(scope="module")
def club(tmp_path_factory):
    folder = tmp_path_factory.mktemp("club")
    for name in ("first", "second"):
        write_model(Scenario(name, len(name), iterations=3, evaluations=1, learns=False), folder)
    return folder


@pytest.fixture
def values(club, bucket, s3_endpoint, tmp_path, monkeypatch):
    """A value other than the default for every parameter, as papermill would pass it."""
    (tmp_path / "keys").write_text("[club]\naws_access_key_id=a\naws_secret_access_key=b\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    TRACK.save(tmp_path / "Given.npy")
    reward = tmp_path / "reward.py"
    reward.write_text("def reward_function(params):\n    return float(params['speed'])\n")
    return {
        "SOURCE": "overruled by the bucket", "BUCKET": bucket.name, "PREFIX": "given",
        "PROFILE": "club", "S3_ENDPOINT_URL": s3_endpoint,
        "RUN": "second", "MODELS": ["second", "first"], "TRACK": str(tmp_path / "Given.npy"),
        "ITERATION": 0, "EPISODE": 1, "SECTORS": {"hairpin": [20, 44]}, "LAPS": 5, "PENALTY": 7,
        "ORIGINAL": str(reward), "REWARD": str(reward), "CANDIDATES": [str(reward)],
        "DISCOUNT": 0.9, "PREVIEW": False, "PREVIEW_TRACK": str(tmp_path / "Given.npy"), "SEEDS": 1,
        "GRIP": 3, "ACCELERATION": 2, "BRAKING": 2, "TOP_SPEED": 2.25, "MARGIN": 0.15,
        "ACTIONS": 9, "OUTPUT": str(tmp_path / "out"), "OVERWRITE": True,
        "IGNORE": ["lr"], "SIGNAL": "evaluation_return", "X_AXIS": "time", "SMOOTHING": 3,
        "BASELINE": str(resolve_demo("demo", "golden")), "TOLERANCES": {"*": 1e12},
    }  # fmt: skip


@pytest.mark.parametrize("name", SHOWN)
def test_every_parameter_can_be_set(name, values, club, bucket):
    folder = club
    if name in ("experiments", "trace_regression"):
        folder = resolve_demo("demo", "sweep" if name == "experiments" else "new")
        values |= {"SOURCE": f"s3://{bucket.name}/given", "IGNORE": ["seed"]}
    for path in folder.rglob("*"):
        if path.is_file():
            bucket.upload_file(str(path), f"given/{path.relative_to(folder).as_posix()}")
    parameters, cells = code_cells(name)
    declared = [statement.targets[0].id for statement in ast.parse(parameters).body]
    assert not [key for key in declared if not any(key in cell for cell in cells)]
    text = "".join(shown.text for shown in results(cells, {key: values[key] for key in declared}))
    assert not [words for words in SHOWN[name] if words not in text]


@pytest.fixture(scope="module")
def poor_sources(tmp_path_factory, club):
    folder = tmp_path_factory.mktemp("poor")
    write_trace(folder / "no lap or track", [[Drive(share=0.05)]], track=False)
    evaluation = shutil.ignore_patterns("training*", "Training*")
    shutil.copytree(club / "first", folder / "evaluation only", ignore=evaluation)
    (folder / "never drove").mkdir()
    (folder / "never drove/robomaker.log").write_text(log_text([], WORLD_NAME="Ring"))
    return list(folder.iterdir())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "name", ["training_analysis", "evaluation_analysis", "action_breakdown", "run_health"]
)
def test_the_plain_cells_hold_for_any_run(name, poor_sources):
    parameters, (box, *rest) = code_cells(name)
    plain = [cell for cell in rest if cell.startswith(("def ", "counted ="))]
    assert len(plain) > 3
    assert rest[-1].startswith("def my_question")
    for source in poor_sources:
        pickers = results([parameters, f"SOURCE = {str(source)!r}", box, *plain], {})
        assert all(shown.text or shown.picture for shown in pickers)
