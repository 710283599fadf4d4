"""What serving adds to the models, and how it scales with cores."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence

from rounds import option_parser, save_rounds
from servers import Running, fieldmark_server, started
from tables import print_table, with_spread

from fieldmark.engine.engine import Engine, load_engine
from fieldmark.engine.workload import Workload
from fieldmark.serving.loadtest.accounts import KINDS, AccountMaker, as_messages, generate
from fieldmark.serving.loadtest.load import Measurement, Run
from fieldmark_client import Account

SIZE, IN_FLIGHT = 64, 6
DISTINCT = {"profile": 8192, "timeline": 1024, "full": 320}
STYLES = {
    "Direct": ",.0f",
    "Served on one core": ",.0f",
    "Share": ".0%",
    "Its µs per account": ",.0f",
    "Served on two": ",.0f",
    "Scaling": ".2f",
}


async def saturate(
    running: Running, messages: Sequence[bytes], seconds: float
) -> tuple[Measurement, float]:
    """The run, and the server's CPU seconds per account."""
    async with running.connect() as send:
        before = running.cpu_seconds()
        run = await Run(send, messages, SIZE).closed_loop(IN_FLIGHT, seconds)
    return run, (running.cpu_seconds() - before) / run.accounts


def in_process_rate(engine: Engine, accounts: Sequence[Account], seconds: float) -> float:
    begun, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - begun) < seconds or not count:
        for batch in Workload().split(accounts):
            engine.classify(batch, engine.select(()))
        count += len(accounts)
    return count / elapsed


async def main(rounds: int, seconds: float) -> None:
    engine = load_engine(None, "cpu")
    loads = {f"`{kind}`": generate(kind, DISTINCT[kind]) for kind in KINDS}
    maker = AccountMaker(0)
    loads["Picture only"] = [Account(avatar=maker.avatar()) for _ in range(DISTINCT["full"])]
    figures: dict[str, dict[str, list[float]]] = {kind: defaultdict(list) for kind in loads}
    async with (
        started(fieldmark_server("taskset", "--cpu-list", "0")) as one,
        started(fieldmark_server("taskset", "--cpu-list", "0,1")) as two,
    ):
        for kind, accounts in loads.items():
            messages = as_messages(accounts, SIZE)
            for _ in range(rounds):
                direct = in_process_rate(engine, accounts, seconds / 2)
                single, cpu_seconds = await saturate(one, messages, seconds)
                double, _cpu_seconds = await saturate(two, messages, seconds)
                # The generator's share of the two cores was not the server's to use.
                scaling = double.rate / (1 - double.generator_cores / 2) / single.rate
                share = single.rate / direct
                row = (direct, single.rate, share, 1e6 * cpu_seconds, double.rate, scaling)
                for column, value in zip(STYLES, row, strict=True):
                    figures[kind][column].append(value)
    save_rounds("overhead", figures)
    print_table(
        f"What serving adds, in accounts per second at {SIZE} per message, over {rounds} rounds",
        ["Kind", *STYLES],
        (
            [kind, *(with_spread(own[column], style) for column, style in STYLES.items())]
            for kind, own in figures.items()
        ),
    )


if __name__ == "__main__":
    asyncio.run(main(**vars(option_parser(__doc__, rounds=3, seconds=1.5).parse_args())))
