"""A model is a few branches and a combiner. Its branches' graphs are fused as it is loaded."""

import copy
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from fieldmark.common.errors import blaming
from fieldmark.common.session import CPU, Session
from fieldmark.engine.arrays import Floats, Mask
from fieldmark.engine.decision import BranchScores, Decisions, decide, gather_evidence
from fieldmark.engine.devices.accelerator import Accelerator, RunGraph
from fieldmark.engine.features.featurisers import FeedFeaturiser, PictureFeaturiser
from fieldmark.engine.features.input_table import Features
from fieldmark.engine.fusion.graph_join import FusedBranches
from fieldmark.engine.fusion.graph_split import SplitGraph, split_graph, without_unused_nodes
from fieldmark.engine.manifest import BranchSpec, check_files, read_manifest
from fieldmark.engine.results import PredictionWriter
from fieldmark.engine.text_batches import Padding, with_text_batches
from fieldmark.engine.workload import GraphCost
from fieldmark_client.v1.classifier_pb2 import ModelInfo


class ModelInputs(NamedTuple):
    fused: Floats  # Per account, the fused graph's input.
    context: Floats
    runs: Mask  # Branches x accounts.
    unfused: dict[int, Features]  # By branch.
    familiar: Mask
    said: dict[int, str]  # By row: what the account says that it is.


class Model:
    def __init__(self, name: str, folder: Path, accelerator: Accelerator | None = None) -> None:
        self.name = name
        self.folder = folder
        self.manifest = manifest = read_manifest(folder)
        check_files(folder, manifest)
        # Kept only if a branch runs there.
        self._accelerator = accelerator if any(b.cuda_graph for b in manifest.branches) else None
        self.unfused: dict[int, RunGraph] = {}  # By branch.
        splits, self.combiner = {}, None
        for number, branch in enumerate(manifest.branches):
            with blaming(folder / branch.graph):
                if split := self._split(branch):
                    splits[number] = split
                else:
                    self.unfused[number] = self._open(branch)
        class_counts = [len(branch.classes) for branch in manifest.branches]
        self.fused = FusedBranches(splits, class_counts, len(manifest.labels))
        if manifest.combiner:
            with blaming(path := folder / manifest.combiner.graph):
                self.combiner = Session(without_unused_nodes(path.read_bytes()), is_small=True)
        self._writer = PredictionWriter(name, manifest)

    @property
    def provider(self) -> str:
        return self._accelerator.provider if self._accelerator else CPU

    @property
    def graph_costs(self) -> tuple[GraphCost, ...]:
        """What its measured branches cost, where they run."""
        return tuple(
            branch.cost.on_device() if branch.cuda_graph and self._accelerator else branch.cost
            for branch in self.manifest.branches
            if branch.cost
        )

    def describe(self) -> ModelInfo:
        return self.manifest.describe(self.name)

    def named(self, name: str) -> Self:
        """The same loaded graphs, answering under another name."""
        model = copy.copy(self)
        model.name, model._writer = name, PredictionWriter(name, self.manifest)
        return model

    def predict(self, inputs: ModelInputs, omit_branches: bool) -> tuple[list[bytes], Decisions]:
        """Per account, a serialised `Result` with this model's prediction, and its decision."""
        scores = BranchScores(self.fused.run(inputs.fused), inputs.runs)
        for number, (rows, own) in inputs.unfused.items():
            if len(rows):
                if not np.isfinite(probabilities := self.unfused[number](own)).all():
                    raise ArithmeticError("a graph's output is not a number")
                scores.set(number, rows, probabilities)
        table, has_evidence = gather_evidence(scores, inputs.context)
        if self.combiner:
            combined = self.combiner.run({"features": table})
        else:
            combined = scores.probabilities[:, 0, :-1].copy()
        decisions = decide(self.manifest, combined, has_evidence, inputs.familiar, inputs.said)
        return self._writer.write(scores, decisions, omit_branches), decisions

    def _split(self, branch: BranchSpec) -> SplitGraph | None:
        featuriser = branch.input.featuriser
        if isinstance(featuriser, FeedFeaturiser | PictureFeaturiser):  # Large, and with no sums.
            return None
        return split_graph((self.folder / branch.graph).read_bytes(), featuriser)

    def _open(self, branch: BranchSpec) -> RunGraph:
        """Open a graph that runs whole."""
        padding: Padding = "steps"
        if branch.cuda_graph and self._accelerator:
            run = self._accelerator.open(self.folder, self.manifest, branch)
        else:
            session = Session(self.folder / branch.graph)
            run, padding = session.run, "none" if session.fixed_rows else "least"
        return with_text_batches(run, branch.input, self.folder, padding)
