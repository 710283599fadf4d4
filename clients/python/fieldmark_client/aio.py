"""The asyncio client."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterable, Sequence
from contextlib import aclosing
from typing import Self

from fieldmark_client.backoff import RETRY_SECONDS, Backoff
from fieldmark_client.channel import NO_CREDENTIALS, Credentials
from fieldmark_client.client import request_errors
from fieldmark_client.messages import DEFAULT_ADDRESS, AccountLike, RequestError
from fieldmark_client.packing import Packer, prepare
from fieldmark_client.v1.classifier_pb2 import (
    ClassifyRequest,
    ListModelsRequest,
    ModelInfo,
    Result,
)
from fieldmark_client.v1.classifier_pb2_grpc import ClassifierServiceStub

Source = Iterable[AccountLike] | AsyncIterable[AccountLike]


class AsyncClient:
    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        credentials: Credentials = NO_CREDENTIALS,
        retry_seconds: float = RETRY_SECONDS,
    ) -> None:
        self._metadata = credentials.metadata(address)
        self._channel = credentials.aio_channel(address)
        self._stub = ClassifierServiceStub(self._channel)
        self._retry_seconds = retry_seconds
        self._closed = False

    async def classify(self, accounts: Source, models: Sequence[str] = ()) -> AsyncIterator[Result]:
        """Stream the accounts to the server, and yield one result for each, in order."""
        packer = Packer(models)
        changed = asyncio.Condition()

        async def read_source() -> None:
            try:
                async for record in iterate(accounts):
                    async with changed:
                        packer.add(prepare(record))
                        changed.notify_all()
                        await changed.wait_for(packer.can_add)
            except Exception as error:
                packer.source_error = error
            async with changed:
                packer.source_ended = True
                changed.notify_all()

        async def requests(stream: int) -> AsyncIterator[ClassifyRequest]:
            while True:
                async with changed:
                    await changed.wait_for(lambda: packer.can_send(stream))
                    changed.notify_all()
                    request = packer.next_request(stream)
                if request is None:
                    return
                yield request

        async def one_stream() -> AsyncGenerator[Result, None]:
            call = self._stub.ClassifyStream(requests(packer.stream), metadata=self._metadata)
            try:
                with request_errors():
                    async for response in call:
                        backoff.answered()
                        async with changed:
                            results = packer.unpack(response)
                            changed.notify_all()
                        for result in results:
                            yield result
                packer.check_done()
            finally:
                call.cancel()

        backoff = Backoff(self._retry_seconds)
        reader = asyncio.create_task(read_source())
        try:
            while not packer.done:
                try:
                    async with aclosing(one_stream()) as results:
                        async for result in results:
                            yield result
                except RequestError as error:
                    if self._closed:
                        raise
                    async with changed:
                        packer.start_over()
                        idle = not packer.can_send(packer.stream)
                        changed.notify_all()
                    await asyncio.sleep(backoff.wait_after(error, idle))
                    async with changed:
                        await changed.wait_for(lambda: packer.can_send(packer.stream))
            if packer.source_error:
                raise packer.source_error
        finally:
            reader.cancel()
            async with changed:
                packer.closed = True
                changed.notify_all()

    async def classify_one(
        self, account: AccountLike, models: Sequence[str] = (), timeout: float | None = None
    ) -> Result:
        """One unary call."""
        packer = Packer(models)
        request = packer.request_for([prepare(account)])
        with request_errors():
            response = await self._stub.Classify(request, timeout=timeout, metadata=self._metadata)
        return packer.unpack(response)[0]

    async def list_models(self, timeout: float | None = None) -> list[ModelInfo]:
        with request_errors():
            response = await self._stub.ListModels(
                ListModelsRequest(), timeout=timeout, metadata=self._metadata
            )
        return list(response.models)

    async def close(self) -> None:
        self._closed = True
        await self._channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


async def iterate(source: Source) -> AsyncIterator[AccountLike]:
    if isinstance(source, AsyncIterable):
        async for record in source:
            yield record
    else:
        for record in source:
            yield record
