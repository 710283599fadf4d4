"""A model is a few branches and a combiner."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fieldmark.features.batch import AccountBatch
from fieldmark.features.featurisers import Features
from fieldmark.inference.decision import Overrides, decide, find_overrides
from fieldmark.inference.evidence import (
    BranchOutput,
    context_features,
    gather_evidence,
    stack_branch_scores,
)
from fieldmark.inference.manifest import BranchSpec, read_graph, read_manifest
from fieldmark.inference.results import PredictionWriter
from fieldmark.inference.session import cuda_session
from fieldmark.runtime import CPU, CUDA, Session
from fieldmark_client.v1.classifier_pb2 import ModelInfo

DID_NOT_RUN = np.empty((0, 0), dtype=np.float32)


class ModelInputs(NamedTuple):
    branches: list[Features]
    context: Features
    overrides: Overrides


class Model:
    def __init__(self, name: str, folder: Path, on_cuda: bool = False) -> None:
        self.name = name
        self.folder = folder
        self.manifest = read_manifest(folder)
        self.sessions = [self._open(branch, on_cuda) for branch in self.manifest.branches]
        self.combiner = Session(self._graph(self.manifest.combiner.graph))
        self._writer = PredictionWriter(name, self.manifest)

    @property
    def provider(self) -> str:
        return CUDA if any(session.provider == CUDA for session in self.sessions) else CPU

    def describe(self) -> ModelInfo:
        return ModelInfo(
            name=self.name,
            version=self.manifest.version,
            description=self.manifest.description,
            labels=self.manifest.labels,
            branches=[branch.name for branch in self.manifest.branches],
            **self.manifest.model_dump(include={"share_calibration"}),
        )

    def featurise(self, batch: AccountBatch) -> ModelInputs:
        batch = batch.with_alphabet(self.manifest.alphabet)
        return ModelInputs(
            [branch.input.features(batch) for branch in self.manifest.branches],
            context_features(self.manifest.combiner.context, batch),
            find_overrides(self.manifest, batch),
        )

    def predict(self, inputs: ModelInputs, omit_branches: bool = False) -> list[bytes]:
        """Per account, a serialised `Result` that holds only this model's prediction."""
        return self.combine(
            list(map(run_branch, self.sessions, inputs.branches)), inputs, omit_branches
        )

    def combine(
        self, outputs: Sequence[BranchOutput], inputs: ModelInputs, omit_branches: bool = False
    ) -> list[bytes]:
        scores = stack_branch_scores(outputs, len(inputs.context.rows), len(self.manifest.labels))
        evidence = gather_evidence(scores, inputs.context.inputs["features"])
        combined = self.combiner.run({"features": evidence.table})
        decisions = decide(self.manifest, combined, evidence.has_evidence, inputs.overrides)
        if omit_branches:
            scores.ran[:] = False
        return self._writer.write(scores, decisions)

    def _open(self, branch: BranchSpec, on_cuda: bool) -> Session:
        if branch.cuda_graph and on_cuda:
            return cuda_session(self._graph(branch.cuda_graph))
        return Session(self._graph(branch.graph))

    def _graph(self, name: str) -> bytes:
        return read_graph(self.folder, self.manifest, name)


def run_branch(session: Session, features: Features) -> BranchOutput:
    rows, inputs = features
    return BranchOutput(rows, session.run(inputs) if len(rows) else DID_NOT_RUN)
