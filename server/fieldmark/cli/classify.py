"""`fieldmark classify`."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple

import click
from google.protobuf.json_format import ParseDict

from fieldmark.analysis.rows import columns_of, row_of
from fieldmark.cli import options
from fieldmark.cli.connection import credentials_options
from fieldmark.cli.output import (
    STANDARD_OUTPUT,
    choose_rows_format,
    open_output,
    write_csv,
    write_jsonl,
    write_table,
)
from fieldmark.cli.reading import ShownReading, input_options
from fieldmark.cli.resume import pass_written
from fieldmark.errors import FieldmarkError, chosen_models
from fieldmark.readers.records import ReadOptions, Record, text_record
from fieldmark_client import Account, Client, Credentials, ModelInfo, RequestError, Result, to_dict

if TYPE_CHECKING:
    from fieldmark.inference.session import Device

CONNECT_SECONDS = 10


class Classifier(NamedTuple):
    models: Sequence[ModelInfo]
    classify: Callable[[Iterable[Account]], Iterator[Result]]

    def with_handles(self, records: Iterable[Record]) -> Iterator[tuple[Result, str]]:
        handles: deque[str] = deque()

        def accounts() -> Iterator[Account]:
            for record in records:
                handles.append(record.account.screen_name)
                yield record.account

        return ((result, handles.popleft()) for result in self.classify(accounts()))


@click.command()
@click.argument("files", nargs=-1, type=options.INPUT_FILE)
@click.option("--text", "texts", multiple=True, help="Classify this text as a post. Repeatable.")
@click.option("--server", metavar="HOST:PORT", help="Use this server, not this process.")
@click.option(
    "--model", "names", multiple=True, metavar="NAME", help="Run only this model. Repeatable."
)
@options.models_option
@options.device_option
@options.output_option
@options.rows_format_option
@click.option(
    "--resume", is_flag=True, help="Keep the results that -o's file has, and add the rest."
)
@input_options()
@credentials_options
def classify(
    files: tuple[Path, ...],
    texts: tuple[str, ...],
    server: str | None,
    names: tuple[str, ...],
    own_models: Path | None,
    device: "Device",
    output: Path,
    output_format: str | None,
    resume: bool,
    read_options: ReadOptions,
    credentials: Credentials,
) -> None:
    """Classify the accounts or texts in FILES. "-" is standard input."""
    if not files and not texts:
        raise click.UsageError("give a file, or a text with --text")
    if server and (own_models or device != "auto"):
        raise click.UsageError("with --server, give --models and --device to `fieldmark serve`")
    output_format = choose_rows_format(output_format, output, files)
    if resume and (output == STANDARD_OUTPUT or output_format == "table"):
        raise click.UsageError("--resume needs -o FILE, as jsonl, csv or parquet")
    # Parquet cannot be added to, so results gather in a journal until they are all there.
    target = output.with_name(f".{output.name}.partial") if output_format == "parquet" else output
    reading = ShownReading(files, read_options)
    given = [text_record("--text", text, str(number), {}) for number, text in enumerate(texts, 1)]
    reading.tally.read = len(given)
    records = chain(given, reading.records())

    with ExitStack() as stack:
        if server:
            classifier = remote(stack.enter_context(Client(server, credentials)), server, names)
        else:
            classifier = in_process(names, own_models, device)
        models = classifier.models
        kept = pass_written(target, output_format == "csv", records, models) if resume else 0
        file = stack.enter_context(open_output(target, files, append=kept > 0))
        write_results(file, output_format, classifier.with_handles(records), models, kept > 0)
    if output_format == "parquet":
        journal_to_parquet(target, output, models)
    written = f"{len(given) + reading.accounts - kept:,} written"
    reading.finish(f"{written}, after {kept:,} kept" if kept else written)


def remote(client: Client, address: str, names: Sequence[str]) -> Classifier:
    try:
        served = {model.name: model for model in client.list_models(CONNECT_SECONDS)}
    except RequestError as error:
        raise FieldmarkError(f"cannot use a Fieldmark server at {address} ({error})") from error
    chosen = [served[name] for name in chosen_models(names, served)]
    return Classifier(chosen, partial(client.classify, models=names))


def in_process(names: Sequence[str], own_models: Path | None, device: "Device") -> Classifier:
    # Imported late, so that --help and --server need no ONNX Runtime.
    from fieldmark.inference.engine import load_engine

    engine = load_engine(own_models, device, names)
    return Classifier([model.describe() for model in engine.select(())], engine.classify_all)


def write_results(
    file: IO[str],
    output_format: str,
    results: Iterable[tuple[Result, str]],
    models: Sequence[ModelInfo],
    appending: bool,
) -> None:
    rows = (row_of(result, handle, models) for result, handle in results)
    if output_format == "jsonl":
        write_jsonl(file, (to_dict(result) for result, _ in results))
    elif output_format == "parquet":
        write_jsonl(file, (to_dict(result) | {"handle": handle} for result, handle in results))
    elif output_format == "csv":
        write_csv(file, None if appending else list(columns_of(models)), rows)
    else:
        titles = ([model.name, *(f"p({label})" for label in model.labels)] for model in models)
        write_table(file, ["id", "screen_name", *chain(*titles), "notes"], rows)


def journal_to_parquet(journal: Path, output: Path, models: Sequence[ModelInfo]) -> None:
    from fieldmark.cli.parquet import write_parquet

    with journal.open("rb") as lines:
        rows = (
            row_of(ParseDict(entry, Result(), ignore_unknown_fields=True), entry["handle"], models)
            for entry in map(json.loads, lines)
        )
        write_parquet(output, columns_of(models), rows)
    journal.unlink()
