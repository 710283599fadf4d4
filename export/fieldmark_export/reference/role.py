"""`role` on the dev splits."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fieldmark.analysis.evaluation import Judged, Scores, score
from fieldmark.analysis.rows import Cell
from fieldmark.inference.manifest import Manifest
from fieldmark_client import Prediction
from fieldmark_export.datasets import DEV_SPLITS, ROLE_SETS, load_pan, load_role_sets
from fieldmark_export.examples import Example
from fieldmark_export.reference.pictures import check_pictures
from fieldmark_export.reference.sheet import Served, Sheet, show_table
from fieldmark_export.role.pairing import GENDERS
from fieldmark_export.role.train import train_role
from fieldmark_export.settings import Run

TARGETS = {"crowdflower": 0.79, "liu-ruths": 0.86, "humanizr": 0.91, "congress": 0.95}
PAN_TARGETS = {"pan-en": 0.82, "pan-es": 0.66}


class Answered(NamedTuple):
    example: Example
    whole: Prediction
    twirole: Prediction


def check_role(run: Run, sheet: Sheet) -> None:
    answered = [each for held_out in range(DEV_SPLITS) for each in answer_split(run, held_out)]
    model = Served(run.work / "held-out-0" / "role")
    by_source = {
        source: [each for each in answered if each.example.source == source]
        for source in (*ROLE_SETS, *PAN_TARGETS)
    }
    for source, target in TARGETS.items():
        own = by_source[source]
        scores = scores_of(model.manifest, [(each, each.whole.probabilities) for each in own])
        sheet.add(f"{source}: accuracy", scores.accuracy, len(own), at_least=target)
        limit = 0.05 if source == "crowdflower" else None
        error = scores.calibration_error or 0
        sheet.add(f"{source}: calibration error", error, len(own), at_most=limit)
    for source, target in PAN_TARGETS.items():
        hits = [
            max(GENDERS, key=each.whole.probabilities.__getitem__) == each.example.label
            for each in by_source[source]
        ]
        sheet.add(f"{source}: female against male", np.mean(hits), len(hits), at_least=target)
    show_ablation(model.manifest, by_source)
    check_pictures(run, model, sheet)


def answer_split(run: Run, held_out: int) -> list[Answered]:
    folder = run.work / f"held-out-{held_out}"
    branches = train_role(run, held_out)
    branches.write(folder / "role")
    branches.write(folder / "twirole", twirole_only=True)
    dev = load_role_sets(run.data, held_out).dev
    if held_out:  # Only Congress is too small to judge on the first fifth.
        dev = [example for example in dev if example.source == "congress"]
    else:
        dev += [author for author in load_pan(run.data, True).dev if author.label in GENDERS]
    accounts = [example.account for example in dev]
    whole, twirole = (Served(folder / name).predict(accounts) for name in ("role", "twirole"))
    return list(map(Answered, dev, whole, twirole))


def scores_of(manifest: Manifest, pairs: Sequence[tuple[Answered, Mapping[str, float]]]) -> Scores:
    judged = [Judged(each.example.label, own) for each, own in pairs]
    return score(manifest.labels, judged, manifest.other_labels)


def show_ablation(manifest: Manifest, by_source: dict[str, list[Answered]]) -> None:
    """A branch is scored on the accounts that had its input, if those are most of a set."""
    rows: list[list[Cell]] = []
    for branch in manifest.branches:
        rows.append([branch.name])
        for answered in by_source.values():
            pairs = [
                (each, each.whole.branches[branch.name].probabilities)
                for each in answered
                if branch.name in each.whole.branches
            ]
            most = 2 * len(pairs) > len(answered)
            rows[-1].append(scores_of(manifest, pairs).accuracy if most else None)
    for name in ("twirole", "whole"):
        groups = (
            [(each, getattr(each, name).probabilities) for each in answered]
            for answered in by_source.values()
        )
        rows.append([name, *(scores_of(manifest, pairs).accuracy for pairs in groups)])
    show_table(["accuracy", *by_source], rows)
