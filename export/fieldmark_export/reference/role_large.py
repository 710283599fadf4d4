"""`role-large` beside `role`, on the dev splits and on sets that both were trained without.

It uses the models that the check of `role` left in the work folder.
"""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np

from fieldmark.common.session import Session
from fieldmark_client import Account, Prediction
from fieldmark_export.datasets import load_pan, load_role_sets
from fieldmark_export.large.build import SAME_LANGUAGES, build_role_large
from fieldmark_export.large.heads import evidence_of
from fieldmark_export.large.train import LargeTrainer, vectors_of
from fieldmark_export.pictures.sets import load_pictures
from fieldmark_export.priors import PRIORS
from fieldmark_export.reference import role
from fieldmark_export.reference.left_out import save_left_out
from fieldmark_export.reference.metrics import LoadedModel, Metrics
from fieldmark_export.reference.names import check_businesses
from fieldmark_export.reference.pictures import check_real_avatars, show_errors_by_group
from fieldmark_export.reference.role import ExampleResult
from fieldmark_export.reference.shares import outcomes_by_mixture, summary
from fieldmark_export.settings import Run
from fieldmark_export.share_calibration import load_left_out

BySource = dict[str, list[ExampleResult]]

MIN_ERRORS = 10  # Of `role` on a set, for a ratio of errors to mean anything.


def check_role_large(run: Run, metrics: Metrics) -> None:
    trainer, folder = LargeTrainer(run), run.work / "held-out-0"
    trainer.write(folder / "role-large-parts", scores={}, share_calibration=None)
    check_left_out(run, trainer, metrics)
    check_shares(run, metrics)
    build_role_large(folder / "role-large", folder / "role", folder / "role-large-parts")
    small, large = (LoadedModel(folder / name) for name in ("role", "role-large"))
    dev = role.scorable(load_role_sets(run.data, 0).dev + load_pan(run.data, True).dev)
    add_gains(metrics, "", large, *(role.predict_by_source(m, dev) for m in (small, large)))
    check_businesses(large, metrics)
    check_real_avatars(run, large, metrics)
    faces = [
        each for each in load_pictures(run.data) if (each.source, each.part) == ("faces", "dev")
    ]
    predictions = large.predict(Account(avatar=face.data) for face in faces)
    hits = [own.label == face.label for own, face in zip(predictions, faces, strict=True)]
    metrics.add("picture: FairFace val", np.mean(hits), len(hits))
    show_errors_by_group(faces, hits)


def add_gains(
    metrics: Metrics, suffix: str, model: LoadedModel, before: BySource, after: BySource
) -> None:
    gains = []
    for source, results in after.items():
        role.add_scores(metrics, source + suffix, model.manifest, results)
        old, new = (
            role.scores_of(model.manifest, [(e, e.prediction.probabilities) for e in own]).accuracy
            for own in (before[source], results)
        )
        metrics.add(f"{source}{suffix}: gain over role", new - old, len(results))
        has_profiles = any(SAME_LANGUAGES in each.prediction.branches for each in results)
        if has_profiles and (1 - old) * len(results) >= MIN_ERRORS:
            gains.append((new - old) / (1 - old))
    metrics.add(f"sets of profiles{suffix}: errors removed", np.mean(gains), len(gains))


def check_left_out(run: Run, trainer: LargeTrainer, metrics: Metrics) -> None:
    """From the encoder's stored vectors, since running it on every account would take an hour."""
    before: BySource = {}
    after: BySource = {}
    for sources in role.LEFT_OUT:
        model = LoadedModel(run.work / f"without-{sources[0]}" / "role")
        head = Session(trainer.text_head(without=sources))
        examples = [e.edited(["avatar"]) for e in role.left_out_examples(run, sources)]
        for source, results in role.predict_by_source(model, examples).items():
            predictions = corrected(run, model, results, head, Session(trainer.correction))
            own = [each.example for each in results]
            before[source], after[source] = results, list(map(ExampleResult, own, predictions))
            if source != role.LOOKALIKES:
                save_left_out(run, "role-large", model.manifest, own, predictions)
    add_gains(metrics, ", left out", model, before, after)


def check_shares(run: Run, metrics: Metrics) -> None:
    sets = load_left_out(run.left_out_folder("role-large"))
    outcomes = [
        each for *_, own in outcomes_by_mixture(PRIORS["role"], sets, run.seed) for each in own
    ]
    for each in summary(outcomes):
        metrics.add(f"shares: {each.name}", each.value, each.dumps)


def corrected(
    run: Run, model: LoadedModel, results: Sequence[ExampleResult], head: Session, graph: Session
) -> list[Prediction]:
    """`role`'s predictions, with those that have a label corrected by the text encoder."""
    predictions, labels = [deepcopy(each.prediction) for each in results], model.manifest.labels
    rows = [row for row, p in enumerate(predictions) if p.label and SAME_LANGUAGES in p.branches]
    if rows:
        text = head.run({"features": vectors_of(run, [results[row].example for row in rows])})
        own = np.array(
            [[predictions[r].probabilities[n] for n in labels] for r in rows], np.float32
        )
        inputs = {"role": own, "text": evidence_of(text), "ran": np.ones_like(own[:, :1])}
        for row, new in zip(rows, graph.run(inputs).tolist(), strict=True):
            predictions[row].probabilities.update(zip(labels, new, strict=True))
    return predictions
