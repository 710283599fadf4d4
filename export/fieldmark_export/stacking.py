"""Fit branches, then a combiner on what they say about accounts that they never saw.

The combiner's examples are called the panel. Every branch gives its opinion of each, from a copy
of itself fitted without that example's fold.
"""

import io
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from tqdm import tqdm

from fieldmark.features.batch import AccountBatch
from fieldmark.features.featurisers import Inputs, MeasureFeaturiser, NgramFeaturiser
from fieldmark.inference.evidence import (
    BranchOutput,
    context_features,
    gather_evidence,
    stack_opinions,
)
from fieldmark.inference.manifest import BranchInput, BranchSpec, checksum
from fieldmark.inference.session import Session
from fieldmark_client import Account
from fieldmark_export.examples import Example, fingerprint
from fieldmark_export.files import write_whole
from fieldmark_export.graphs import check_parity
from fieldmark_export.learners.base import Head, Learner, Matrix
from fieldmark_export.learners.linear import sparse_matrix
from fieldmark_export.learners.picture import pooled_features
from fieldmark_export.questions import NOT_ASKED, Floats, Task

FEATURISED_AT_ONCE = 2048
PARITY_ROWS = 1000


@dataclass(frozen=True)
class BranchRecipe:
    name: str
    input: BranchInput
    learner: Learner
    examples: Sequence[Example]
    balanced: bool = False  # Whether to give each pattern of present fields the prior's mix.


@dataclass(frozen=True)
class TrainedBranch:
    spec: BranchSpec
    graphs: dict[str, bytes]
    opinions: BranchOutput  # Of the panel.


@dataclass(frozen=True)
class TrainedCombiner:
    context: MeasureFeaturiser | None
    graph: bytes


@dataclass(frozen=True)
class Table:
    """The examples that have a featuriser's input, and their features."""

    rows: NDArray[np.intp]
    features: Matrix
    examples: Sequence[Example]

    @cached_property
    def folds(self) -> NDArray[np.int64]:
        return np.array([example.fold for example in self.examples])


def pattern_of(account: Account) -> Hashable:
    """Which fields are present, and roughly how many posts. Each data set has its own."""
    texts = (bool(account.name), bool(account.screen_name), bool(account.description))
    counts = (account.HasField("followers"), account.HasField("post_count"))
    posts = len(account.posts)
    return (*texts, *counts, posts > 0, posts > 2, posts > 15)


def batches(examples: Sequence[Example]) -> Iterator[tuple[int, AccountBatch]]:
    for start in range(0, len(examples), FEATURISED_AT_ONCE):
        part = examples[start : start + FEATURISED_AT_ONCE]
        yield start, AccountBatch([example.account for example in part])


def as_matrix(source: BranchInput, inputs: Inputs) -> Matrix:
    if isinstance(source.featuriser, NgramFeaturiser):
        return sparse_matrix(inputs, source.featuriser.width)
    return pooled_features(inputs) if "pixels" in inputs else inputs["features"]


def tabulate(source: BranchInput, examples: Sequence[Example]) -> Table:
    rows, parts = [], []
    for start, batch in batches(examples):
        present, inputs = source.features(batch)
        if len(present):
            rows.append(start + present)
            parts.append(as_matrix(source, inputs))
    features = sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.vstack(parts)
    kept = np.concatenate(rows)
    return Table(kept, features, [examples[row] for row in kept])


