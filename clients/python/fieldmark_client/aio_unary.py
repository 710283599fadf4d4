"""The asyncio client's `classify_one`: runs a `CallQueue` for many tasks."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial

from grpc import StatusCode

from fieldmark_client.messages import RequestError
from fieldmark_client.packing import PackedAccount
from fieldmark_client.sharing import (
    Call,
    CallQueue,
    Message,
    Outcome,
    deadline_exceeded,
    result_of,
)
from fieldmark_client.v1.classifier_pb2 import Result

Send = Callable[[bytes, float | None], Awaitable[bytes]]


class AsyncUnaryDriver:
    """Each message has a task of its own, so that no caller's cancellation reaches the others."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._queue = CallQueue()
        self._tasks: set[asyncio.Task[bytes]] = set()
        self._timer: asyncio.TimerHandle | None = None

    async def classify(
        self, account: PackedAccount, options: bytes, timeout: float | None
    ) -> Result:
        loop = asyncio.get_running_loop()
        outcome: asyncio.Future[Outcome] = loop.create_future()
        call = Call(account, options, timeout, time.monotonic(), partial(set_once, outcome))
        self._queue.add(call)
        loop.call_soon(self._send_ready)  # So that the tasks that are ready now leave together.
        timer = None
        if call.timeout is not None:
            timer = loop.call_later(call.timeout, lambda: call.deliver(deadline_exceeded()))
        try:
            return result_of(await outcome)
        finally:
            self._queue.abandon(call)
            if self._queue.has_waiting():
                loop.call_soon(self._send_ready)
            if timer:
                timer.cancel()

    def close(self) -> None:
        self._queue.close()

    async def wait_closed(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks)

    def _send_ready(self) -> None:
        for message in self._queue.take_ready(time.monotonic()):
            task = asyncio.create_task(self._exchange(message))
            message.cancel = task.cancel
            self._tasks.add(task)
            task.add_done_callback(partial(self._finish, message))
        if self._timer is None and (due := self._queue.next_due()) is not None:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(due - time.monotonic(), self._on_due)

    def _on_due(self) -> None:
        self._timer = None
        self._send_ready()

    async def _exchange(self, message: Message) -> bytes:
        return await self._send(message.request(), message.timeout(time.monotonic()))

    def _finish(self, message: Message, task: asyncio.Task[bytes]) -> None:
        self._tasks.discard(task)
        response: bytes | Exception
        try:
            response = task.result()
        except asyncio.CancelledError:
            response = RequestError(StatusCode.CANCELLED, "the call was cancelled")
        except Exception as error:
            response = error
        self._queue.finish(message, response)
        self._send_ready()


def set_once(future: asyncio.Future[Outcome], outcome: Outcome) -> None:
    if not future.done():
        future.set_result(outcome)
