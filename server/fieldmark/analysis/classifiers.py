"""The models, in this process or on a server."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from fieldmark.errors import FieldmarkError, chosen_models
from fieldmark.readers.records import Record
from fieldmark_client import Account, Client, ModelInfo, RequestError, Result

if TYPE_CHECKING:
    from fieldmark.inference.session import Device

CONNECT_SECONDS = 10
SHIPPED = ("role", "bot")


class ServerDown(FieldmarkError):
    pass


class Classifier(NamedTuple):
    models: Sequence[ModelInfo]
    classify: Callable[[Iterable[Account]], Iterator[Result]]

    def with_records(self, records: Iterable[Record]) -> Iterator[tuple[Result, Record]]:
        unanswered: deque[Record] = deque()

        def accounts() -> Iterator[Account]:
            for record in records:
                unanswered.append(record)
                yield record.account

        return ((result, unanswered.popleft()) for result in self.classify(accounts()))


def remote(client: Client, address: str, names: Sequence[str]) -> Classifier:
    try:
        served = {model.name: model for model in client.list_models(CONNECT_SECONDS)}
    except RequestError as error:
        raise ServerDown(f"cannot use the Fieldmark server at {address} ({error})") from error
    chosen = [served[name] for name in chosen_models(names, served)]
    return Classifier(chosen, partial(client.classify, models=names))


def in_process(names: Sequence[str], own_models: Path | None, device: "Device") -> Classifier:
    # Imported late, so that --help and --server need no ONNX Runtime.
    from fieldmark.inference.engine import load_engine

    engine = load_engine(own_models, device, names)
    return Classifier([model.describe() for model in engine.select(())], engine.classify_all)
