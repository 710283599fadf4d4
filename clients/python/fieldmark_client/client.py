"""The blocking client."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Self

import grpc

from fieldmark_client.messages import DEFAULT_ADDRESS, AccountLike, RequestError
from fieldmark_client.packing import CHANNEL_OPTIONS, Packer, prepare
from fieldmark_client.v1.classifier_pb2 import (
    ClassifyRequest,
    ListModelsRequest,
    ModelInfo,
    Result,
)
from fieldmark_client.v1.classifier_pb2_grpc import ClassifierServiceStub


class Client:
    def __init__(self, address: str = DEFAULT_ADDRESS) -> None:
        self._channel = grpc.insecure_channel(address, CHANNEL_OPTIONS)
        self._stub = ClassifierServiceStub(self._channel)

    def classify(
        self, accounts: Iterable[AccountLike], models: Sequence[str] = ()
    ) -> Iterator[Result]:
        """Stream the accounts to the server, and yield one result for each, in order.

        `accounts` is read on another thread, a little ahead of the results.
        """
        packer = Packer(models)
        changed = threading.Condition()

        def read_source() -> None:
            try:
                for item in map(prepare, accounts):
                    with changed:
                        packer.add(item)
                        changed.notify_all()
                        changed.wait_for(packer.can_add)
                    if packer.closed:
                        return
            except Exception as error:
                packer.source_error = error
            finally:
                with changed:
                    packer.source_ended = True
                    changed.notify_all()

        def next_request() -> ClassifyRequest | None:
            with changed:
                changed.wait_for(packer.can_send)
                changed.notify_all()
                return packer.next_request()

        threading.Thread(target=read_source, daemon=True).start()
        call = self._stub.ClassifyStream(iter(next_request, None))
        try:
            with request_errors():
                for response in call:
                    with changed:
                        results = packer.unpack(response)
                        changed.notify_all()
                    yield from results
            packer.finish()
        finally:
            call.cancel()
            with changed:
                packer.closed = True
                changed.notify_all()

    def classify_one(
        self, account: AccountLike, models: Sequence[str] = (), timeout: float | None = None
    ) -> Result:
        """One unary call."""
        packer = Packer(models)
        request = packer.request_for([prepare(account)])
        with request_errors():
            return packer.unpack(self._stub.Classify(request, timeout=timeout))[0]

    def list_models(self, timeout: float | None = None) -> list[ModelInfo]:
        with request_errors():
            return list(self._stub.ListModels(ListModelsRequest(), timeout=timeout).models)

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@contextmanager
def request_errors() -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        raise RequestError(error.code(), error.details()) from None
