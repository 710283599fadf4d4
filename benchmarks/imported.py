"""An imported ResNet-18 and text classifier, served by Fieldmark and by mosec, beside a plain loop.

The loop is given its tensors ready made, and uses every core. The servers also decode or tokenise,
and share their cores with the load generator. Each contender has the best of its settings.
"""

import asyncio
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import torchvision
from loky import cpu_count
from machine import print_machine
from native_load import Generator, build_generator, write_messages
from outside_graphs import MEAN, SIDE, STD, Tensors, open_graph, preparation
from rounds import ROOT, in_turn, option_parser, save_rounds
from servers import FIELDMARK_SERVE, Running, Server, started
from tables import print_table, ratios, with_spread

import fieldmark
from fieldmark.serving.loadtest.accounts import AccountMaker, as_messages, generate
from fieldmark.serving.loadtest.http import connect_http
from fieldmark_client import Account

CORES = cpu_count()
BATCH_SIZES, MOSEC_BATCH_SIZES = (1, 2, 4, 8, 16, 32), (1, 8)
ACCOUNTS, CALLERS_PER_CORE = 64, 16
LOOP, FIELDMARK, MOSEC = "Plain loop", "Fieldmark", "mosec"


def export_network(folder: Path) -> Path:
    """Its weights are random, since only its time is used. Its batch size is left open."""
    network, example = torchvision.models.resnet18(num_classes=4), torch.zeros(2, 3, SIDE, SIDE)
    folder.mkdir()
    options = {"dynamic_shapes": ({0: "batch"},), "verbose": False}
    torch.onnx.export(network.eval(), (example,), folder / "model.onnx", **options)  # type: ignore[arg-type]
    return folder


def loop_rate(folder: Path, batches: list[Tensors], threads: int, seconds: float) -> float:
    """Accounts a second, from loops that each give ONNX Runtime so many threads."""
    session = open_graph(folder, threads)
    session.run(None, batches[0])

    def loop(first: int) -> float:
        started, done = time.perf_counter(), 0
        for batch in cycle(batches[first::loops] or batches):
            done += len(session.run(None, batch)[0])
            if (elapsed := time.perf_counter() - started) > seconds:
                break
        return done / elapsed

    with ThreadPoolExecutor(loops := CORES // threads) as pool:
        return sum(pool.map(loop, range(loops)))


def best_loop(folder: Path, accounts: list[Account]) -> tuple[str, Callable[[float], float]]:
    prepare, loops = preparation(folder), {}
    for size in BATCH_SIZES:
        batches = [prepare(accounts[at : at + size]) for at in range(0, len(accounts), size)]
        for threads in {1, CORES}:
            title = f"batches of {size}, {threads} thread(s) a call"
            loops[title] = partial(loop_rate, folder, batches, threads)
    return max(loops.items(), key=lambda pair: pair[1](1.5))


def servers_for(folder: Path, models: Path, mosec_python: str) -> list[Server]:
    own = Server(FIELDMARK, [*FIELDMARK_SERVE, "--port", "{port}", "--models", str(models)])
    command = [mosec_python, str(ROOT / "benchmarks/mosec_graph.py"), str(folder)]
    connect = partial(connect_http, path="/inference")
    return [own] + [
        Server(f"{MOSEC}, batches of {size}", [*command, "{port}", str(CORES), str(size)], connect)
        for size in MOSEC_BATCH_SIZES
    ]


async def served_rate(generator: Generator, running: Running, messages: Path) -> float:
    """One account a message: on streams for Fieldmark, and over HTTP for mosec."""
    callers, port = CALLERS_PER_CORE * CORES, running.address.rpartition(":")[2]
    flags = {"mode": "/inference", "conns": callers}
    if running.server.name == FIELDMARK:
        flags = {"mode": "stream", "conns": CORES, "inflight": CALLERS_PER_CORE}
    outcome = await generator.run(running, ports=port, file=messages, **flags)
    if outcome.errors:
        sys.exit(f"{running.server.name} failed: {outcome.first_error}")
    await running.until_idle()
    return outcome.rate


async def measure(
    folder: Path,
    accounts: list[Account],
    servers: Sequence[Server],
    generator: Generator,
    rounds: int,
) -> tuple[str, dict[str, list[float]]]:
    title, loop = best_loop(folder, accounts)
    rates = defaultdict(list)
    with TemporaryDirectory() as scratch:
        serialised = as_messages(accounts, 1, ["own"])
        messages = write_messages(Path(scratch, "messages"), serialised)
        async with AsyncExitStack() as stack:
            running = [
                await stack.enter_async_context(
                    started(replace(server, first_message=serialised[0]))
                )
                for server in servers
            ]
            for number in range(rounds):
                for each in in_turn([None, *running], number):
                    if each is None:
                        rates[LOOP].append(loop(generator.seconds))
                    else:
                        rates[each.server.name].append(await served_rate(generator, each, messages))
    return title, rates


async def main() -> None:
    parser = option_parser(__doc__, rounds=3, seconds=10)
    parser.add_argument("text", type=Path, help="a text classifier's folder, as Optimum exports it")
    parser.add_argument("--mosec-python", default=sys.executable, help="an interpreter with mosec")
    given = parser.parse_args()
    generator = Generator(build_generator(), list(range(CORES)), given.seconds)
    maker, rows, figures = AccountMaker(0), [], {}
    print_machine()
    with TemporaryDirectory() as scratch:
        pictures = [Account(avatar=maker.avatar()) for _ in range(ACCOUNTS)]
        bios = [Account(description=each.description) for each in generate("profile", ACCOUNTS)]
        network, models = export_network(Path(scratch, "network")), Path(scratch, "models")
        for name, folder, accounts, options in (
            ("ResNet-18", network, pictures, {"labels": "a,b,c,d", "mean": MEAN, "std": STD}),
            (given.text.name, given.text.resolve(), bios, {}),
        ):
            fieldmark.import_model(folder, "own", models, **options)  # type: ignore[arg-type]
            servers = servers_for(folder, models, given.mosec_python)
            title, rates = await measure(folder, accounts, servers, generator, given.rounds)
            figures[name] = {"loop": title, **rates}
            peer = max((s.name for s in servers[1:]), key=lambda n: statistics.median(rates[n]))
            cells = [with_spread(rates[each], ".1f") for each in (LOOP, FIELDMARK, peer)]
            shares = (ratios(rates[FIELDMARK], rates[each]) for each in (LOOP, peer))
            rows.append([name, *cells, *(with_spread(each, ".2f") for each in shares), title, peer])
    header = ["Graph", LOOP, FIELDMARK, MOSEC, "Over the loop", "Over mosec", "Loop", "Peer"]
    print_table("Accounts a second", header, rows)
    save_rounds("imported", figures)


if __name__ == "__main__":
    asyncio.run(main())
