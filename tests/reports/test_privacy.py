import pytest

from analysis_helpers.demo.scenario import Scenario
from analysis_helpers.demo.writing import write_model
from analysis_helpers.reports.notebooks import execute
from analysis_helpers.reports.privacy import redact


@pytest.mark.parametrize(
    "text",
    [
        "Unable to read s3://secret-1/model/x.csv",
        "arn:aws:s3:::secret-1/key",
        "arn:aws:iam::123456789012:role/x",
        "deepracer_123456789012_logs",
        "https://secret-1.s3.us-east-1.amazonaws.com/key",
        "https://s3.us-east-1.amazonaws.com/secret-1/key",
        'Connect timeout on endpoint URL: "http://minio:9000/secret/key"',
        "failed to download: s3_bucket: secret, s3_key: a",
        "{'SAGEMAKER_SHARED_S3_BUCKET': 'secret'}",
        "{&#x27;BUCKET_NAME&#x27;: &#x27;secret&#x27;}",
        "from s3 bucket secret-1 with key a",
    ],
)
def test_what_looks_private_is_hidden(text):
    hidden = redact(text)
    assert "[hidden]" in hidden
    assert "secret" not in hidden
    assert "123456789012" not in hidden


@pytest.mark.parametrize(
    "text",
    [
        "evaluation-20220612082523",
        "a reward of 0.123456789012",
        "Check that the bucket exists.",
        '<img src="data:image/png;base64,AA/123456789012/table+">',
        "<table><tr><td>timetable</td></tr></table>",
    ],
)
def test_the_rest_is_kept(text):
    assert redact(text, ["table"]) == text


def test_a_known_name_is_hidden_wherever_it_stands():
    assert redact("<td>racers holds nothing</td>", ["racers"]) == "<td>[hidden] holds nothing</td>"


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
