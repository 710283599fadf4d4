"""The blocking client."""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Self

import grpc

from fieldmark_client.backoff import RETRY_SECONDS, Backoff
from fieldmark_client.channel import NO_CREDENTIALS, Credentials
from fieldmark_client.messages import DEFAULT_ADDRESS, AccountLike, RequestError
from fieldmark_client.packing import Packer, prepare
from fieldmark_client.v1.classifier_pb2 import (
    ClassifyRequest,
    ListModelsRequest,
    ModelInfo,
    Result,
)
from fieldmark_client.v1.classifier_pb2_grpc import ClassifierServiceStub


class Client:
    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        credentials: Credentials = NO_CREDENTIALS,
        retry_seconds: float = RETRY_SECONDS,
    ) -> None:
        self._metadata = credentials.metadata(address)
        self._channel = credentials.channel(address)
        self._stub = ClassifierServiceStub(self._channel)
        self._retry_seconds = retry_seconds
        self._closed = False

    def classify(
        self, accounts: Iterable[AccountLike], models: Sequence[str] = ()
    ) -> Iterator[Result]:
        """Stream the accounts to the server, and yield one result for each, in order.

        `accounts` is read on another thread, a little ahead of the results. If the stream is
        lost, what it left unanswered is sent again on a new one.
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

        def next_request(stream: int) -> ClassifyRequest | None:
            with changed:
                changed.wait_for(lambda: packer.can_send(stream))
                changed.notify_all()
                return packer.next_request(stream)

        def one_stream() -> Iterator[Result]:
            requests = iter(partial(next_request, packer.stream), None)
            call = self._stub.ClassifyStream(requests, metadata=self._metadata)
            try:
                with request_errors():
                    for response in call:
                        backoff.answered()
                        with changed:
                            results = packer.unpack(response)
                            changed.notify_all()
                        yield from results
                packer.check_done()
            finally:
                call.cancel()

        backoff = Backoff(self._retry_seconds)
        threading.Thread(target=read_source, daemon=True).start()
        try:
            while not packer.done:
                try:
                    yield from one_stream()
                except RequestError as error:
                    if self._closed:
                        raise
                    with changed:
                        packer.start_over()
                        idle = not packer.can_send(packer.stream)
                        changed.notify_all()
                    time.sleep(backoff.wait_after(error, idle))
                    with changed:
                        changed.wait_for(lambda: packer.can_send(packer.stream))
            if packer.source_error:
                raise packer.source_error
        finally:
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
            return packer.unpack(
                self._stub.Classify(request, timeout=timeout, metadata=self._metadata)
            )[0]

    def list_models(self, timeout: float | None = None) -> list[ModelInfo]:
        with request_errors():
            return list(
                self._stub.ListModels(
                    ListModelsRequest(), timeout=timeout, metadata=self._metadata
                ).models
            )

    def close(self) -> None:
        self._closed = True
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
