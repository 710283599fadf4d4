"""The blocking client's `classify_one`: runs a `CallQueue` for many threads."""

import os
import time
from functools import partial
from queue import Empty, SimpleQueue
from threading import Condition, RLock, Thread
from typing import Any
from weakref import WeakSet

import grpc

from fieldmark_client.channel import Metadata
from fieldmark_client.messages import RequestError, client_closed, request_errors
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


class UnaryDriver:
    """A call that can leave at once is sent by its own thread, which costs no switch.

    Shared messages are sent by a thread that runs only while calls wait, so that no caller's
    timeout or Ctrl-C can strand the others.
    """

    def __init__(
        self, method: "grpc.UnaryUnaryMultiCallable[bytes, bytes]", metadata: Metadata
    ) -> None:
        self._send = partial(method, metadata=metadata)
        self._start_sending = partial(method.future, metadata=metadata)
        self.reset()
        OPEN_DRIVERS.add(self)

    def reset(self) -> None:
        self._queue = CallQueue()
        # Guards the queue. Entered directly, since Ctrl-C can interrupt a Condition's `with`.
        self._lock = RLock()
        self._changed = Condition(self._lock)
        self._sender: Thread | None = None

    def classify(self, account: PackedAccount, options: bytes, timeout: float | None) -> Result:
        outcomes: SimpleQueue[Outcome] = SimpleQueue()
        call = Call(account, options, timeout, time.monotonic(), outcomes.put)
        try:
            with self._lock:
                self._queue.add(call)
                if not (message := self._queue.take_if_alone(call)):
                    self._wake_sender()
            if message:
                self._send_here(message)
            left = None if call.timeout is None else max(call.deadline - time.monotonic(), 0)
            return result_of(outcomes.get(timeout=left))
        except Empty:
            raise deadline_exceeded() from None
        finally:
            with self._lock:
                self._queue.abandon(call)
                self._changed.notify()

    def close(self) -> None:
        OPEN_DRIVERS.discard(self)
        with self._lock:
            self._queue.close()
            self._changed.notify()

    def _send_here(self, message: Message) -> None:
        response: bytes | Exception = client_closed()  # Never seen, if Ctrl-C leaves it here.
        try:
            with request_errors():
                response = self._send(message.request(), timeout=message.timeout(time.monotonic()))
        except Exception as error:
            response = error
        finally:
            self._finish(message, response)

    def _wake_sender(self) -> None:
        if self._sender is None or not self._sender.is_alive():
            self._sender = Thread(target=self._send_waiting, name="fieldmark-send", daemon=True)
            self._sender.start()
        self._changed.notify()

    def _send_waiting(self) -> None:
        with self._lock:
            while self._queue.has_waiting():
                for message in self._queue.take_ready(time.monotonic()):
                    self._start(message)
                if self._queue.has_waiting():
                    due = self._queue.next_due()
                    self._changed.wait(None if due is None else max(due - time.monotonic(), 0))
            self._sender = None

    def _start(self, message: Message) -> None:
        try:
            timeout = message.timeout(time.monotonic())
            future = self._start_sending(message.request(), timeout=timeout)
        except Exception as error:
            self._finish(message, error)
        else:
            message.cancel = future.cancel
            future.add_done_callback(partial(self._on_done, message))

    def _on_done(self, message: Message, future: Any) -> None:
        if future.code() is grpc.StatusCode.OK:
            self._finish(message, future.result())
        else:
            self._finish(message, RequestError(future.code(), future.details()))

    def _finish(self, message: Message, response: bytes | Exception) -> None:
        with self._lock:
            self._queue.finish(message, response)
            self._changed.notify()


def reset_open_drivers() -> None:
    """A forked child has none of its parent's callers, and must not send or wait for theirs."""
    for driver in OPEN_DRIVERS:
        driver.reset()


OPEN_DRIVERS: WeakSet[UnaryDriver] = WeakSet()
if hasattr(os, "register_at_fork"):  # Not on Windows.
    os.register_at_fork(after_in_child=reset_open_drivers)
