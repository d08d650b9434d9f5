"""Nothing private is in any file of a report. tests/common/test_cleaner.py has the shapes."""

import json
import re
import zipfile

from analysis_helpers.demo.scenario import Scenario
from analysis_helpers.demo.writing import write_model
from analysis_helpers.reports.engine import execute
from tests.experiments.files import pitwall
from tests.reports.test_report import texts
from tests.topics.health.test_health import OPENING
from tests.writers import write

TRAINER = """\
sagemaker-containers INFO     Invoking user script
SM_HPS={"s3_bucket":"pitlane-store","s3_prefix":"oval"}
Training> Name=main_level/agent, Worker=0, Episode=1, Total reward=1.5, Steps=20, \
Training iteration=0
"""


def words_of(folder):
    return {name: re.sub('data:image/png[^"]*', "", text) for name, text in texts(folder).items()}


def test_an_error_line_and_paths_in_an_archive_give_nothing_away(tmp_path):
    error = "OSError: /home/alice/x, 1234-5678-9012, password=hunter2, pitlane-store is gone"
    files = {
        "sim.log": f"{OPENING}\nTraceback (most recent call last):\n{error}\n",
        "sagemaker.log": TRAINER,
        "training-simtrace/0-iteration.csv": "spoiled",
    }
    with zipfile.ZipFile(tmp_path / "logs.zip", "w") as archive:
        for name, text in files.items():
            archive.writestr(f"Users/roberta/oval/{name}", text)
    assert pitwall("report", tmp_path / "logs.zip", "-o", tmp_path / "out").exit_code == 0
    pages = words_of(tmp_path / "out")
    assert "is gone" in pages["run_health.html"]
    assert "0-iteration.csv" in pages["run_health.html"]
    assert re.search("Hidden from this page.* home folder", pages["run_health.html"])
    for name, text in pages.items():
        assert not re.findall("alice|roberta|1234-5678|hunter2|pitlane-store", text), name


def test_secret_settings_stay_out_of_the_experiments_page(tmp_path):
    for number, key in enumerate(["k3y-one", "k3y-" + "long" * 15]):
        config = {"api_key": key, "db": {"password": f"pw{number}"}, "lr": 0.125 * (number + 1)}
        rows = [
            {"training_iteration": n, "timesteps_total": n * 9, "episode_reward_mean": n + number}
            for n in range(1, 5)
        ]
        trial = {"params.json": json.dumps(config), "result.json": "\n".join(map(json.dumps, rows))}
        write(tmp_path / "sweep" / f"PPO_{number}_{key}_2025", trial)
    assert pitwall("report", tmp_path / "sweep", "-o", tmp_path / "out").exit_code == 0
    page = words_of(tmp_path / "out")["experiments.html"]
    assert "0.125" in page
    assert not re.findall("k3y-|pw[01]", page)


def test_charts_look_the_same_whatever_the_private_names_are(tmp_path):
    def pictures(*names, secrets):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        for seed, name in enumerate(names):
            write_model(Scenario(name, seed=seed, iterations=4, episodes_per_iteration=8), folder)
        cells = execute("compare_models", {"SOURCE": str(folder)}, secrets).cells
        data = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
        return [shown["image/png"] for shown in data if "image/png" in shown]

    first = pictures("a 111111111111", "b our-bucket", secrets=["our-bucket"])
    assert first == pictures("a 222222222222", "b my-bucket", secrets=["my-bucket"])
    assert first != pictures("a 222222222222", "b my-bucket", secrets=[])
