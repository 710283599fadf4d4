"""What a classifying worker does."""

from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from pathlib import Path

from fieldmark.inference.engine import Engine
from fieldmark.inference.session import Device
from fieldmark.serving.reports import Report, ServedModel
from fieldmark.serving.wire import as_response
from fieldmark_client.v1.classifier_pb2 import ClassifyRequest


def load(
    folders: Mapping[str, Path], device: Device
) -> tuple[dict[str, ServedModel], Callable[..., Report]]:
    engine = Engine(folders, device)

    def classify(requests: bytes, counts: Sequence[int], names: Sequence[str]) -> Report:
        """`requests` are joined into one, and `counts` says how many accounts each had."""
        accounts = list(ClassifyRequest.FromString(requests).accounts)
        outcome = engine.classify(accounts, engine.select(names))
        results = iter(outcome.serialised)
        return Report([as_response(islice(results, count)) for count in counts], *outcome[1:])

    served = {
        name: ServedModel(
            model.describe().SerializeToString(), model.manifest.version, model.provider
        )
        for name, model in engine.models.items()
    }
    return served, classify
