import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import analysis_helpers as ah
from analysis_helpers.cli import main
from analysis_helpers.demo.scenario import Scenario
from analysis_helpers.demo.writing import write_model
from analysis_helpers.topics.job import keeping

EPISODES = 6
# It never leaves the track, so the simulator's best is always its latest. Checkpoint 1 is quickest.
SCENARIO = Scenario(
    "job", seed=56, iterations=6, episodes_per_iteration=EPISODES, eval_episodes=2, learns=False,
    exits=0, iteration_noise=3,
)  # fmt: skip
ENDINGS = "data-00000-of-00001", "index", "meta"


class Job:
    """Saves a checkpoint after each iteration, and keeps four as the simulator does."""

    def __init__(self, whole, put, delete):
        self.whole, self.put, self.delete, self.driven = whole, put, delete, 0
        settings = "model/model_metadata.json", "ip/hyperparameters.json", "reward_function.py"
        for name in *settings, "training_params.yaml", "Simulated_Circuit.npy":
            put(name, (whole / name).read_bytes())
        self.save(0)

    def weights(self, number):
        """A checkpoint's name holds the steps trained before it."""
        traces = [self.whole / f"training-simtrace/{n}-iteration.csv" for n in range(number)]
        steps = sum(path.read_bytes().count(b"\n") - 1 for path in traces)
        names = [f"{number}_Step-{steps}.ckpt.{end}" for end in ENDINGS]
        return [f"model/{name}" for name in (*names, f"model_{number}.pb")]

    def save(self, number):
        for name in self.weights(number):
            self.put(name, name.encode())
        for name in self.weights(number - 4) if number >= 4 else []:
            self.delete(name)

    def drive(self, iterations=1):
        for _ in range(iterations):
            name = f"training-simtrace/{self.driven}-iteration.csv"
            self.put(name, (self.whole / name).read_bytes())
            self.driven += 1
            metrics = json.loads((self.whole / "metrics/TrainingMetrics.json").read_text())
            metrics["metrics"] = metrics["metrics"][: self.driven * (EPISODES + 2)]
            self.put("metrics/TrainingMetrics.json", json.dumps(metrics).encode())
            self.save(self.driven)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    assert SCENARIO.checkpoints()["pace"].idxmax() == 1
    return write_model(SCENARIO, tmp_path_factory.mktemp("whole"))


@pytest.fixture
def in_bucket(whole, bucket, s3_endpoint):
    job = Job(
        whole,
        lambda name, data: bucket.put_object(Key=f"job/{name}", Body=data),
        lambda name: bucket.Object(f"job/{name}").delete(),
    )
    job.source = [f"s3://{bucket.name}/job", "--endpoint-url", s3_endpoint]
    return job


@pytest.fixture
def in_folder(whole, tmp_path):
    root = tmp_path / "job"

    def put(name, data):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)

    job = Job(whole, put, lambda name: (root / name).unlink())
    job.source = [str(root)]
    return job


def advise(job, folder, *options):
    return CliRunner().invoke(main, ["advise", *job.source, "--keep", str(folder), *options])


def saved(folder):
    return {int(path.name.rpartition("-")[2]): path for path in folder.glob("*")}


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and ".pitwall" not in path.name]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def watch_to_the_end(job, monkeypatch):
    def sleep(_seconds):
        if job.driven == SCENARIO.iterations:
            raise KeyboardInterrupt
        job.drive(3)

    monkeypatch.setattr("analysis_helpers.reports.watch.sleep", sleep)


