"""Compute the inputs of several models, each thing once and in few calls.

Measures go in one table. Kernels add the sums that were taken out of the branches' graphs, and a
model's input is then a choice of its columns.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fieldmark.engine.arrays import Floats, Offsets
from fieldmark.engine.features.batch import AccountBatch
from fieldmark.engine.features.contents import FIELDS, Field
from fieldmark.engine.features.featurisers import MeasureFeaturiser
from fieldmark.engine.features.fields import token_table
from fieldmark.engine.features.input_table import BranchInput, InputTable
from fieldmark.engine.features.names.name_words import SLOTS, name_words
from fieldmark.engine.features.statements import find_statements
from fieldmark.engine.fusion.graph_split import Source
from fieldmark.engine.fusion.sums import SparseScorer, SparseSum, TreeScorer, TreeSum, Use
from fieldmark.engine.manifest import Manifest
from fieldmark.engine.model import Model, ModelInputs

# What measures and statements read. They are tokenised in one pass with the branches' fields.
USUAL_FIELDS: tuple[Field, ...] = ("raw_name", "description", "names", "posts")


class Placement(NamedTuple):
    """Where a model's inputs are in the table."""

    model: Model
    fused: Offsets  # The columns that its fused graph reads.
    first: int  # The number of its first branch's input.
    context: int  # The input after its branches'.
    end: int  # The inputs between `context` and this one are its `familiar_inputs`.


class Plan:
    """Featurises batches for models that have one alphabet, and their sparse weights in `store`."""

    def __init__(self, models: Sequence[Model], store: Floats) -> None:
        self._alphabet = models[0].manifest.alphabet
        inputs = [each for model in models for each in inputs_of(model.manifest)]
        self._table = InputTable(inputs, self._alphabet)
        self._fields = {*USUAL_FIELDS, *self._table.fields}
        self._sum_columns: dict[SparseSum | TreeSum, range] = {}
        self._uses: dict[str, list[Use]] = {"trees": [], "ngrams": []}
        self._word_uses: dict[bool, list[Use]] = {}  # By whether hyphens join.
        self._placements, first = [], 0
        for model in models:
            fused = list(self._table.add_columns([0]))
            for branch, source in model.fused.sources:
                fused += self._source_columns(source, first + branch)
            context = first + len(model.manifest.branches)
            end = context + 1 + len(model.manifest.familiar_inputs)
            self._placements.append(Placement(model, np.array(fused, np.intp), first, context, end))
            first = end
        trees, ngrams = self._uses.values()
        self._trees = trees and TreeScorer(trees)
        self._ngrams = ngrams and SparseScorer(ngrams, FIELDS, store, rows=1)
        self._words = {
            join: SparseScorer(uses, ["names"], store, rows=SLOTS)
            for join, uses in self._word_uses.items()
        }

    def featurise(self, batch: AccountBatch) -> list[tuple[Model, ModelInputs]]:
        batch = batch.with_alphabet(self._alphabet)
        texts = token_table(batch, *self._fields)
        table, runs = self._table.compute(batch)
        if self._trees:
            self._trees.add_to(table, runs)
        if self._ngrams:
            self._ngrams.add_to(table, runs, texts.tokens, texts.bounds)
        for join, scorer in self._words.items():
            slots = np.arange(SLOTS * batch.size + 1)[None]
            scorer.add_to(table, runs, batch.cached(name_words, join).tokens, slots)
        inputs = []
        for model, fused, first, context, end in self._placements:
            familiar = np.logical_or.reduce(runs[context + 1 : end])
            overrides = familiar, find_statements(model.manifest.statements, batch)
            dense = table.take(fused, axis=1), table.take(self._table.columns[context], axis=1)
            whole = {n: self._table.features(first + n, batch, table, runs) for n in model.unfused}
            inputs.append((model, ModelInputs(*dense, runs[first:context], whole, *overrides)))
        return inputs

    def _source_columns(self, source: Source, number: int) -> list[int]:
        whole = self._table.columns[number]
        if source.sum:
            if source.sum not in self._sum_columns:
                self._sum_columns[source.sum] = self._add_sum(source.sum, source.rows, number)
            whole = np.array(self._sum_columns[source.sum])
        columns: list[int] = whole.reshape(source.rows, -1)[:, source.columns].ravel().tolist()
        return columns

    def _add_sum(self, added: SparseSum | TreeSum, rows: int, number: int) -> range:
        columns = self._table.add_columns(added.bias.tolist() * rows)
        own: Any = self._table.inputs[number].featuriser
        if isinstance(added, TreeSum):
            dense = self._table.columns[number]
            self._uses["trees"].append(Use(added, dense, number, columns.start))
        elif own.kind == "name_words":
            uses = self._word_uses.setdefault(own.join_hyphens, [])
            uses.append(Use(added, own.families, number, columns.start))
        else:
            self._uses["ngrams"].append(Use(added, own.families, number, columns.start))
        return columns


def inputs_of(manifest: Manifest) -> list[BranchInput]:
    """Each branch's input, the combiner's context, and those that tell a familiar language."""
    context = BranchInput(featuriser=manifest.context or MeasureFeaturiser())
    return [*(branch.input for branch in manifest.branches), context, *manifest.familiar_inputs]


def make_plans(models: Sequence[Model], store: Floats) -> list[Plan]:
    """Make a plan for each alphabet, since text that is folded differently shares nothing."""
    by_alphabet: dict[int, list[Model]] = {}
    for model in models:
        by_alphabet.setdefault(model.manifest.alphabet, []).append(model)
    return [Plan(own, store) for own in by_alphabet.values()]
