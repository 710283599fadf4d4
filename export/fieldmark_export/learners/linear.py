"""Linear models over hashed n-grams. skl2onnx has no sparse input, so the graph is built here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import TensorProto
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from fieldmark.features.featurisers import Inputs
from fieldmark.features.ngrams import CHUNK
from fieldmark_export.graphs import GraphBuilder
from fieldmark_export.learners.base import Matrix
from fieldmark_export.questions import Answers, Floats, Task

HALF_PRECISION_TOLERANCE = 3e-3


def sparse_matrix(inputs: Inputs, width: int) -> Matrix:
    rows = np.repeat(inputs["rows"], CHUNK).astype(np.int32)
    values, columns = inputs["values"].ravel(), inputs["columns"].ravel().astype(np.int32)
    kept = values != 0
    shape = (int(inputs["size"][0]), width)
    return sparse.csr_matrix((values[kept], (rows[kept], columns[kept])), shape=shape)


@dataclass
class LinearHead:
    """A linear classifier that sees its input through a fixed linear map."""

    estimator: Any
    projection: Matrix  # Sparse.
    basis: Floats | None = None  # Dense, applied after the projection.

    def project(self, features: Matrix) -> Matrix:
        projected = features @ self.projection
        return projected if self.basis is None else projected @ self.basis

    def predict_proba(self, features: Matrix) -> Floats:
        probabilities: Floats = self.estimator.predict_proba(self.project(features))
        return probabilities

    def column_weights(self) -> Floats:
        """The map folded into the coefficients, so that serving never pays for it."""
        weights = self.estimator.coef_.T
        folded: Floats = self.projection @ (weights if self.basis is None else self.basis @ weights)
        return folded.T


@dataclass(frozen=True)
class NgramLearner:
    """Logistic regression on columns scaled by how well each tells the answers apart.

    The scale is naive Bayes' log-count ratio, after Wang and Manning 2012.
    """

    strength: float = 1  # scikit-learn's C.
    smoothing: float = 1
    floor: float = 0.5
    tolerance: float = HALF_PRECISION_TOLERANCE

    def fit(self, features: Matrix, answers: Answers, weights: Floats, seed: int) -> LinearHead:
        weights = weights / weights.mean()
        estimator = LogisticRegression(
            C=self.strength, solver="liblinear", dual=True, tol=0.1, max_iter=500, random_state=seed
        )
        head = LinearHead(estimator, self.scaling(features, answers, weights))
        estimator.fit(head.project(features), answers, sample_weight=weights)
        return head

    def scaling(self, features: Matrix, answers: Answers, weights: Floats) -> Matrix:
        """A projection that keeps the columns in use, and leaves rows their mean length."""
        membership = np.eye(answers.max() + 1, dtype=np.float32)[answers] * weights[:, None]
        counts = features.sign().T @ membership
        (used,) = np.nonzero(counts.sum(axis=1))
        smoothed = counts[used] + self.smoothing
        scale = np.ptp(np.log(smoothed / smoothed.sum(axis=0)), axis=1) + self.floor
        energy = np.bincount(features.indices, features.data**2, features.shape[1])[used]
        scale /= np.sqrt(np.average(scale**2, weights=energy))
        shape = (features.shape[1], len(used))
        return sparse.csr_matrix((scale, (used, np.arange(len(used)))), shape=shape)

    def export(self, task: Task, heads: Sequence[LinearHead]) -> bytes:
        return linear_graph(task, heads)


def linear_graph(task: Task, heads: Sequence[LinearHead]) -> bytes:
    """Gather each entry's weights, sum them by chunk and then by row, and normalise."""
    weights = np.concatenate([head.column_weights() for head in heads])
    bias = np.concatenate([head.estimator.intercept_ for head in heads])
    builder = GraphBuilder()
    node, constant = builder.node, builder.constant
    size = builder.input("size", TensorProto.INT64, 1)
    rows = builder.input("rows", TensorProto.INT64, "chunks")
    columns = builder.input("columns", TensorProto.INT64, "chunks", CHUNK)
    values = builder.input("values", TensorProto.FLOAT, "chunks", CHUNK)

    table = node("Cast", constant(weights, np.float16), to=TensorProto.FLOAT)
    # GatherElements along the last axis is several times faster here than Gather.
    wanted = node("Expand", node("Reshape", columns, constant([1, -1])), constant([len(bias), 1]))
    gathered = node("GatherElements", table, wanted, axis=1)
    chunked = node("Reshape", gathered, constant([len(bias), -1, CHUNK]))
    sums = node("ReduceSum", node("Mul", chunked, values), constant([2]), keepdims=0)
    shape = node("Concat", size, constant([1]), axis=0)
    start = node("Expand", constant(bias[None], np.float32), shape)
    targets = node("Unsqueeze", rows, constant([1]))
    scores = node("ScatterND", start, targets, node("Transpose", sums), reduction="add")

    probabilities, first = [], 0
    for head in heads:
        count = len(head.estimator.intercept_)
        own = node("Gather", scores, constant(range(first, first + count)), axis=1)
        if count == 1:  # A two-way head has one score, which is set against zero.
            own = node("Mul", own, constant([0, 1], np.float32))
        probabilities.append(node("Softmax", own, axis=1))
        first += count
    return builder.finish(task, probabilities)