@dataclass(frozen=True)
class Stacker:
    task: Task
    panel: Sequence[Example]
    work: Path  # Finished branches are kept here, and reused while nothing about them changes.
    seed: int
    stratum_of: Callable[[Account], Hashable] = pattern_of

    @cached_property
    def panel_fingerprint(self) -> str:
        return fingerprint(self.panel)

    def branch(self, recipe: BranchRecipe) -> TrainedBranch:
        settings = (self.task, self.seed, recipe.input, recipe.learner, recipe.balanced)
        key = f"{settings} {fingerprint(recipe.examples)} {self.panel_fingerprint}"
        saved = self.work / f"{recipe.name}-{checksum(key.encode())[:16]}.npz"
        if saved.exists():
            tqdm.write(f"{recipe.name}: reused", file=sys.stderr)
        else:
            graph, opinions = self._train(recipe)
            content = io.BytesIO()
            np.savez_compressed(content, np.frombuffer(graph, np.uint8), *opinions)
            write_whole(saved, content.getvalue())
        with np.load(saved) as arrays:
            stored, rows, probabilities = arrays.values()
        spec = BranchSpec(
            name=recipe.name,
            input=recipe.input,
            classes=self.task.labels,
            graph=f"{recipe.name}.onnx",
        )
        return TrainedBranch(
            spec, {spec.graph: stored.tobytes()}, BranchOutput(rows, probabilities)
        )

    def combiner(
        self,
        branches: Sequence[TrainedBranch],
        context: MeasureFeaturiser | None,
        learner: Learner,
        balanced: bool = True,
    ) -> TrainedCombiner:
        table = self.evidence(branches, context)
        heads = self.fit(learner, table, balanced)
        graph = learner.export(self.task, heads)
        sample = table.features[:: len(table.rows) // PARITY_ROWS + 1]
        exported = Session(graph).run({"features": sample})
        check_parity("combiner", exported, self.predict(heads, sample), learner.tolerance)
        return TrainedCombiner(context, graph)

    def evidence(
        self, branches: Sequence[TrainedBranch], context: MeasureFeaturiser | None
    ) -> Table:
        known = np.vstack(
            [
                context_features(context, batch).inputs["features"]
                for _, batch in batches(self.panel)
            ]
        )
        outputs = [branch.opinions for branch in branches]
        opinions = stack_opinions(outputs, len(self.panel), len(self.task.labels))
        table, heard = gather_evidence(opinions, known)
        (rows,) = np.nonzero(heard)
        return Table(rows, table[rows], [self.panel[row] for row in rows.tolist()])

    def fit(
        self, learner: Learner, table: Table, balanced: bool, without_fold: int | None = None
    ) -> list[Head]:
        heads = []
        for question in self.task.questions:
            answers = question.answer([example.label for example in table.examples])
            (rows,) = np.nonzero((answers != NOT_ASKED) & (table.folds != without_fold))
            examples = [table.examples[row] for row in rows.tolist()]
            weights: Floats = np.array([example.weight for example in examples])
            if balanced:
                strata = [self.stratum_of(example.account) for example in examples]
                weights = question.balance(answers[rows], weights, strata)
            heads.append(learner.fit(table.features[rows], answers[rows], weights, self.seed))
        return heads

    def predict(self, heads: Sequence[Head], features: Matrix) -> Floats:
        return self.task.combine([head.predict_proba(features) for head in heads])

    def cross_predict(
        self, name: str, learner: Learner, table: Table, asked: Table, balanced: bool
    ) -> NDArray[np.float32]:
        """Each asked row's probabilities, from heads fitted on the table without its fold."""
        probabilities = np.empty((len(asked.rows), len(self.task.labels)), dtype=np.float32)
        for fold in tqdm(np.unique(asked.folds), desc=name, unit="fold"):
            heads = self.fit(learner, table, balanced, without_fold=fold)
            unseen = asked.folds == fold
            probabilities[unseen] = self.predict(heads, asked.features[unseen])
        return probabilities

    def _train(self, recipe: BranchRecipe) -> tuple[bytes, BranchOutput]:
        panel = tabulate(recipe.input, self.panel)
        table = panel if recipe.examples is self.panel else tabulate(recipe.input, recipe.examples)
        opinions = self.cross_predict(recipe.name, recipe.learner, table, panel, recipe.balanced)
        heads = self.fit(recipe.learner, table, recipe.balanced)
        graph = recipe.learner.export(self.task, heads)
        sample = panel.examples[:: len(panel.rows) // PARITY_ROWS + 1]
        _, inputs = recipe.input.features(AccountBatch([example.account for example in sample]))
        source = self.predict(heads, as_matrix(recipe.input, inputs))
        check_parity(recipe.name, Session(graph).run(inputs), source, recipe.learner.tolerance)
        return graph, BranchOutput(panel.rows, opinions)
