"""A linear model over pooled static token embeddings.

Pooling and the model are both linear, so they fold into one weight per hashed word. The graph
gets what the pretrained table knows of unseen words, and holds neither table nor vocabulary.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from fieldmark.features.featurisers import NgramFeaturiser
from fieldmark.features.ngrams import word_columns
from fieldmark_export.learners.base import Matrix
from fieldmark_export.learners.linear import HALF_PRECISION_TOLERANCE, LinearHead, linear_graph
from fieldmark_export.questions import Answers, Floats, Task

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
DIMENSIONS = 256

TokenTable = tuple[list[str], Floats]


def minilm_table() -> TokenTable:
    """The whole words in all-MiniLM-L6-v2's token table, and their rows."""
    tokens = Path(hf_hub_download(MINILM, "vocab.txt")).read_text("utf-8").split("\n")
    weights = load_file(hf_hub_download(MINILM, "model.safetensors"))
    rows = [row for row, token in enumerate(tokens) if token.isalpha()]
    return [tokens[row] for row in rows], weights["embeddings.word_embeddings.weight"][rows]


@dataclass(frozen=True)
class EmbeddingLearner:
    featuriser: NgramFeaturiser  # Single words only. Each family is pooled on its own.
    load_table: Callable[[], TokenTable] = field(repr=False)
    strength: float = 0.5
    tolerance: float = HALF_PRECISION_TOLERANCE

    @cached_property
    def pooling(self) -> tuple[Matrix, Floats]:
        """Hashed columns to words, and words to their shrunk embeddings."""
        words, table = self.load_table()
        shrink = PCA(min(DIMENSIONS, *table.shape), svd_solver="covariance_eigh")
        vectors = shrink.fit_transform(table)
        lookups = []
        for family in self.featuriser.families:
            entries = (np.ones(len(words)), (word_columns(words, family.bits), range(len(words))))
            lookup = sparse.csr_matrix(entries, shape=(1 << family.bits, len(words)))
            lookups.append(normalize(lookup, "l1"))  # Words that collide are averaged.
        basis = np.kron(np.eye(len(lookups), dtype=np.float32), vectors)
        return sparse.block_diag(lookups, format="csr", dtype=np.float32), basis

    def fit(self, features: Matrix, answers: Answers, weights: Floats, seed: int) -> LinearHead:
        estimator = LogisticRegression(C=self.strength, tol=3e-4, max_iter=300)
        head = LinearHead(estimator, *self.pooling)
        estimator.fit(head.project(features), answers, sample_weight=weights / weights.mean())
        return head

    def export(self, task: Task, heads: Sequence[LinearHead]) -> bytes:
        return linear_graph(task, heads, self.tolerance)
