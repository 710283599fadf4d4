"""Runs a batch of accounts through the engine."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from fieldmark.inference.engine import Engine
from fieldmark.inference.session import Device
from fieldmark.wire import as_response
from fieldmark_client.v1.classifier_pb2 import Account


def load(
    folders: Mapping[str, Path], device: Device
) -> tuple[list[tuple[bytes, str]], Callable[..., object]]:
    """Each model's serialised `ModelInfo` and ONNX Runtime provider, and the handler."""
    engine = Engine(folders, device)

    def handle(models: Sequence[str], accounts: Sequence[bytes]) -> tuple[list[bytes], object]:
        """A serialised response for each serialised account, and figures for the metrics."""
        outcome = engine.classify(list(map(Account.FromString, accounts)), engine.select(models))
        return list(map(as_response, outcome.serialised)), (len(accounts), *outcome[1:])

    models = engine.models.values()
    return [(model.describe().SerializeToString(), model.provider) for model in models], handle
