"""A worker process. It is given sockets: one to be set up by, then one for each of its threads."""

import gc
import logging
import os
import pickle
import pkgutil
import socket
import struct
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from fieldmark.errors import DeviceFailed, FieldmarkError, missing_extra
from fieldmark.logs import configure_logging

LENGTH = struct.Struct("<Q")


def frame(value: object) -> bytes:
    body = pickle.dumps(value)
    return LENGTH.pack(len(body)) + body


def receive(incoming: IO[bytes]) -> Any:
    incoming.read(LENGTH.size)  # Only the front process needs it.
    return pickle.load(incoming)


def answer_calls(link: socket.socket, handler: Callable[..., object]) -> None:
    incoming = link.makefile("rb")
    try:
        while True:
            link.sendall(frame(handler(*receive(incoming))))
    except (EOFError, ConnectionError, pickle.UnpicklingError):
        os._exit(0)
    except BaseException as error:
        # Of any other error the type alone, since its text may quote an account.
        reason = error if isinstance(error, DeviceFailed) else type(error).__name__
        logging.getLogger("fieldmark").error("a worker failed (%s)", reason)
        os._exit(1)


def main() -> None:
    control, *links = (socket.socket(fileno=int(number)) for number in sys.argv[1:])
    loader, arguments, log_format = receive(control.makefile("rb"))
    configure_logging(log_format)
    try:
        description, handler = pkgutil.resolve_name(loader)(*arguments)
    except (FieldmarkError, ModuleNotFoundError) as error:
        reason = missing_extra(error) if isinstance(error, ModuleNotFoundError) else str(error)
        return control.sendall(frame(FieldmarkError(reason)))
    gc.freeze()  # Or each full collection would hold up a batch to walk all that was loaded.
    for link in links:
        threading.Thread(target=answer_calls, args=(link, handler), daemon=True).start()
    control.sendall(frame(description))
    control.recv(1)  # Returns when the front process has gone, however it went.
    os._exit(0)


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        main()
