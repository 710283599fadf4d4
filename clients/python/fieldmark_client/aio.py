"""The asyncio client."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Sequence
from typing import Self

import grpc

from fieldmark_client.client import request_errors
from fieldmark_client.messages import DEFAULT_ADDRESS, AccountLike
from fieldmark_client.packing import CHANNEL_OPTIONS, Packer, prepare
from fieldmark_client.v1.classifier_pb2 import (
    ClassifyRequest,
    ListModelsRequest,
    ModelInfo,
    Result,
)
from fieldmark_client.v1.classifier_pb2_grpc import ClassifierServiceStub

Source = Iterable[AccountLike] | AsyncIterable[AccountLike]


class AsyncClient:
    def __init__(self, address: str = DEFAULT_ADDRESS) -> None:
        self._channel = grpc.aio.insecure_channel(address, CHANNEL_OPTIONS)
        self._stub = ClassifierServiceStub(self._channel)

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

        async def requests() -> AsyncIterator[ClassifyRequest]:
            while True:
                async with changed:
                    await changed.wait_for(packer.can_send)
                    changed.notify_all()
                    request = packer.next_request()
                if request is None:
                    return
                yield request

        reader = asyncio.create_task(read_source())
        call = self._stub.ClassifyStream(requests())
        try:
            with request_errors():
                async for response in call:
                    async with changed:
                        results = packer.unpack(response)
                        changed.notify_all()
                    for result in results:
                        yield result
            packer.finish()
        finally:
            reader.cancel()
            call.cancel()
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
            response = await self._stub.Classify(request, timeout=timeout)
        return packer.unpack(response)[0]

    async def list_models(self, timeout: float | None = None) -> list[ModelInfo]:
        with request_errors():
            response = await self._stub.ListModels(ListModelsRequest(), timeout=timeout)
        return list(response.models)

    async def close(self) -> None:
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
