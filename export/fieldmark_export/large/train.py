"""Train the parts of `role-large` that ship: a head for each encoder, and the correction."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from tqdm import trange

from fieldmark.common.session import Session
from fieldmark.engine.arrays import Floats
from fieldmark.engine.features.feeds import joined_text
from fieldmark_export.datasets import load_role_sets
from fieldmark_export.examples import FOLDS, Example
from fieldmark_export.files import write_atomically
from fieldmark_export.large import heads
from fieldmark_export.large.build import CORRECTION, MEASURED, PROFILE, SAME_LANGUAGES
from fieldmark_export.pictures.sets import CLASSES, REAL, Picture, load_pictures
from fieldmark_export.role.train import train_role
from fieldmark_export.settings import Run
from fieldmark_export.shared_recipe import COMBINER_CONTEXT
from fieldmark_export.splits import bucket_of
from fieldmark_export.statements import without_statements
from fieldmark_export.teachers.text import text_vectors

MADE_UP_STEP = 5  # The encoder is slow, so it reads only one in so many of the made-up profiles.
OLDER, FACES_PER_GROUP = ("50-59", "60-69", "more than 70"), 60
FACE_WEIGHT = 0.4  # They are most of the pictures, and tight crops, which few avatars are.
PICTURE_STRENGTH = 15  # scikit-learn's C.


def text_of(example: Example) -> str:
    return joined_text(example.account, PROFILE.fields, PROFILE.separator)


def vectors_of(run: Run, examples: Sequence[Example]) -> Floats:
    return text_vectors(list(map(text_of, examples)), run.encode_texts, run.work).astype(np.float32)


class LargeTrainer:
    """Learns from the set that fitted `role`'s combiner, without the dev splits."""

    def __init__(self, run: Run) -> None:
        self._run, role = run, train_role(run, held_out=0)
        branches, combiner = role.twirole + role.own, run.work / "held-out-0/role/combiner.onnx"
        table = role.stacker.evidence(branches, COMBINER_CONTEXT)
        (gate,) = (branch for branch in branches if branch.spec.name == SAME_LANGUAGES)
        real = set(map(text_of, unstated(load_role_sets(run.data, 0).train)))
        texts = map(text_of, table.examples)
        is_read = np.array([text in real or not bucket_of(text, MADE_UP_STEP) for text in texts])
        (rows,) = np.nonzero(is_read & np.isin(table.rows, gate.out_of_fold.rows))
        self._examples = [table.examples[row] for row in rows.tolist()]
        self._role = Session(combiner).run({"features": table.features[rows]})
        self._vectors = vectors_of(run, self._examples)

    def text_head(self, without: Collection[str] = (), added: Sequence[Example] = ()) -> bytes:
        """Fit the head without some sources, or with more examples."""
        rows = [row for row, each in enumerate(self._examples) if each.source not in without]
        examples, vectors = [self._examples[row] for row in rows], self._vectors[rows]
        if added:
            examples, vectors = (
                [*examples, *added],
                np.vstack([vectors, vectors_of(self._run, added)]),
            )
        layers = heads.fit_network(vectors, examples, heads.TEXT_HEAD, self._run.seed)
        return heads.head_graph(layers, vectors)

    @cached_property
    def correction(self) -> bytes:
        """It is fitted on what `role`'s branches and the head say of folds that they never saw."""
        folds, seed = np.array([each.fold for each in self._examples]), self._run.seed
        text = np.empty_like(self._role)
        for fold in trange(FOLDS, desc="text head", unit="fit"):
            seen = [each for each in self._examples if each.fold != fold]
            layers = heads.fit_network(self._vectors[folds != fold], seen, heads.TEXT_HEAD, seed)
            logits = heads.logits_of(layers, self._vectors[folds == fold])
            text[folds == fold] = softmax(logits, axis=1)
        return heads.fit_correction(self._role, heads.evidence_of(text), self._examples, seed)

    def write(self, folder: Path, added: Sequence[Example] = (), **measured: Any) -> None:
        files = {
            "sentence.onnx": self.text_head(added=added),
            "picture.onnx": picture_head(self._run),
            CORRECTION: self.correction,
            MEASURED: json.dumps(measured, indent=2, default=dict).encode() + b"\n",
        }
        for name, content in files.items():
            write_atomically(folder / name, content)


def unstated(examples: Sequence[Example]) -> list[Example]:
    return [replace(each, account=without_statements(each.account)) for each in examples]


def picture_head(run: Run) -> bytes:
    pictures = head_pictures(run)
    vectors = run.embed_pictures([each.data for each in pictures], run.work).astype(np.float32)
    head = LogisticRegression(C=PICTURE_STRENGTH, max_iter=500, class_weight="balanced")
    weights = [FACE_WEIGHT if each.source == "faces" else 1 for each in pictures]
    head.fit(vectors, [CLASSES.index(each.label) for each in pictures], sample_weight=weights)
    return heads.head_graph([(head.coef_.T, head.intercept_)], vectors)


def head_pictures(run: Run) -> list[Picture]:
    """The encoder is slow and needs few examples, so they are mostly the small `tune` part.

    Faces of every group are added, since with few it takes Black and older women for men.
    """
    tune, faces = run.labelled_pictures("tune"), defaultdict(list)
    pictures = [each for each in tune if each.source in REAL]
    pictures += [each for each in tune if each.source not in REAL][::2]
    for each in (each for each in load_pictures(run.data) if each.part == "train"):
        if each.source == "speakers":
            pictures.append(each)
        elif each.source == "faces":
            faces[each.race, each.label, each.age in OLDER].append(each)
    return pictures + [face for group in faces.values() for face in group[:FACES_PER_GROUP]]


def train_role_large(run: Run, folder: Path, **measured: Any) -> None:
    """The text head that ships also learns from the dev accounts, as `role`'s branches do."""
    dev = [each for each in unstated(load_role_sets(run.data, 0).dev) if text_of(each)]
    LargeTrainer(run).write(folder, dev, **measured)
