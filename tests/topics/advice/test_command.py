import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

import analysis_helpers as ah
from analysis_helpers.cli import main
from tests.writers import drive, log_text, write


def advise(*arguments):
    return CliRunner().invoke(main, ["advise", *map(str, arguments)])


def test_it_prints_each_models_decision_and_then_its_findings(demo):
    words = " ".join(advise("demo").output.split())
    order = [demo.label, ah.next_step(demo).text, "What is rewarded?", "simulated-speed-seeker"]
    assert sorted(order, key=words.index) == order


def test_json_holds_the_same_for_the_race_asked(demo):
    result = advise("demo", "--model", demo.model, "--laps", 5, "--penalty", 9, "--json")
    (told,) = json.loads(result.output)
    step, found = ah.next_step(demo, 5, 9), ah.findings(demo, laps=5, penalty=9)
    assert [told[key] for key in ("model", "action", "text")] == [
        demo.model,
        step.action,
        step.text,
    ]
    assert [row["text"] for row in told["findings"]] == found["text"].tolist()


def test_a_job_can_be_named():
    name = ah.load_runs("demo", "evaluation")[0].name
    (told,) = json.loads(advise("demo", "--model", name, "--json").output)
    assert (told["run"], told["kind"]) == (name, "evaluation")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nowhere"], "nowhere"),
        (["demo", "--model", "x1"], "x1"),
        (["--penalty", "nan"], "penalty"),
    ],
)
def test_bad_input_is_named(arguments, words):
    result = advise(*arguments)
    assert result.exit_code == 2 and words in result.output


def test_a_local_source_needs_no_chart_widget_or_s3_and_its_name_stays_text(tmp_path):
    folder = write(tmp_path / "red\x1b[31m", {"a.log": log_text(drive(3))})
    script = (
        "import sys; from analysis_helpers.cli import main; "
        "main(['advise', sys.argv[1]], standalone_mode=False, color=True); "
        "assert not {'matplotlib', 'ipywidgets', 'boto3'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script, folder], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("red, training")
