"""Fit branches, then a combiner on what they say about accounts that they never saw.

The combiner's examples are called the panel. Every branch gives its opinion of each, from a copy
of itself fitted without that example's fold.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Final

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from tqdm import tqdm

from fieldmark.features.batch import RESHARE_MARK, AccountBatch
from fieldmark.features.featurisers import Inputs, MeasureFeaturiser, NgramFeaturiser
from fieldmark.inference.evidence import (
    BranchOutput,
    context_features,
    gather_evidence,
    stack_branch_scores,
)
from fieldmark.inference.manifest import BranchInput, BranchSpec
from fieldmark.runtime import Session
from fieldmark_client import Account
from fieldmark_export.examples import FOLDS, Example, fingerprint, script_group
from fieldmark_export.files import kept
from fieldmark_export.graphs import check_parity
from fieldmark_export.learners.base import Encoder, Head, Learner, Matrix
from fieldmark_export.learners.linear import sparse_matrix
from fieldmark_export.learners.picture import pooled_features
from fieldmark_export.questions import NOT_ASKED, Floats, Task

FEATURISED_AT_ONCE = 2048
PARITY_ROWS = 1000
OPTIONAL_FIELDS: Final = ("followers", "post_count", "listed_count", "created_at")


@dataclass(frozen=True)
class BranchRecipe:
    name: str
    input: BranchInput
    learner: Learner
    examples: Sequence[Example]
    balanced: bool = False  # Whether to give each pattern of present fields the prior's mix.
    # For an input that was itself chosen from labelled data: its choice without each fold.
    inputs_by_fold: Sequence[BranchInput] = ()
    # For a learner with a part that was fitted beforehand: the same, with that part fitted on all.
    final_learner: Learner | None = None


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

    @cached_property
    def sources(self) -> NDArray[np.str_]:
        return np.array([example.source for example in self.examples])

    @cached_property
    def weights(self) -> Floats:
        return np.array([example.weight for example in self.examples])

    @cached_property
    def strata(self) -> list[Hashable]:
        return [pattern_of(example.account) for example in self.examples]


def pattern_of(account: Account) -> Hashable:
    """Which fields are present, roughly how many posts, and the name's script.

    Each data set has its own, so none of them may count as evidence.
    """
    texts = (bool(account.name), bool(account.screen_name), bool(account.description))
    counts = (account.HasField(name) for name in OPTIONAL_FIELDS)
    posts = len(account.posts)
    only_reshares = all(RESHARE_MARK.match(post.text) for post in account.posts)
    amount = (posts > 0, posts > 2, posts > 15, only_reshares)
    return (*texts, *counts, *amount, script_group(account.name))


def batches(examples: Sequence[Example]) -> Iterator[tuple[int, AccountBatch]]:
    for start in range(0, len(examples), FEATURISED_AT_ONCE):
        part = examples[start : start + FEATURISED_AT_ONCE]
        yield start, AccountBatch([example.account for example in part])


def as_matrix(source: BranchInput, inputs: Inputs, learner: Learner | None = None) -> Matrix:
    if isinstance(learner, Encoder):
        return learner.encode(inputs)
    if isinstance(source.featuriser, NgramFeaturiser):
        return sparse_matrix(inputs, source.featuriser.width)
    return pooled_features(inputs) if "pixels" in inputs else inputs["features"]


def tabulate(
    source: BranchInput, examples: Sequence[Example], learner: Learner | None = None
) -> Table:
    rows, parts = [], []
    for start, batch in batches(examples):
        present, inputs = source.features(batch)
        if len(present):
            rows.append(start + present)
            parts.append(as_matrix(source, inputs, learner))
    features = sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.vstack(parts)
    present = np.concatenate(rows)
    return Table(present, features, [examples[row] for row in present])


@dataclass(frozen=True)
class Stacker:
    task: Task
    panel: Sequence[Example]
    work: Path  # Finished branches are kept here, and reused while nothing about them changes.
    seed: int
    # Per source, a fold whose branches see none of it. Its examples in that fold of the panel
    # then show the combiner how far each branch carries over to a new data set.
    unseen_in: Mapping[str, int] = field(default_factory=dict)

    @cached_property
    def panel_fingerprint(self) -> str:
        return fingerprint(self.panel)

    def branch(self, recipe: BranchRecipe) -> TrainedBranch:
        sources = sorted({example.source for example in recipe.examples})
        settings = (self.task, self.seed, recipe.input, recipe.learner, recipe.balanced)
        key = f"{settings} {[*map(self.unseen_in.get, sources)]} {fingerprint(recipe.examples)}"
        graph, opinions = kept(
            self.work / recipe.name, key + self.panel_fingerprint, lambda: self._train(recipe, key)
        )
        spec = BranchSpec(
            name=recipe.name,
            input=recipe.input,
            classes=self.task.labels,
            graph=f"{recipe.name}.onnx",
        )
        return TrainedBranch(spec, {spec.graph: graph}, opinions)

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
        opinions = stack_branch_scores(outputs, len(self.panel), len(self.task.labels))
        table, heard = gather_evidence(opinions, known)
        (rows,) = np.nonzero(heard)
        return Table(rows, table[rows], [self.panel[row] for row in rows.tolist()])

    def fit(
        self, learner: Learner, table: Table, balanced: bool, without_fold: int | None = None
    ) -> list[Head]:
        heads = []
        for question in self.task.questions:
            answers = question.answer([example.label for example in table.examples])
            (rows,) = np.nonzero((answers != NOT_ASKED) & self._seen(table, without_fold))
            weights = table.weights[rows]
            if balanced:
                strata = [table.strata[row] for row in rows.tolist()]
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

    def _seen(self, table: Table, without_fold: int | None) -> NDArray[np.bool_]:
        unseen = [source for source, fold in self.unseen_in.items() if fold == without_fold]
        seen: NDArray[np.bool_] = (table.folds != without_fold) & ~np.isin(table.sources, unseen)
        return seen

    def _fit_folds(self, recipe: BranchRecipe) -> dict[int | None, list[Head]]:
        """The heads without each fold, and under None those that saw every fold."""
        heads = {}
        table = tabulate(recipe.input, recipe.examples, recipe.learner)
        for fold in tqdm([None, *range(FOLDS)], desc=recipe.name, unit="fit"):
            if recipe.inputs_by_fold and fold is not None:
                table = tabulate(recipe.inputs_by_fold[fold], recipe.examples, recipe.learner)
            heads[fold] = self.fit(recipe.learner, table, recipe.balanced, without_fold=fold)
        return heads

    def _train(self, recipe: BranchRecipe, key: str) -> tuple[bytes, BranchOutput]:
        heads = kept(self.work / f"{recipe.name}-heads", key, lambda: self._fit_folds(recipe))
        rows, opinions = [], []
        for fold in range(FOLDS):
            source = recipe.inputs_by_fold[fold] if recipe.inputs_by_fold else recipe.input
            own = [row for row, example in enumerate(self.panel) if example.fold == fold]
            for start, batch in batches([self.panel[row] for row in own]):
                present, inputs = source.features(batch)
                if len(present):
                    rows += [own[start + row] for row in present.tolist()]
                    features = as_matrix(source, inputs, recipe.learner)
                    opinions.append(self.predict(heads[fold], features))
        order = np.argsort(rows)
        output = BranchOutput(np.array(rows)[order], np.vstack(opinions, dtype=np.float32)[order])

        learner = recipe.final_learner or recipe.learner
        graph = learner.export(self.task, heads[None])
        sample = output.rows[:: len(rows) // PARITY_ROWS + 1].tolist()
        _, inputs = recipe.input.features(AccountBatch([self.panel[row].account for row in sample]))
        expected = self.predict(heads[None], as_matrix(recipe.input, inputs, learner))
        check_parity(recipe.name, Session(graph).run(inputs), expected, learner.tolerance)
        return graph, output
