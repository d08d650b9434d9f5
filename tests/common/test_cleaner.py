import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis_helpers.common.privacy import Cleaner, secrets_in

# Made up, and put together here so that no scanner takes them for real.
AWS_ID, AWS_SECRET = "AKIA" + "Q7" * 8, "aB3/xY9+" * 5


@pytest.mark.parametrize(
    ("text", "private"),
    [
        ("Unable to read s3://{}/model/x.csv", "racers"),
        ("arn:aws:s3:::{}/key", "racers"),
        ("https://{}.s3.us-east-1.amazonaws.com/key", "racers"),
        ("https://s3.us-east-1.amazonaws.com/{}/key", "racers"),
        ('Connect timeout on endpoint URL: "http://minio:9000/{}/key"', "racers"),
        ("failed to download: s3_bucket: {}, s3_key: a", "racers"),
        ("'SAGEMAKER_SHARED_S3_BUCKET': '{}'", "racers"),
        ("from s3 bucket {} with key a", "racers-1"),
        ("arn:aws:iam::{}:role/x", "123456700000"),
        ("deepracer_{}_logs", "123456789012"),
        ("a model {} episode 19", "123456789012"),
        ("sample-{}", "123456789012"),
        ("denied for {}.", "1234-5678-9012"),
        ("No such file: '/home/{}/x.py'", "alice"),
        ("logs.tar.gz/home/{}/x.log", "alice"),
        ("home/{}/x.log", "alice"),
        ("/mnt/c/Users/{}/x", "alice"),
        (r"C:\Users\{}\x", "Alice Smith"),
        (r"C:\\Users\\{}\\x", "alice"),
        ("The key {} is not valid", AWS_ID),
        ("signed with {}.", AWS_SECRET),
        ("Error: password={} was refused", "hunter2"),
        ("password: {} was refused", "Hunter"),
        ("AWS_SECRET_ACCESS_KEY: {}", "abc"),
        ('"apiKey": "{}", "lr": 1', "two words"),
        ("train.py --wandb-api-key {} --lr 1", "abc"),
        ("https://x.example/a?X-Amz-Signature={}&b=1", "abc123"),
        ("postgres://{}@db/x", "me:p@ss"),
        ("sent Bearer {}", "abc123def456"),
        ("using {}", "hf_" + "aB" * 15),
        ("write to {}.", "alice@example.com"),
    ],
)
def test_the_private_part_of_a_text_is_hidden_and_no_more(text, private):
    cleaner = Cleaner()
    assert cleaner.text(text.format(private)) == text.format("[hidden]")
    assert cleaner.text(text.format("[hidden]")) == text.format("[hidden]")
    assert cleaner.hidden.total() == 1


@pytest.mark.parametrize(
    "text",
    [
        "evaluation-20220612082523",
        "model-202206120825",
        "a reward of 0.123456789012",
        "after 123456789012 steps, timesteps_total=123456789012, of 100000000000",
        "0a1b2c3d-1234-5678-9012-123456789012",
        "commit " + "0123abcd" * 5,
        "Check that the bucket exists.",
        "ExpiredToken: The provided token has expired.",
        "max_tokens=512, tokenizer: gpt2, eos_token='</s>', token=None, time_per_token=0.2",
        "/opt/ml/model/checkpoints/iteration/0001",
        "Basic configuration, version 1.10.2.3, on 10-01-24-1",
    ],
)
def test_ordinary_text_is_kept(text):
    assert Cleaner().text(text) == text


def test_secret_settings_are_hidden_at_any_depth_and_listed():
    cleaner = Cleaner()
    config = {
        "env": [{"HF_TOKEN": "a", "lr": 0.1}],
        "wandb": {"key": "b"},
        "db/password": 1234,
        "credentials": {"user": "c"},
        "account_id": 123456789012,
        "note": f"use {AWS_ID}",
    }
    assert cleaner.settings(config) == {
        "env": [{"HF_TOKEN": "[hidden]", "lr": 0.1}],
        "wandb": {"key": "[hidden]"},
        "db/password": "[hidden]",
        "credentials": {"user": "[hidden]"},
        "account_id": "[hidden]",
        "note": "use [hidden]",
    }
    assert {"env/HF_TOKEN", "wandb/key", "note"} < cleaner.hidden_settings
    assert cleaner.summary() == "5 secrets and 1 account number"
    assert config["wandb"] == {"key": "b"}


def test_a_secret_setting_goes_from_other_text_too():
    names = secrets_in({"a": [{"api_key": "k3y-k3y"}], "password": "1", "env": "CartPole"})
    assert Cleaner(names).text("CartPole_1_k3y-k3y_2025") == "CartPole_1_[hidden]_2025"


def test_ordinary_settings_are_kept():
    config = {
        **{"max_tokens": 512, "tokenizer": "gpt2", "pad_token": "<pad>", "use_auth_token": True},
        **{"env": "pong", "name": "PPO_pong-v4", "head": "linear", "obs_key": "state"},
        **{"steps": 123456789012, "stop": "123456789012", "api_key": None, "bucket": 8},
        **{"loss": float("nan"), "secret_goal": "left", "account": "savings"},
    }
    cleaner = Cleaner(hosts=["pong"])
    assert repr(cleaner.settings(config)) == repr(config)
    assert (cleaner.summary(), cleaner.hidden_settings) == ("", set())


def test_a_host_is_hidden_where_it_means_the_machine():
    cleaner = Cleaner(hosts=["pong", "lab-7"])
    assert cleaner.settings({"hostname": "pong"}) == {"hostname": "HOST"}
    text = "me@{0} {0}:6379 events.out.tfevents.17.{0} run_{1}_a {2}"
    assert cleaner.text(text.format("pong", "lab-7", "10.0.3.4")) == text.format(*["HOST"] * 3)


def test_a_bucket_or_racer_named_by_a_common_word_garbles_no_sentence():
    cleaner = Cleaner(["training", "A", ""])
    assert cleaner.text("A training job in s3://training") == "A training job in s3://[hidden]"


def test_keys_that_are_hidden_alike_stay_apart():
    cleaned = Cleaner().settings({"/home/ann": 1, "/home/bob": 2})
    assert cleaned == {"/home/[hidden] (1)": 1, "/home/[hidden] (2)": 2}


def test_a_page_keeps_its_tags_styles_and_pictures():
    page = (
        '<style>table {{}}</style><img src="data:image/png;base64,AA/123456789012/table+">'
        '<table><td title="{0}">timetable &lt;b&gt; {0} &#x27;BUCKET&#x27;: &#x27;{0}&#x27;</td>'
    )
    assert Cleaner(["table"]).html(page.format("table")) == page.format("[hidden]")


PARTS = ["s3://", "/home/", "token", "=", ": ", "'", "me", "@", "a.io", "123456789012", "\n", "/"]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PARTS) | st.text(max_size=3), max_size=12).map("".join))
def test_a_key_goes_whatever_surrounds_it(text):
    assert AWS_ID not in Cleaner().text(f"{text} {AWS_ID} {text}")


def test_a_secret_after_its_option_in_a_list_of_arguments_is_hidden():
    given = {"args": ["--api-key", "hunter2hunter2", "--lr", "0.1", "--auth", "--quiet"]}
    cleaned = ["--api-key", "[hidden]", "--lr", "0.1", "--auth", "--quiet"]
    assert Cleaner().settings(given) == {"args": cleaned}
