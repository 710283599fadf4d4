"""Fieldmark beside Triton, MLServer and mosec. `run.sh` installs them and calls this."""

import asyncio
import statistics
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Sequence
from copy import deepcopy
from itertools import product
from pathlib import Path
from typing import Any

import grpc
import peer_clients
import psutil
from loky import cpu_count
from servers import Running, Server, fieldmark_server, started

from fieldmark.inference.engine import load_engine
from fieldmark.loadtest.accounts import KINDS, as_messages, generate
from fieldmark.loadtest.load import Measurement, Run
from fieldmark.output.rows import Cell, write_table
from fieldmark_client.v1.classifier_pb2 import ClassifyResponse

ROUNDS = 3
TRIES = 4  # Triton sometimes crashes in its streaming handler, and should not be scored on that.
SECONDS, LATENCY_SECONDS = 1.5, 5
SIZES = (1, 64)
DISTINCT = {"profile": 4096, "timeline": 1024, "full": 512}
ACCOUNTS_IN_FLIGHT = {"profile": 256, "timeline": 128, "full": 32}
CHECKED = 16

Case = tuple[str, int]  # A kind of account, and how many go in a message.
CASES = list(product(KINDS, SIZES))


def peers(environments: Path) -> list[Server]:
    """Each in two set-ups: one worker with large batches, and one per core with a short wait."""
    servers = []
    for name, connect, shortest_wait in (
        ("Triton", peer_clients.triton, 0),
        ("MLServer", peer_clients.mlserver, 1),
        ("mosec", peer_clients.mosec, 1),
    ):
        python = environments / name.lower() / "bin" / "python"
        script = Path(__file__).resolve().parent / "peers" / f"serve_{name.lower()}.py"
        for workers, wait in ((1, 5), (cpu_count(), shortest_wait)):
            settings = {
                "PEER_WORKERS": str(workers),
                "PEER_WAIT_MS": str(wait),
                "LD_LIBRARY_PATH": sysconfig.get_config_var("LIBDIR"),
            }
            servers.append(
                Server(f"{name} x{workers}", [str(python), str(script)], connect, settings)
            )
    return servers


class Comparison:
    def __init__(self) -> None:
        accounts = {kind: generate(kind, DISTINCT[kind]) for kind in KINDS}
        self.messages = {(kind, size): as_messages(accounts[kind], size) for kind, size in CASES}
        engine = load_engine(None, "cpu")
        self.expected = {
            kind: engine.classify(own[:CHECKED], engine.select(())).results
            for kind, own in accounts.items()
        }
        self.efficiency: dict[str, dict[Case, list[float]]] = defaultdict(lambda: defaultdict(list))
        self.rates: dict[str, dict[Case, list[float]]] = defaultdict(lambda: defaultdict(list))
        self.latency: dict[str, list[Measurement]] = defaultdict(list)
        self.notes: list[str] = []

    async def measure(self, server: Server, last_round: bool) -> bool:
        """One round. If the server fails, what was measured in it is dropped."""
        tables: list[dict[str, Any]] = [self.efficiency, self.rates, self.latency]
        before = [deepcopy(table[server.name]) for table in tables]
        notes = self.notes.copy()
        try:
            async with started(server) as running:
                await self.check_answers(running)
                await self.saturate(running)
                if last_round:
                    await self.at_half_load(running)
                await self.check_answers(running)
        except (grpc.RpcError, psutil.Error, OSError, ZeroDivisionError):  # It has died.
            for table, figures in zip(tables, before, strict=True):
                table[server.name] = figures
            self.notes = [*notes, f"{server.name} failed, and lost a try"]
            return False
        return True

    async def check_answers(self, running: Running) -> None:
        async with running.connect() as send:
            for kind in KINDS:
                replies = await asyncio.gather(*map(send, self.messages[kind, 1][:CHECKED]))
                found = [ClassifyResponse.FromString(reply).results[0] for reply in replies]
                if found != self.expected[kind]:
                    sys.exit(f"{running.server.name} gave other answers on {kind}")

    async def saturate(self, running: Running) -> None:
        name = running.server.name
        for case in CASES:
            kind, size = case
            in_flight = max(ACCOUNTS_IN_FLIGHT[kind] // size, 3)
            async with running.connect() as send:
                await Run(send, self.messages[case], size).closed_loop(in_flight, 0.1)
                before = running.cpu_seconds()
                run = await Run(send, self.messages[case], size).closed_loop(in_flight, SECONDS)
                self.efficiency[name][case].append(run.accounts / (running.cpu_seconds() - before))
            self.rates[name][case].append(run.rate)
            if run.errors:
                self.notes.append(f"{name} had errors on {kind} at {size} per message")

    async def at_half_load(self, running: Running) -> None:
        """One account per message, at half of Fieldmark's peak, with the same arrivals for all."""
        for kind in KINDS:
            rate = statistics.median(self.rates["Fieldmark"][kind, 1]) / 2
            async with running.connect() as send:
                run = await Run(send, self.messages[kind, 1], 1).open_loop(rate, LATENCY_SECONDS)
            self.latency[running.server.name].append(run)
            await running.until_idle()

    def show(self) -> None:
        columns = [f"{kind} x{size}" for kind, size in CASES]
        for title, figures in (("per CPU second", self.efficiency), ("per second", self.rates)):
            rows: list[list[Cell]] = [
                [
                    name,
                    *(round(statistics.median(own[case])) if own[case] else None for case in CASES),
                ]
                for name, own in figures.items()
            ]
            show([f"accounts {title}", *columns], rows)
        spreads: list[list[Cell]] = [
            [name, *(max(own[case]) / min(own[case]) - 1 if own[case] else None for case in CASES)]
            for name, own in self.efficiency.items()
        ]
        show(["spread between rounds", *columns], spreads)
        show(
            ["at half load", "kind", "offered", "p50", "p99", "errors", "generator limited"],
            [
                [name, kind, run.offered_rate, run.p50, run.p99, run.errors, run.generator_limited]
                for name, runs in self.latency.items()
                for kind, run in zip(KINDS, runs, strict=False)
            ],
        )
        print(*sorted(self.notes), "Every server gave the same answers.", sep="\n")


def show(header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> None:
    write_table(sys.stdout, header, rows)
    print(flush=True)


async def main(environments: Path) -> None:
    default = fieldmark_server()
    lean = Server("Fieldmark x1", [*default.command, "--workers", "1"])
    servers = [default, lean, *peers(environments)]
    comparison = Comparison()
    for number in range(1, ROUNDS + 1):
        # Every other round is reversed, and the last starts with Fieldmark, whose peak it needs.
        for server in servers if (ROUNDS - number) % 2 == 0 else reversed(servers):
            print(f"round {number}: {server.name}", file=sys.stderr)
            for _ in range(TRIES):
                if await comparison.measure(server, last_round=number == ROUNDS):
                    break
    comparison.show()


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]).resolve()))
