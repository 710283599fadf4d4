"""What a classifying worker sends back."""

from collections import Counter
from typing import NamedTuple


class ServedModel(NamedTuple):
    info: bytes  # A serialised `ModelInfo`.
    version: str
    provider: str


class Report(NamedTuple):
    responses: list[bytes]  # A serialised `ClassifyResponse` for each part of the batch.
    troubles: Counter[str]
    featurise_seconds: float = 0
    inference_seconds: float = 0
