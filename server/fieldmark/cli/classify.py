"""`fieldmark classify`."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click
from click.core import ParameterSource
from google.protobuf.json_format import ParseDict

from fieldmark.analysis.classifiers import in_process, remote
from fieldmark.cli import options
from fieldmark.cli.connection import credentials_options
from fieldmark.cli.formats import STANDARD_OUTPUT, choose_rows_format
from fieldmark.cli.handles import handle_options, look_up, split_sources
from fieldmark.cli.reading import ShownReading, input_options
from fieldmark.output.result_columns import columns_of, row_of
from fieldmark.output.resume import pass_written
from fieldmark.output.rows import Cell, open_output, write_csv, write_jsonl, write_table
from fieldmark.readers.records import ReadOptions, Record, text_record
from fieldmark_client import Client, Credentials, ModelInfo, Result, to_dict

if TYPE_CHECKING:
    from fieldmark.inference.session import Device


@click.command()
@click.argument("sources", nargs=-1, metavar="[FILE | @HANDLE]...")
@handle_options
@click.option("--text", "texts", multiple=True, help="Classify this text as a post. Repeatable.")
@options.server_option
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
    sources: tuple[str, ...],
    handle_file: Path | None,
    x_token_file: Path | None,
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
    """Classify the accounts or texts in files, or look accounts up by their handles.

    "-" is standard input. A handle is @name.bsky.social, @name@mastodon.example, or @name on X.
    """
    files, handles = split_sources(sources, handle_file, read_options.encoding)
    if not (files or handles or texts):
        raise click.UsageError("give a file, a handle, or a text with --text")
    typed = map(click.get_current_context().get_parameter_source, ("own_models", "device"))
    if server and ParameterSource.COMMANDLINE in typed and (own_models or device != "auto"):
        raise click.UsageError("with --server, give --models and --device to `fieldmark serve`")
    output_format = choose_rows_format(
        output_format, output, [*files, *filter(None, [handle_file])]
    )
    if resume and (output == STANDARD_OUTPUT or output_format == "table"):
        raise click.UsageError("--resume needs -o FILE, as jsonl, csv or parquet")
    # Parquet cannot be added to, so results gather in a journal until they are all there.
    target = output.with_name(f".{output.name}.partial") if output_format == "parquet" else output
    reading = ShownReading(files, read_options)
    given = [text_record("--text", text, str(number), {}) for number, text in enumerate(texts, 1)]
    reading.log.read = len(given)
    records = chain(given, look_up(handles, x_token_file, reading), reading.records())

    with ExitStack() as stack:
        if server:
            classifier = remote(stack.enter_context(Client(server, credentials)), server, names)
        else:
            classifier = in_process(names, own_models, device)
        models = classifier.models
        kept = pass_written(target, output_format == "csv", records, models) if resume else 0
        file = stack.enter_context(open_output(target, files, append=kept > 0))
        unlabelled = Counter({model.name: 0 for model in models})
        pairs = counting_unlabelled(classifier.with_records(records), unlabelled)
        results = ((result, record.account.screen_name) for result, record in pairs)
        write_results(file, output_format, results, models, kept > 0)
    if output_format == "parquet":
        journal_to_parquet(target, output, models)
    written = f"{len(given) + reading.accounts - kept:,} written"
    if kept:
        written += f", after {kept:,} kept"
    if counts := [f"{count:,} from {name}" for name, count in unlabelled.items() if count]:
        written += f"; no label for {', '.join(counts)}"
    reading.finish(written)


def counting_unlabelled(
    pairs: Iterable[tuple[Result, Record]], counts: Counter[str]
) -> Iterator[tuple[Result, Record]]:
    """Passes them on, and adds each one with no label to its model's count."""
    for result, record in pairs:
        for name in counts:
            counts[name] += name not in result.predictions or not result.predictions[name].label
        yield result, record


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
        header = ["id", "screen_name", *chain(*titles), "notes"]
        write_table(file, header, (table_row(*pair, models) for pair in results))


def table_row(result: Result, handle: str, models: Sequence[ModelInfo]) -> list[Cell]:
    """Reasons go in the notes, since a column for each would be wide and mostly blank."""
    *cells, notes = row_of(result, handle, models)[: -len(models)]
    reasons = ((model.name, result.predictions[model.name].reason) for model in models)
    said = [f"{name}: {reason.replace('_', ' ')}" for name, reason in reasons if reason]
    return [*cells, "; ".join([*said, str(notes)] if notes else said)]


def journal_to_parquet(journal: Path, output: Path, models: Sequence[ModelInfo]) -> None:
    from fieldmark.output.parquet import write_parquet

    with journal.open("rb") as lines:
        rows = (
            row_of(ParseDict(entry, Result(), ignore_unknown_fields=True), entry["handle"], models)
            for entry in map(json.loads, lines)
        )
        write_parquet(output, columns_of(models), rows)
    journal.unlink()
