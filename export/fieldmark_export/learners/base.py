"""What the stacker needs from a learner."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

from fieldmark.features.featurisers import Inputs
from fieldmark_export.questions import Answers, Floats, Task

Matrix = Any  # A NumPy array or a SciPy sparse matrix, one row per account.


class Head(Protocol):
    """A fitted answer to one question."""

    def predict_proba(self, features: Matrix) -> Floats: ...


class Learner(Protocol):
    """Its `repr` must state all its settings: finished fits are recognised by it."""

    @property
    def tolerance(self) -> float:
        """How far the graph's probabilities may be from the heads'."""

    def fit(self, features: Matrix, answers: Answers, weights: Floats, seed: int) -> Head: ...

    def export(self, task: Task, heads: Sequence[Any]) -> bytes: ...


@runtime_checkable
class Encoder(Protocol):
    """A learner that fits on something computed from the featuriser's output."""

    def encode(self, inputs: Inputs) -> Matrix: ...
