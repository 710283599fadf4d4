"""`fieldmark bench`."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, fields
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fieldmark.cli import options
from fieldmark.cli.connection import credentials_options
from fieldmark.cli.outputs import destination
from fieldmark.cli.reading import input_options, open_files
from fieldmark.errors import FieldmarkError
from fieldmark.output.formats import choose_format
from fieldmark.output.rows import write_csv, write_jsonl, write_table
from fieldmark_client import Credentials
from fieldmark_client.messages import DEFAULT_ADDRESS, MAX_ACCOUNTS
from fieldmark_client.v1.classifier_pb2 import ClassifyResponse

if TYPE_CHECKING:
    from fieldmark.loadtest.load import Measurement

POSITIVE = click.FloatRange(min=0, min_open=True, max=1e7)


@dataclass(frozen=True)
class Load:
    server: str
    unary: bool
    per_message: int
    in_flight: int | None
    seconds: float
    rates: tuple[float, ...]
    p99: float | None

    async def apply(
        self, messages: Sequence[bytes], credentials: Credentials
    ) -> list["Measurement"]:
        from fieldmark.loadtest.load import Run, search
        from fieldmark.loadtest.target import connect

        async def measure(rate: float | None) -> "Measurement":
            # A connection each, so that one run's backlog is dropped before the next.
            async with connect(self.server, self.unary, credentials) as send:
                run = Run(send, messages, self.per_message)
                if rate is not None:
                    return await run.open_loop(rate, self.seconds)
                in_flight = self.in_flight or max(256 // self.per_message, 2)
                return await run.closed_loop(in_flight, self.seconds)

        async with connect(self.server, credentials=credentials) as send:
            try:
                first = ClassifyResponse.FromString(await send(messages[0]))
            except ConnectionError as error:
                raise FieldmarkError(f"{self.server} refused the first message: {error}") from error
        if first.HasField("error"):
            raise FieldmarkError(first.error.message)
        runs = [await measure(rate) for rate in self.rates]
        if self.p99 or not runs:
            runs.append(await measure(None))
        if self.p99 and runs[-1].rate:
            runs += await search(measure, runs[-1].rate, self.p99)
        return runs


@click.command()
@click.argument("files", nargs=-1, type=options.INPUT_FILE)
@click.option("--server", default=DEFAULT_ADDRESS, metavar="HOST:PORT")
@click.option("--model", "names", multiple=True, metavar="NAME", help="Ask only this model.")
@click.option(
    "--kind",
    type=click.Choice(["profile", "timeline", "full"]),
    default="profile",
    help="Without FILES, generate accounts with one post, 100 posts, or 100 posts and a JPEG.",
)
@click.option(
    "--accounts", "count", type=click.IntRange(1), default=1024, help="Distinct accounts to use."
)
@click.option("--per-message", type=click.IntRange(1, MAX_ACCOUNTS), default=64)
@click.option("--seconds", type=POSITIVE, default=5.0, help="The length of each run.")
@click.option(
    "--in-flight",
    type=click.IntRange(1, 10_000),
    help="Messages kept unanswered in the closed loop. By default, 256 accounts' worth.",
)
@click.option(
    "--rate",
    "rates",
    type=POSITIVE,
    multiple=True,
    help="Run an open loop at this many accounts per second. Repeatable.",
)
@click.option(
    "--p99", type=POSITIVE, metavar="MS", help="Find the highest rate that keeps p99 under this."
)
@click.option("--omit-branches", is_flag=True, help="Ask for results without their branches.")
@click.option("--unary", is_flag=True, help="Make unary calls, not one stream.")
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw latency against throughput into this .png, .svg or .pdf.",
)
@options.output_option
@options.format_option
@input_options()
@credentials_options
def bench(
    files: tuple[Path, ...],
    server: str,
    names: tuple[str, ...],
    kind: str,
    count: int,
    per_message: int,
    seconds: float,
    in_flight: int | None,
    rates: tuple[float, ...],
    p99: float | None,
    omit_branches: bool,
    unary: bool,
    plot: Path | None,
    output: Path,
    output_format: str | None,
    read_options: dict[str, Any],
    credentials: Credentials,
) -> None:
    """Load a running server with the accounts in FILES, or generated ones.

    Rates are accounts per second, and latencies are milliseconds per message.
    """
    from fieldmark.loadtest.accounts import as_messages, generate

    if plot:
        if plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise click.BadParameter("it must end in .png, .svg or .pdf", param_hint="--plot")
        from fieldmark.loadtest.plot import latency_figure

        picture = destination(plot)
    results = destination(output)
    if files:
        reading = open_files(files, read_options)
        accounts = [record.account for record in islice(reading.records(), count)]
        reading.check()
    else:
        accounts = generate(kind, count)
    load = Load(server, unary, per_message, in_flight, seconds, rates, p99)
    messages = as_messages(accounts, per_message, names, omit_branches)
    with results.open() as file:
        runs = asyncio.run(load.apply(messages, credentials))
        passing = [
            run.offered_rate for run in runs if p99 and run.offered_rate and run.keeps_up(p99)
        ]
        highest = max(passing, default=None)
        output_format = choose_format(output_format, output)
        if output_format == "jsonl":
            summary = {
                "load": asdict(load),
                "kind": None if files else kind,
                "omit_branches": omit_branches,
                "highest_rate": highest,
            }
            write_jsonl(file, [summary | {"runs": list(map(asdict, runs))}])
        else:
            write = write_csv if output_format == "csv" else write_table
            write(file, [field.name for field in fields(runs[0])], map(astuple, runs))
    if p99:
        found = f"{highest:,.0f} accounts per second" if highest else "none of those tried"
        click.echo(f"Highest rate with p99 under {p99:g} ms: {found}", err=True)
    if any(run.generator_limited for run in runs):
        click.echo(
            "The load generator was the limit in some runs, so the server may do better. "
            "Give it a core of its own, or raise --per-message.",
            err=True,
        )
    if plot:
        figure = latency_figure([run for run in runs if run.offered_rate] or runs, p99)
        with picture.open() as file:
            figure.savefig(file.buffer, format=plot.suffix[1:].lower())
