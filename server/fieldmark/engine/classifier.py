"""One interface to the models, whether they run in this process or on a server."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from typing import NamedTuple, Protocol, TypeVar

from fieldmark.common.errors import Code
from fieldmark_client import Account, ModelInfo, Result
from fieldmark_client.v1.classifier_pb2 import Error

SHIPPED = ("role", "bot")


class HasAccount(Protocol):
    @property
    def account(self) -> Account: ...
    @property
    def error(self) -> str: ...  # Why the account could not be read, or "".


Record = TypeVar("Record", bound=HasAccount)


class Classifier(NamedTuple):
    models: Sequence[ModelInfo]
    classify: Callable[[Iterable[Account]], Iterator[Result]]

    def renamed(self, old: str, new: str) -> "Classifier":
        """The same models, with one of them under another name."""

        def classify(accounts: Iterable[Account]) -> Iterator[Result]:
            for result in self.classify(accounts):
                if old in result.predictions:
                    result.predictions[new].CopyFrom(result.predictions[old])
                    del result.predictions[old]
                yield result

        models = deepcopy(list(self.models))
        for model in models:
            model.name = new if model.name == old else model.name
        return Classifier(models, classify)

    def with_records(self, records: Iterable[Record]) -> Iterator[tuple[Result, Record]]:
        """Classify each record's account, and yield each result with its record."""
        unanswered: deque[Record] = deque()

        def accounts() -> Iterator[Account]:
            for record in records:
                unanswered.append(record)
                yield record.account

        for result in self.classify(accounts()):
            record = unanswered.popleft()
            if record.error:
                error = Error(code=Code.INVALID_ARGUMENT, message=record.error)
                result = Result(id=result.id, error=error)
            yield result, record
