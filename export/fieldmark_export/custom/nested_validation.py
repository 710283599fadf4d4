"""Nested cross-validation: branch outputs with a fold left out of every training step."""

from collections.abc import Collection, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from fieldmark.inference.evidence import BranchOutput
from fieldmark_export.examples import FOLDS
from fieldmark_export.learners.base import Learner
from fieldmark_export.questions import Floats
from fieldmark_export.stacking import BranchRecipe, Stacker, Table, tabulate


def subset(table: Table, wanted: NDArray[np.bool_]) -> Table:
    (kept,) = np.nonzero(wanted)
    examples = [table.examples[row] for row in kept.tolist()]
    return Table(table.rows[kept], table.features[kept], examples)


def predict_without(
    folds: Collection[int], stacker: Stacker, learner: Learner, table: Table, asked: Table
) -> tuple[NDArray[np.intp], Floats]:
    """The asked table's positions in these folds, and their probabilities from all the others."""
    (unseen,) = np.nonzero(np.isin(asked.folds, list(folds)))
    if not len(unseen):
        return unseen, np.empty((0, len(stacker.task.labels)))
    heads = stacker.fit(learner, subset(table, ~np.isin(table.folds, list(folds))), balanced=False)
    return unseen, stacker.predict(heads, asked.features[unseen])


def nested_outputs(
    stacker: Stacker, recipe: BranchRecipe, folds: Sequence[int], known: BranchOutput | None
) -> dict[int, BranchOutput]:
    """For each of these folds, the branch's outputs on the panel, trained without that fold.

    A row of another fold is predicted without its own fold too. Otherwise the combiner would learn
    the scored fold's labels through them. `known` are the plain out-of-fold outputs, if any.
    """
    panel = tabulate(recipe.input, stacker.panel)
    table = panel if recipe.examples is stacker.panel else tabulate(recipe.input, recipe.examples)

    @cache
    def without(*left_out: int) -> tuple[NDArray[np.intp], Floats]:
        if known and len(left_out) == 1:
            (unseen,) = np.nonzero(panel.folds == left_out[0])
            return unseen, known.probabilities[unseen]
        return predict_without(left_out, stacker, recipe.learner, table, panel)

    outputs = {}
    for fold in tqdm(folds, desc=f"{recipe.name}: validating", unit="fold"):
        probabilities = np.empty((len(panel.rows), len(stacker.task.labels)), dtype=np.float32)
        for other in range(FOLDS):
            unseen, own = without(*sorted({fold, other}))
            wanted = panel.folds[unseen] == other
            probabilities[unseen[wanted]] = own[wanted]
        outputs[fold] = BranchOutput(panel.rows, probabilities)
    return outputs


def joined(outputs: Sequence[BranchOutput]) -> BranchOutput:
    return BranchOutput(*map(np.concatenate, zip(*outputs, strict=True)))
