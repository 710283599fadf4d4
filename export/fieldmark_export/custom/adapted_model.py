"""A base model's branches and the user's, under a combiner that corrects the base's.

It keeps the base's labels whichever of them the user has, since the base's graphs and its
statements answer in those.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from fieldmark.analysis.evaluation.scores import LabelledPrediction, OtherLabels
from fieldmark.common.errors import FieldmarkError
from fieldmark.common.session import Session
from fieldmark.engine.decision import NO_LABEL, REASONS, decide
from fieldmark.engine.features.batch import AccountBatch
from fieldmark.engine.features.input_table import table_for
from fieldmark.engine.features.statements import find_statements
from fieldmark.engine.manifest import BranchSpec, read_manifest
from fieldmark_export.custom.base_languages import AdaptedLanguages
from fieldmark_export.custom.correction import Columns, Correction
from fieldmark_export.custom.dataset import MIN_FOLDS, Dataset, plain_task
from fieldmark_export.custom.nested_validation import joined, subset
from fieldmark_export.custom.plan import plan_branches
from fieldmark_export.examples import Example
from fieldmark_export.folder import model_files
from fieldmark_export.graphs import GraphBuilder, check_parity
from fieldmark_export.stacking import (
    BranchOutput,
    FeatureTable,
    Stacker,
    TrainedBranch,
    TrainedCombiner,
    batches,
    context_features,
)
from fieldmark_export.statements import without_statements
from fieldmark_export.task import Floats

OWN = "own_"  # Keeps the user's branches and files apart from the base's.
TOLERANCE = 1e-4


class AdaptedModel:
    def __init__(
        self, dataset: Dataset, plain_text: bool, seed: int, work: Path, base: Path
    ) -> None:
        self._dataset = dataset
        self._folder = base
        manifest = read_manifest(base)
        languages = AdaptedLanguages(manifest, dataset.examples)
        self._base = manifest.model_copy(update={"least_confidence": languages.least_confidence})
        self.labels = manifest.labels
        self.other_labels: OtherLabels = manifest.other_labels
        unstated = replace(dataset, examples=self._without_statements(dataset.examples))
        self.plan = plan_branches(unstated, plain_text, seed, languages.of_field)
        self.stacker = Stacker(dataset.task, self.plan.combiner_set, work, seed)
        self._base_branches = self._run_base()
        # A branch's label spreads evenly over the base's labels that agree with it.
        agreeing = self._agreeing(dataset.task.labels)
        self._spread = (agreeing / agreeing.sum(axis=1, keepdims=True)).astype(np.float32)

    def predict_fold(self, branches: Sequence[TrainedBranch], fold: int) -> BranchOutput:
        """That fold's rows of the combiner set, from a combiner fitted on the others."""
        table, correction = self._evidence(branches), self._correction(branches)
        held = table.folds == fold
        if not held.any():
            return BranchOutput(table.rows[held], np.empty((0, len(self.labels)), np.float32))
        matrix = self._fit(correction, subset(table, ~held))
        return BranchOutput(table.rows[held], correction.predict(matrix, table.features[held]))

    def labelled_predictions(self, combined: BranchOutput) -> list[LabelledPrediction]:
        """The user's rows as the server would answer them, statements and all."""
        probabilities = np.zeros((len(self.plan.combiner_set), len(self.labels)), dtype=np.float32)
        probabilities[combined.rows] = combined.probabilities
        predictions = []
        for start, batch in batches(self._dataset.examples):
            own = probabilities[start : start + batch.size]
            _, runs = table_for(self._base.familiar_inputs, batch.alphabet).compute(batch)
            familiar = np.logical_or.reduce(runs)
            said = find_statements(self._base.statements, batch)
            decisions = decide(self._base, own, own.sum(axis=1) > 0, familiar, said)
            examples = self._dataset.examples[start : start + batch.size]
            groups = self._dataset.scored_groups[start : start + batch.size]
            for example, group, row, label, reason in zip(
                examples, groups, *decisions, strict=True
            ):
                given = dict(zip(self.labels, row.tolist(), strict=True))
                answer = {} if label == NO_LABEL else given
                predictions.append(
                    LabelledPrediction(example.label, answer, REASONS[reason], group)
                )
        return predictions

    def files(self, branches: Sequence[TrainedBranch], **about: Any) -> dict[str, bytes]:
        """The base's scores and share calibration are dropped: they describe another model."""
        table, correction = self._evidence(branches), self._correction(branches)
        matrix = self._fit(correction, table)
        graph = correction.export(matrix)
        exported = Session(graph).run({"features": table.features})
        check_parity("combiner", exported, correction.predict(matrix, table.features), TOLERANCE)
        base, rows = self._base, len(self._dataset.examples)
        return model_files(
            [*self._base_branches, *map(self._in_base_labels, branches)],
            TrainedCombiner(base.context, graph),
            description=f"{self._folder.name} {base.version}, adapted on {rows:,} labelled rows.",
            labels=base.labels,
            other_labels=base.other_labels,
            statements=base.statements,
            least_confidence=base.least_confidence,
            unfamiliar_in=base.unfamiliar_in,
            credits=base.credits,
            **about,
        )

    def _without_statements(self, examples: Sequence[Example]) -> list[Example]:
        """A statement decides its own account. The model must learn to do without one."""
        cut = list(examples)
        for start, batch in batches(examples):
            for row in find_statements(self._base.statements, batch):
                account = without_statements(batch.accounts[row])
                cut[start + row] = replace(examples[start + row], account=account)
        return cut

    def _run_base(self) -> list[TrainedBranch]:
        specs = self._base.branches
        graphs = [self._graphs_of(spec) for spec in specs]
        sessions = [Session(own[spec.graph]) for spec, own in zip(specs, graphs, strict=True)]
        outputs = [[no_output(len(spec.classes))] for spec in specs]
        for start, batch in batches(self.plan.combiner_set):
            for spec, session, own in zip(specs, sessions, outputs, strict=True):
                rows, inputs = spec.input.features(batch)
                if len(rows):
                    own.append(BranchOutput(start + rows, session.run(inputs)))
        return list(map(TrainedBranch, specs, graphs, map(joined, outputs)))

    def _graphs_of(self, spec: BranchSpec) -> dict[str, bytes]:
        names = filter(None, (spec.graph, spec.cuda_graph))
        return {name: (self._folder / name).read_bytes() for name in names}

    def _agreeing(self, labels: Sequence[str]) -> NDArray[np.bool_]:
        agreeing = [self.other_labels.get(label, [label]) for label in labels]
        table = [[label in own for label in self.labels] for own in agreeing]
        return np.array(table, dtype=np.bool_).reshape(len(labels), len(self.labels))

    def _evidence(self, branches: Sequence[TrainedBranch]) -> FeatureTable:
        stacker = replace(self.stacker, task=plain_task(dict.fromkeys(self.labels, 1)))
        own = [
            replace(branch, out_of_fold=BranchOutput(rows, probabilities @ self._spread))
            for branch in branches
            for rows, probabilities in [branch.out_of_fold]
        ]
        table = stacker.evidence([*self._base_branches, *own], self._base.context)
        if len(set(table.folds.tolist())) < MIN_FOLDS:
            raise FieldmarkError(
                "nothing to learn from: too few unrelated rows have text, names, counts or "
                "pictures that the model can read"
            )
        return table

    def _correction(self, branches: Sequence[TrainedBranch]) -> Correction:
        one_account = AccountBatch([self.plan.combiner_set[0].account])
        context = context_features(self._base.context, one_account)
        columns = Columns(
            len(self.labels), len(self._base_branches), len(branches), context.shape[1]
        )
        assert self._base.combiner
        graph = (self._folder / self._base.combiner.graph).read_bytes()
        prior = np.array(self._dataset.task.subtasks[0].prior)
        return Correction(graph, columns, prior @ self._spread)

    def _fit(self, correction: Correction, table: FeatureTable) -> Floats:
        return correction.fit(table, self._agreeing([each.label for each in table.examples]))

    def _in_base_labels(self, branch: TrainedBranch) -> TrainedBranch:
        spec = branch.spec
        graph = spread_output(branch.graphs[spec.graph], self._spread)
        changes = {"name": OWN + spec.name, "graph": OWN + spec.graph, "classes": self.labels}
        return replace(
            branch, spec=spec.model_copy(update=changes), graphs={OWN + spec.graph: graph}
        )


def spread_output(graph: bytes, spread: NDArray[np.float32]) -> bytes:
    """The graph, with its probabilities multiplied by a matrix."""
    model, builder = onnx.load_from_string(graph), GraphBuilder()
    for given in model.graph.input:
        tensor = given.type.tensor_type
        shape = (each.dim_param or each.dim_value for each in tensor.shape.dim)
        builder.input(given.name, tensor.elem_type, *shape)
    (own,) = builder.inline(model, model.graph.output[0].name)
    # Not MatMul, which rounds differently for one row than for many.
    columns = builder.node("Unsqueeze", own, builder.constant([2]))
    parts = builder.node("Mul", columns, builder.constant(spread, np.float32))
    sums = builder.node("ReduceSum", parts, builder.constant([1]), keepdims=0)
    return builder.output(sums, spread.shape[1])


def no_output(classes: int) -> BranchOutput:
    return BranchOutput(np.empty(0, dtype=np.intp), np.empty((0, classes), dtype=np.float32))
