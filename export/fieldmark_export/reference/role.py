"""`role` on the dev splits, and on whole sets that were left out of its training."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fieldmark.analysis.evaluation.scores import LabelledPrediction, Scores, score
from fieldmark.engine.features.batch import AccountBatch
from fieldmark.engine.manifest import Manifest
from fieldmark.output.rows import Cell
from fieldmark_client import Prediction
from fieldmark_export.datasets import disputed_ids, load_pan, load_role_sets
from fieldmark_export.examples import Example
from fieldmark_export.languages import post_languages
from fieldmark_export.reference.classes_seen import show_classes_seen
from fieldmark_export.reference.dump import check_dump
from fieldmark_export.reference.fields import check_fields
from fieldmark_export.reference.left_out import save_left_out
from fieldmark_export.reference.metrics import LoadedModel, Metrics, show_table
from fieldmark_export.reference.names import check_businesses, check_compounds, check_scripts
from fieldmark_export.reference.pictures import check_pictures
from fieldmark_export.role.recipe import MIN_COMMON_WORDS
from fieldmark_export.role.synthetic_accounts import GENDERS
from fieldmark_export.role.train import train_role
from fieldmark_export.settings import Run
from fieldmark_export.statements import without_statements
from fieldmark_export.texts import familiar_rows

# Each line is left out of one model. Sets that share a line have little in common.
LEFT_OUT = (
    ("mastodon", "mastodon-organisations", "nsi-brands"),
    ("crowdflower", "tech"),
    ("liu-ruths", "congress"),
    ("humanizr", "pan17-es"),
    ("everypolitician", "germany-bundestag", "germany-speakers", "chile-deputies", "sp500"),
)
# In these, people are labelled as such, and not for want of a gender.
BRAND_OR_PERSON = ("humanizr", "mastodon-organisations", "tech")
# Its people were chosen for looking like organisations, so it cannot stand for a dump.
LOOKALIKES = "mastodon-organisations"
ABLATED = ("covid", "crowdflower", "liu-ruths", "humanizr", "mastodon", "everypolitician", "pan-en")


class ExampleResult(NamedTuple):
    example: Example
    prediction: Prediction


def scorable(examples: Sequence[Example]) -> list[Example]:
    """Without statements, which on Mastodon are the label, and without unknown genders."""
    return [
        replace(each, account=without_statements(each.account))
        for each in examples
        if each.label != "bot" and (each.label != "person" or each.source in BRAND_OR_PERSON)
    ]


def predict_by_source(
    model: LoadedModel, examples: Sequence[Example]
) -> dict[str, list[ExampleResult]]:
    results: dict[str, list[ExampleResult]] = {}
    for each in map(ExampleResult, examples, model.predict(each.account for each in examples)):
        results.setdefault(each.example.source, []).append(each)
    return results


def check_role(run: Run, metrics: Metrics) -> None:
    folder = run.work / "held-out-0"
    branches = train_role(run, held_out=0)
    branches.write(folder / "role")
    branches.write(folder / "twirole", twirole_only=True)
    show_classes_seen(branches.stacker.task, branches.stacker.recipes)
    model = LoadedModel(folder / "role")
    accounts = load_role_sets(run.data, 0).dev
    dev = scorable(accounts + load_pan(run.data, hold_out_dev=True).dev)
    by_source = predict_by_source(model, dev)
    for source, results in by_source.items():
        add_scores(metrics, source, model.manifest, results)
    show_ablation(
        model.manifest, by_source, predict_by_source(LoadedModel(folder / "twirole"), dev)
    )
    check_dump(run, model, [each for each in accounts if each.source == "covid"], metrics)
    check_fields(model, dev, metrics)
    check_scripts(run, model, metrics)
    check_compounds(run, model, metrics)
    check_businesses(model, metrics)
    check_pictures(run, model, metrics)
    check_left_out(run, metrics)


def add_scores(
    metrics: Metrics, name: str, manifest: Manifest, results: Sequence[ExampleResult]
) -> None:
    scores = scores_of(manifest, [(each, each.prediction.probabilities) for each in results])
    metrics.add(f"{name}: accuracy", scores.accuracy, len(results))
    metrics.add(f"{name}: balanced accuracy", scores.balanced_accuracy, len(results))
    metrics.add(f"{name}: calibration error", scores.calibration_error or 0, len(results))
    metrics.add(f"{name}: no label", scores.unanswered / len(results), len(results))
    if name.startswith("pan"):  # As the papers score it.
        hits = [
            bool(own) and max(GENDERS, key=own.__getitem__) == example.label
            for example, prediction in results
            for own in [prediction.probabilities]
        ]
        metrics.add(f"{name}: female against male", np.mean(hits), len(hits))


def check_left_out(run: Run, metrics: Metrics) -> None:
    for sources in LEFT_OUT:
        folder = run.work / f"without-{sources[0]}" / "role"
        train_role(run, held_out=0, without=sources).write(folder)
        model = LoadedModel(folder)
        by_source = predict_by_source(model, left_out_examples(run, sources))
        for source, results in by_source.items():
            if source != LOOKALIKES:
                save_left_out(run, "role", model.manifest, *map(list, zip(*results, strict=True)))
            add_scores(metrics, f"{source}, left out", model.manifest, results)
        if "mastodon" in sources:
            others = in_other_languages(by_source["mastodon"], load_pan(run.data, False).train)
            add_scores(metrics, "mastodon, left out, bios not in English", model.manifest, others)


def left_out_examples(run: Run, sources: Sequence[str]) -> list[Example]:
    everyone = load_role_sets(run.data, None).train + load_pan(run.data, hold_out_dev=False).train
    disputed = disputed_ids(run.data)
    return scorable([e for e in everyone if e.source in sources and e.account.id not in disputed])


def in_other_languages(
    results: Sequence[ExampleResult], authors: Sequence[Example]
) -> list[ExampleResult]:
    """Those whose bio has next to none of the commonest English words."""
    english = [each for each in authors if each.source == "pan-en"]
    words, _ = post_languages(english, MIN_COMMON_WORDS / 2)
    batch = AccountBatch([each.example.account for each in results])
    is_other = ~familiar_rows(batch, replace(words, field="description"))
    return [each for each, other in zip(results, is_other, strict=True) if other]


def scores_of(
    manifest: Manifest, pairs: Sequence[tuple[ExampleResult, Mapping[str, float]]]
) -> Scores:
    labelled = [LabelledPrediction(each.example.label, dict(own)) for each, own in pairs]
    return score(manifest.labels, labelled, manifest.other_labels)


def show_ablation(
    manifest: Manifest,
    whole: dict[str, list[ExampleResult]],
    twirole: dict[str, list[ExampleResult]],
) -> None:
    """A branch is scored on the accounts that it ran on, if those are most of a set."""
    rows: list[list[Cell]] = []
    for branch in manifest.branches:
        rows.append([branch.name])
        for results in (whole[source] for source in ABLATED):
            pairs = [
                (each, each.prediction.branches[branch.name].probabilities)
                for each in results
                if branch.name in each.prediction.branches
            ]
            ran_on_most = 2 * len(pairs) > len(results)
            rows[-1].append(scores_of(manifest, pairs).accuracy if ran_on_most else None)
    for name, by_source in (("twirole", twirole), ("whole", whole)):
        groups = ([(e, e.prediction.probabilities) for e in by_source[s]] for s in ABLATED)
        rows.append([name, *(scores_of(manifest, pairs).accuracy for pairs in groups)])
    show_table(["accuracy", *ABLATED], rows)