def test_watching_saves_the_quickest_checkpoint_whole(in_bucket, bucket, tmp_path, monkeypatch):
    watch_to_the_end(in_bucket, monkeypatch)
    result = advise(in_bucket, tmp_path / "kept", "--watch", "-o", str(tmp_path / "next"))
    assert result.exit_code == 0, result.output
    assert not list(bucket.objects.filter(Prefix="job/model/1_"))

    place = saved(tmp_path / "kept")[1]
    files, whole = contents(place), contents(in_bucket.whole)
    assert all(files.pop(name) == name.encode() for name in in_bucket.weights(1))
    for name in "model/model_metadata.json", "ip/hyperparameters.json", "reward_function.py":
        assert files.pop(name) == whole[name]
    entry = {"name": Path(in_bucket.weights(1)[1]).stem}
    index = json.loads(files.pop("model/deepracer_checkpoints.json"))
    assert index == {"best_checkpoint": entry, "last_checkpoint": entry}
    assert files.pop("model/.coach_checkpoint") == entry["name"].encode()
    assert set(files) == {
        "metrics/TrainingMetrics.json",
        "model_metadata.json",
        "training_params.yaml",
    }
    assert b"bucket" not in files["training_params.yaml"]

    assert "s3://$DR_LOCAL_S3_BUCKET/job-checkpoint-1/`" in result.stdout
    assert all(line.count("`") % 2 == 0 for line in result.stdout.splitlines())
    latest = " ".join(result.stdout.rpartition("How:")[2].split())
    assert f"Checkpoint 1 is saved in {place}" in latest and "dr-upload-model" not in latest


@pytest.mark.parametrize("where", ["in_bucket", "in_folder"])
def test_a_checkpoint_deleted_in_mid_copy_gives_way(where, request, tmp_path, monkeypatch):
    job = request.getfixturevalue(where)
    job.drive(4)
    list_now = keeping.model_files

    def list_then_delete(*arguments, **options):
        listed = list_now(*arguments, **options)
        job.delete(job.weights(1)[2])
        return listed

    monkeypatch.setattr(keeping, "model_files", list_then_delete)
    result = advise(job, tmp_path / "kept")
    ((number, place),) = saved(tmp_path / "kept").items()
    assert number != 1 and set(job.weights(number)) <= set(contents(place))
    assert "Could not save a better one. Checkpoint 1" in result.stderr


def test_a_checkpoint_without_its_graph_is_not_saved(in_folder, tmp_path):
    in_folder.drive()
    in_folder.delete("model/model_0.pb")
    result = advise(in_folder, tmp_path / "kept")
    assert result.exit_code == 2 and "or model_0.pb" in result.stderr
    assert "Keep training" in result.stdout and not (tmp_path / "kept").exists()


def test_the_source_is_never_changed(in_folder, tmp_path):
    in_folder.drive(2)
    source = Path(in_folder.source[0])
    before = contents(source)
    assert advise(in_folder, tmp_path / "kept").exit_code == 0
    assert "inside the source" in advise(in_folder, source / "kept").stderr
    assert contents(source) == before


def test_a_watch_drops_only_what_it_saved_itself(in_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(keeping, "MOST_SAVED", 1)
    in_folder.drive()
    run = ah.load_run(in_folder.source[0])
    keepers = [keeping.Keeper(in_folder.source[0], tmp_path / name, 3, None) for name in "abc"]
    for keeper in keepers:
        keeper.keep(run)
    (saved(tmp_path / "b")[0] / "notes.txt").write_text("mine")
    keepers[2] = keeping.Keeper(in_folder.source[0], tmp_path / "c", 3, None)
    in_folder.drive()
    run = ah.load_run(in_folder.source[0])
    for keeper in keepers:
        keeper.keep(run)
    assert [sorted(saved(tmp_path / name)) for name in "abc"] == [[1], [0, 1], [0, 1]]


def test_a_job_trained_again_under_one_name_is_kept_apart(in_folder, tmp_path):
    in_folder.drive()
    advise(in_folder, tmp_path / "kept")
    in_folder.whole = write_model(Scenario("job", iterations=1), tmp_path / "again")
    in_folder.driven = 0
    in_folder.drive()
    advise(in_folder, tmp_path / "kept")
    assert len(list((tmp_path / "kept").glob("*-checkpoint-0"))) == 2
