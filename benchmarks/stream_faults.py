"""200,000 events through Kafka, while one of two consumers is killed and the server restarts.

It fails if an event has no result, if a repeat cannot be recognised by its key, or if the memory
of the consumer that survives does not stay level. The topic is not keyed by author.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil
from invented_feeds import Json, posts_feed
from kafka_broker import Broker, running_broker, wait_until
from servers import free_port

EVENTS, AUTHORS, MEMORY_MB, PARTITIONS = 200_000, 50_000, 16, 4
KILL_AT, RESTART_AT = 0.2, 0.4  # Shares of the events.
MAX_GROWTH = 0.05
QUICK_REBALANCE = "session.timeout.ms=3000\nheartbeat.interval.ms=200\n"


class Command(NamedTuple):
    process: subprocess.Popen[bytes]
    log: Path

    def lines_with(self, words: str) -> list[str]:
        assert self.process.poll() is None, self.log.read_text()
        return [line for line in self.log.read_text().splitlines() if words in line]

    def partitions(self) -> int:
        said = self.lines_with(" here: ")
        return len(json.loads(said[-1].partition(" here: ")[2])) if said else 0


class Outcome(NamedTuple):
    keys: list[str]  # Of the events.
    rows: list[Json]
    missing: int
    unrecognised: int  # Rows whose key is not that of an event by their author.
    memory: list[int]  # The survivor's, after each step.


@contextmanager
def started(*arguments: object) -> Iterator[Command]:
    with tempfile.NamedTemporaryFile("ab") as log:
        command = [sys.executable, "-m", "fieldmark", *map(str, arguments)]
        with subprocess.Popen(command, stderr=log) as process:
            try:
                yield Command(process, Path(log.name))
            finally:
                process.kill()


def pass_through(broker: Broker, events: Sequence[Json], steps: int) -> Outcome:
    topic, results, port = broker.new_topic(PARTITIONS), broker.new_topic(2), free_port()
    keys: list[str] = []
    rows: list[Json] = []
    answered: set[str] = set()
    memory = []
    with ExitStack() as stack:
        settings = Path(stack.enter_context(tempfile.TemporaryDirectory()), "settings")
        settings.write_text(QUICK_REBALANCE)
        new_results = stack.enter_context(broker.following(results))

        def start_server() -> Command:
            options = ("--port", port, "--metrics-port", 0, "--workers", 1)
            server = stack.enter_context(started("serve", *options))
            wait_until(lambda: server.lines_with("serving on"))
            return server

        def has_results(count: int) -> bool:
            for message in new_results():
                rows.append(json.loads(message.value() or b""))
                answered.add(rows[-1]["key"])
            return len(answered) >= count

        server = start_server()
        options = ["--kafka", broker.address, "--kafka-config", settings, "--group", topic]
        options += ["--from-topic", topic, "--to-topic", results, "--omit-branches"]
        options += ["--server", f"127.0.0.1:{port}", "--memory-mb", MEMORY_MB]
        killed, survivor = (stack.enter_context(started("stream", *options)) for _ in range(2))
        wait_until(lambda: killed.partitions() == survivor.partitions() == PARTITIONS // 2)
        size = len(events) // steps
        for step in range(steps):
            part = events[step * size : (step + 1) * size]
            keys.extend(broker.send(topic, part[: size // 2]))
            wait_until(lambda: has_results(len(keys) - size // 2 + 1))  # So that work is in hand.
            if step == int(steps * KILL_AT):
                killed.process.kill()
            if is_restart := step == int(steps * RESTART_AT):
                server.process.kill()
            keys.extend(broker.send(topic, part[size // 2 :]))
            if is_restart:
                wait_until(lambda: survivor.lines_with("waiting for the server"))
                server = start_server()
            wait_until(lambda: has_results(len(keys)))
            memory.append(psutil.Process(survivor.process.pid).memory_info().rss)
        survivor.process.terminate()
        assert survivor.process.wait(60) == 0, survivor.log.read_text()
        assert broker.committed(topic, topic) == len(events)
        has_results(0)
    authors = {key: event["did"] for key, event in zip(keys, events, strict=True)}
    unrecognised = sum(authors.get(row["key"]) != row["id"] for row in rows)
    return Outcome(keys, rows, len(authors.keys() - answered), unrecognised, memory)


def main() -> None:
    with running_broker() as broker:
        outcome = pass_through(broker, posts_feed(EVENTS, AUTHORS), steps=20)
    repeats = len(outcome.rows) - (EVENTS - outcome.missing)
    print(f"{EVENTS:,} events, {outcome.missing:,} without a result")
    print(f"{repeats:,} repeats, {outcome.unrecognised:,} rows with a key that is not their own")
    print("MB after each twentieth:", *(round(each / 1e6) for each in outcome.memory))
    growth = max(outcome.memory[15:]) / max(outcome.memory[10:15]) - 1
    print(f"from the third quarter to the last: {growth:+.1%}")
    sys.exit(bool(outcome.missing or outcome.unrecognised or growth > MAX_GROWTH))


if __name__ == "__main__":
    main()
