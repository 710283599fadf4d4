"""What serving adds to the models, how it scales with cores, and where an account's time goes."""

import asyncio
import statistics
import sys
import time
from collections.abc import Sequence

import numpy as np
from servers import Running, fieldmark_server, started

from fieldmark.features.picture import SIDE
from fieldmark.inference.engine import Engine, load_engine
from fieldmark.inference.folders import SHIPPED_MODELS
from fieldmark.inference.workload import split_by_cost
from fieldmark.loadtest.accounts import KINDS, AccountMaker, as_messages, generate
from fieldmark.loadtest.load import Measurement, Run
from fieldmark.output.rows import write_table
from fieldmark.runtime import Session
from fieldmark_client import Account

ROUNDS, SECONDS, SIZE = 3, 2.5, 64
DISTINCT = {"profile": 8192, "timeline": 1024, "full": 320}


async def saturate(running: Running, accounts: Sequence[Account]) -> tuple[Measurement, float]:
    """The run, and the server's CPU seconds per account."""
    messages = as_messages(accounts, SIZE)
    async with running.connect() as send:
        before = running.cpu_seconds()
        run = await Run(send, messages, SIZE).closed_loop(6, SECONDS)
    return run, (running.cpu_seconds() - before) / run.accounts


def in_process_rate(engine: Engine, accounts: Sequence[Account]) -> float:
    begun = time.perf_counter()
    for batch in split_by_cost(accounts):
        engine.classify(batch, engine.select(()))
    return len(accounts) / (time.perf_counter() - begun)


def bare_runtime_rate() -> float:
    session = Session((SHIPPED_MODELS / "role" / "picture.int8.onnx").read_bytes())
    pixels = np.random.default_rng(0).integers(0, 256, (8, SIDE, SIDE, 3), dtype=np.uint8)
    session.run({"pixels": pixels})
    begun = time.perf_counter()
    for _ in range(40):
        session.run({"pixels": pixels})
    return 40 * len(pixels) / (time.perf_counter() - begun)


async def main() -> None:
    engine = load_engine(None, "cpu")
    loads = {kind: generate(kind, DISTINCT[kind]) for kind in KINDS}
    maker = AccountMaker(0)
    loads["picture only"] = [Account(avatar=maker.avatar()) for _ in range(DISTINCT["full"])]
    figures: dict[str, list[list[float]]] = {kind: [] for kind in loads}
    async with (
        started(fieldmark_server("taskset", "--cpu-list", "0")) as one,
        started(fieldmark_server("taskset", "--cpu-list", "0,1")) as two,
    ):
        for _ in range(ROUNDS):
            for kind, accounts in loads.items():
                direct = in_process_rate(engine, accounts) if kind in KINDS else bare_runtime_rate()
                single, cpu_seconds = await saturate(one, accounts)
                double, _ = await saturate(two, accounts)
                # The generator's share of the two cores was not the server's to use.
                net = double.rate / (1 - double.generator_cores / 2)
                row = [direct, single.rate, single.rate / direct, double.rate, net / single.rate]
                figures[kind].append([*row, 1e6 * cpu_seconds])
    medians = {
        kind: list(map(statistics.median, zip(*own, strict=True))) for kind, own in figures.items()
    }
    header = ["per second", "direct", "served, 1 core", "share", "served, 2 cores", "net scaling"]
    write_table(sys.stdout, header, [[kind, *row[:-1]] for kind, row in medians.items()])
    print()


if __name__ == "__main__":
    asyncio.run(main())
