"""`fieldmark evaluate`."""

import csv
import io
import json

import pytest
from support import run, written

from fieldmark.analysis.evaluation import calibration_error


def test_evaluate_counts_hits_misses_and_silence(tmp_path):
    ann, tom = {"name": "Maria Quill"}, {"name": "Thomas Quill"}
    records = [ann | {"label": " Female"}, ann | {"label": "male"}, tom | {"label": "male"}]
    path = written(tmp_path / "a", *records, {"id": "1", "label": "male"}, ann | {"label": "cat"})
    outcome = run("evaluate", path, "--model", "role", "--format", "jsonl")
    scores = json.loads(outcome.stdout)
    assert (scores["accounts"], scores["unanswered"], scores["accuracy"]) == (4, 1, 0.5)
    assert scores["confusion"]["male"] == {"brand": 0, "female": 1, "male": 1, "(none)": 1}
    assert scores["classes"]["female"]["precision"] == 0.5
    assert "a:5" in outcome.stderr


def test_evaluate_scores_person_as_either_gender(tmp_path):
    people = [{"name": name, "label": "person"} for name in ("Maria Quill", "Thomas Quill")]
    outcome = run(
        "evaluate", written(tmp_path / "a", *people), "--model", "role", "--format", "csv"
    )
    rows = list(csv.DictReader(io.StringIO(outcome.stdout)))
    assert [(row["class"], row["accuracy"]) for row in rows] == [
        ("brand", "1.0"),
        ("person", "1.0"),
    ]


def test_evaluate_needs_labels(tmp_path):
    outcome = run("evaluate", written(tmp_path / "a", {"id": "1", "label": 7}), "--model", "role")
    assert outcome.exit_code == 1
    assert "one of brand, female, male, person" in outcome.stderr


def test_calibration_error_weighs_bins_by_size():
    error = calibration_error([0.95, 0.95, 1.0, 0.55], [True, False, True, True])
    assert error == pytest.approx((0.9 + 0.45) / 4)


def test_evaluate_at_a_threshold(tmp_path):
    feed = {"text": "Senior Engineer: Leeds - Full Time https://example.org #jobs", "label": "bot"}
    path = written(tmp_path / "a", feed, {"text": "@sam haha I know", "label": "female"})

    def scores(threshold):
        options = ["--model", "bot", "--threshold", threshold, "--format", "jsonl"]
        return json.loads(run("evaluate", path, *options).stdout)

    assert [scores(threshold)["accuracy"] for threshold in (0, 0.15, 1)] == [0.5, 1, 0.5]
    assert scores(0)["auc"] == 1
