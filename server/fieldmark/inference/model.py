"""A model is a few branches and a combiner."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fieldmark.features.batch import AccountBatch
from fieldmark.features.featurisers import Features
from fieldmark.inference.evidence import BranchOutput, context_features, gather_evidence
from fieldmark.inference.manifest import BranchSpec, read_graph, read_manifest
from fieldmark.inference.session import (
    CPU,
    CUDA,
    CudaUnavailable,
    Device,
    Probabilities,
    Session,
    cuda_is_installed,
    cuda_session,
)
from fieldmark_client.v1.classifier_pb2 import ModelInfo, Prediction

DECIMALS = 6  # Float32 holds no more, and the rest would only be noise in users' files.

logger = logging.getLogger(__name__)


class Model:
    def __init__(self, name: str, folder: Path, device: Device = "cpu") -> None:
        self.name = name
        self.folder = folder
        self.manifest = read_manifest(folder)
        self.sessions = [self._open(branch, device) for branch in self.manifest.branches]
        self.combiner = Session(self._graph(self.manifest.combiner.graph))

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
        )

    def featurise(self, batch: AccountBatch) -> list[Features]:
        """Each branch's features, then the combiner's."""
        context = context_features(self.manifest.combiner.context, batch)
        return [*(branch.input.features(batch) for branch in self.manifest.branches), context]

    def predict(self, features: Sequence[Features], predictions: Sequence[Prediction]) -> None:
        """Run the graphs, and fill in one prediction per account."""
        *branch_features, context = features
        labels = self.manifest.labels
        outputs = []
        for branch, session, (rows, inputs) in zip(
            self.manifest.branches, self.sessions, branch_features, strict=True
        ):
            probabilities = session.run(inputs) if len(rows) else np.empty((0, 0), np.float32)
            outputs.append(BranchOutput(rows, probabilities))
            for row, values in zip(rows.tolist(), rounded(probabilities), strict=True):
                target = predictions[row].branches[branch.name].probabilities
                for label, value in zip(branch.classes, values, strict=True):
                    target[label] = value
        evidence = gather_evidence(outputs, context.inputs["features"], len(labels))
        combined = rounded(self.combiner.run({"features": evidence.table}))
        for prediction, heard, values in zip(predictions, evidence.heard, combined, strict=True):
            prediction.model_version = self.manifest.version
            if heard:
                prediction.label = labels[values.index(max(values))]
                target = prediction.probabilities
                for label, value in zip(labels, values, strict=True):
                    target[label] = value

    def _open(self, branch: BranchSpec, device: Device) -> Session:
        if branch.cuda_graph and device != "cpu" and cuda_is_installed():
            try:
                return cuda_session(self._graph(branch.cuda_graph))
            except CudaUnavailable as error:
                if device == "cuda":
                    raise
                logger.warning("%s; %s runs on the CPU", error, self.name)
        return Session(self._graph(branch.graph))

    def _graph(self, name: str) -> bytes:
        return read_graph(self.folder, self.manifest, name)


def rounded(probabilities: Probabilities) -> list[list[float]]:
    rows: list[list[float]] = probabilities.astype(np.float64).round(DECIMALS).tolist()
    return rows
