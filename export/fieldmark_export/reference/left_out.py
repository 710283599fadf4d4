"""Save a model's results on a set that it never saw, for the calibration of shares."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fieldmark.common.errors import FieldmarkError
from fieldmark.engine.manifest import Manifest
from fieldmark_client import Prediction
from fieldmark_export.examples import Example
from fieldmark_export.priors import PRIORS
from fieldmark_export.settings import Run
from fieldmark_export.share_calibration import LeftOutSet, fit_share_calibration, load_left_out


def save_left_out(
    run: Run,
    model: str,
    manifest: Manifest,
    examples: Sequence[Example],
    predictions: Sequence[Prediction],
) -> None:
    save_results(run.left_out_folder(model), manifest, examples, predictions)


def save_results(
    folder: Path, manifest: Manifest, examples: Sequence[Example], predictions: Sequence[Prediction]
) -> None:
    """The examples are of one source."""
    LeftOutSet(
        examples[0].source,
        np.array([example.label for example in examples]),
        np.array(
            [[p.probabilities.get(name, np.nan) for name in manifest.labels] for p in predictions]
        ),
        np.array([prediction.reason for prediction in predictions]),
        np.array([len(example.account.posts) for example in examples], dtype=np.float64),
    ).save(folder)


def measured_fields(run: Run, model: str) -> dict[str, Any]:
    """What `reference` measured for a model, as fields of its manifest."""
    if not run.scores_file(model).exists():
        raise FieldmarkError(f"{model} has not been measured in {run.work}; run `reference` first")
    prior, sets = PRIORS[model.removesuffix("-large")], load_left_out(run.left_out_folder(model))
    return {
        "scores": json.loads(run.scores_file(model).read_bytes()),
        "share_calibration": fit_share_calibration(list(prior), list(prior.values()), sets),
    }
