"""A worker process. It is given sockets: one to be set up by, then one for each of its threads."""

import logging
import os
import pickle
import pkgutil
import signal
import socket
import struct
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, NamedTuple

from fieldmark.errors import FieldmarkError, missing_extra
from fieldmark.logs import configure_logging

LENGTH = struct.Struct("<Q")

logger = logging.getLogger("fieldmark.serving.worker")


class Trade(NamedTuple):
    """What a worker does. It is named, not imported, so that only the worker loads it."""

    loader: str  # "module:function", which returns a description and the function to call.
    arguments: tuple[Any, ...]
    log_format: str


def frame(value: object) -> bytes:
    body = pickle.dumps(value)
    return LENGTH.pack(len(body)) + body


def receive(incoming: IO[bytes]) -> Any:
    incoming.read(LENGTH.size)  # Only the server's side needs it.
    return pickle.load(incoming)


def answer_calls(link: socket.socket, function: Callable[..., object]) -> None:
    incoming = link.makefile("rb")
    try:
        while True:
            link.sendall(frame(function(*receive(incoming))))
    except (EOFError, ConnectionError):
        os._exit(0)
    except BaseException as error:
        logger.error("a worker failed (%s)", type(error).__name__)  # Its text may quote an account.
        os._exit(1)


def main() -> None:
    # A terminal or systemd signals every process, and the server needs its workers to finish.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    control, *links = (socket.socket(fileno=int(number)) for number in sys.argv[1:])
    trade: Trade = receive(control.makefile("rb"))
    configure_logging(trade.log_format)
    try:
        description, function = pkgutil.resolve_name(trade.loader)(*trade.arguments)
    except (FieldmarkError, ModuleNotFoundError) as error:
        reason = missing_extra(error) if isinstance(error, ModuleNotFoundError) else str(error)
        control.sendall(frame(FieldmarkError(reason)))
        return
    for link in links:
        threading.Thread(target=answer_calls, args=(link, function), daemon=True).start()
    control.sendall(frame(description))
    control.recv(1)  # Returns when the server has gone, however it went.
    os._exit(0)


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        main()
