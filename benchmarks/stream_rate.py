"""Events a second through `stream` and through `classify`, on the same invented Jetstream events.

Each command's time on one event, which is its start-up, is taken off. The WebSocket's server and
the reader of the results run on the same cores.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread

from invented_feeds import as_lines, did, mixed_feed, post
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import ServerConnection, serve

EVENTS, EVENTS_PER_AUTHOR, ROUNDS = 50_000, 2, 3
LAST_AUTHOR = 10**9


@contextmanager
def serving(path: Path) -> Iterator[str]:
    def send(connection: ServerConnection) -> None:
        with suppress(ConnectionClosed):
            for line in path.read_bytes().splitlines():
                connection.send(line, text=True)
            connection.recv()

    with serve(send, "127.0.0.1", 0, compression=None) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"ws://127.0.0.1:{server.socket.getsockname()[1]}"


def seconds_to_last_result(*arguments: object) -> float:
    command = [sys.executable, "-m", "fieldmark", *map(str, arguments), "--format", "jsonl"]
    begun, last, tail = time.perf_counter(), did(LAST_AUTHOR).encode(), b""
    with subprocess.Popen(command, 0, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        while last not in tail:
            tail = tail[-len(last) :] + (process.stdout.read(2**16) or sys.exit("it ended early"))
        process.kill()
        return time.perf_counter() - begun


def over_websocket(path: Path) -> float:
    with serving(path) as url:
        return seconds_to_last_result("stream", "--jetstream", url)


def main(count: int = EVENTS) -> None:
    contenders: dict[str, Callable[[Path], float]] = {
        "classify": lambda path: seconds_to_last_result("classify", path),
        "stream, from a file": lambda path: seconds_to_last_result("stream", path),
        "stream, from a WebSocket": over_websocket,
    }
    rates: dict[str, list[float]] = {name: [] for name in contenders}
    with tempfile.TemporaryDirectory() as folder:
        whole, lone = Path(folder, "whole.jsonl"), Path(folder, "lone.jsonl")
        last = post(count + 1, LAST_AUTHOR)
        whole.write_text(as_lines([*mixed_feed(count, count // EVENTS_PER_AUTHOR), last]))
        lone.write_text(as_lines([last]))
        contenders["classify"](lone)  # Fills the caches of compiled code.
        for _ in range(ROUNDS):
            for name, seconds in contenders.items():
                rates[name].append(count / (seconds(whole) - seconds(lone)))
    for name, each in rates.items():
        rate = statistics.median(each)
        share = rate / statistics.median(rates["classify"])
        spread = (max(each) - min(each)) / 2
        print(f"{name}: {rate:,.0f} ± {spread:,.0f} events a second, {share:.0%} of classify's")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
