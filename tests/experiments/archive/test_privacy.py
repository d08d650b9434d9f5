"""Nothing private leaves in an archive, and what was hidden is listed."""

import struct

import pytest

import analysis_helpers as ah
from tests.experiments.archive.stored import NAME, TIDY, config, everything, manifest
from tests.experiments.files import pitwall, ray_trial, result, rows_of, write

SETTINGS = {
    "lr": 0.1,
    "max_tokens": 5,
    "wandb": {"api_key": "k3y-of-ann", "project": "laps"},
    "db_password": "hunter2",
    "HF_TOKEN": "t0ken-of-ann",
    "data": "/home/annabel/data",
}


def field(number, data):
    size = bytes([len(data)] if len(data) < 128 else [len(data) % 128 + 128, len(data) // 128])
    return bytes([number << 3 | 2]) + size + data


def event(tag, value):
    """A record with one summary value. Its checksums are left at zero."""
    data = b"\x09" + struct.pack("<d", 5) + field(5, field(1, field(1, tag.encode()) + value))
    return struct.pack("<QI", len(data), 0) + data + bytes(4)


def scalar(tag):
    return event(tag, b"\x15" + struct.pack("<f", 1.5))


def text(tag, words):
    return event(tag, field(8, field(8, words.encode())) + field(9, field(1, field(1, b"text"))))


def swept(name, value):
    entry = field(1, name.encode()) + field(2, field(3, value.encode()))
    plugin = field(1, b"hparams") + field(2, field(3, field(1, entry)))
    return event("_hparams_/session_start_info", field(9, field(1, plugin)))


def test_secrets_and_home_folders_are_hidden_everywhere(source, output, archive):
    record = result(
        1, 1.0, config=SETTINGS | {"gamma": 1}, api_token="t0ken-of-ann", has_token=True
    )
    record |= {"checkpoint": "/Users/annabel/c1", "experiment_tag": "0_db_password=hunter2"}
    record["error"] = "Could not sign in with k3y-of-ann"
    trial = ray_trial(source / "PPO_db_password=hunter2", [record], **SETTINGS)
    write(trial / "config.yaml", "slack_token: t0ken-of-ann\n")
    run = archive()
    assert run.exit_code == 0
    for private in ("of-ann", "hunter2", "annabel"):
        assert private not in everything(output) + run.output
    (folder,) = output.iterdir()
    stored = config(folder)
    assert (stored["lr"], stored["max_tokens"], stored["wandb"]["project"]) == (0.1, 5, "laps")
    assert rows_of(folder / "results.zip")[0]["has_token"] == "True"
    hidden = manifest(folder)["hidden"]
    assert {"wandb/api_key", "db_password", "HF_TOKEN", "data"} <= set(hidden["settings"])
    assert hidden["counts"]["home folder"] == 3  # In two configs and one cell.
    assert "3 home folders" in run.output and "HF_TOKEN" in run.output


def test_an_archive_of_an_old_archive_is_cleaned_too(source, output, archive, tmp_path):
    ray_trial(source / NAME, [1.0])
    archive()
    write(
        output / TIDY / "reported_config.yaml", "- from_row: 1\n  config:\n    password: hunter2\n"
    )
    pitwall("archive", "--experiment-dir", output, "--output-dir", tmp_path / "again")
    assert config(tmp_path / "again" / TIDY, "reported_config.yaml") == [
        {"from_row": 1, "config": {"password": "[hidden]"}}
    ]


def test_a_host_named_like_a_setting_does_not_change_it(source, output, archive):
    name = "PPO_pong_0_2025-08-04_21-08-04"
    trial = ray_trial(
        source / name, [result(1, 1.0, hostname="pong")], env="pong", url="ray://pong:1"
    )
    events = write(trial / "events.out.tfevents.7.pong", swept("env", "pong")).read_bytes()
    archive()
    folder = output / "00_PPO_pong_2025-08-04"
    assert config(folder) == {"env": "pong", "url": "ray://HOST:1"}
    assert (folder / "events.out.tfevents.7.0").read_bytes() == events


def test_columns_named_after_machines_stay_apart(source, output, archive):
    ray_trial(source / NAME, [result(1, 1.0, load={"10.1.2.3": 5, "10.1.2.4": 6})])
    assert archive().exit_code == 0 and "10.1.2" not in everything(output)
    assert ah.load_experiments(output).curves.filter(like="load/HOST").iloc[0].tolist() == [5, 6]


@pytest.mark.parametrize(
    "private",
    [
        text("ray/tune/hostname", "secret-box"),
        text("notes", "other-box " + "x" * 60),
        text("notes", "saved in /home/annabel/runs"),
        scalar("ray/tune/load/10.1.2.3"),
        swept("api_key", "k3y-of-ann"),
    ],
    ids=["host", "host in the file's name", "home folder", "address in a tag", "swept secret"],
)
def test_event_records_with_private_text_stay_out(source, output, archive, private):
    before, after = scalar("ray/tune/loss"), swept("lr_schedule", "cosine") + scalar("ray/tune/x")
    trial = ray_trial(source / NAME, [1.0])
    write(trial / "events.out.tfevents.7.other-box.4242.0", before + private + after)
    assert "Left out 1 event record" in archive().output
    assert (output / TIDY / "events.out.tfevents.7.0").read_bytes() == before + after
    assert manifest(output / TIDY)["left_out"]["event_records"] == 1


def test_a_cut_event_record_is_searched_too(source, output, archive):
    whole = scalar("ray/tune/loss")
    trial = ray_trial(source / NAME, [1.0])
    write(trial / "events.out.tfevents.7.box", whole + text("notes", "on secret-box now")[:-16])
    archive()
    assert (output / TIDY / "events.out.tfevents.7.0").read_bytes() == whole
