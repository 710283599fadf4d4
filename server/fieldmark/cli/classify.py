"""`fieldmark classify`."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

from fieldmark.cli import options
from fieldmark.cli.connection import credentials_options
from fieldmark.cli.output import (
    Cell,
    choose_format,
    open_output,
    write_csv,
    write_jsonl,
    write_table,
)
from fieldmark.cli.reading import Reading
from fieldmark.errors import FieldmarkError, chosen_models
from fieldmark.readers.records import ReadOptions, text_record
from fieldmark_client import Account, Client, Credentials, ModelInfo, RequestError, Result, to_dict

if TYPE_CHECKING:
    from fieldmark.inference.session import Device

CONNECT_SECONDS = 10


class Classifier(NamedTuple):
    models: Sequence[ModelInfo]
    classify: Callable[[Iterable[Account]], Iterator[Result]]


@click.command()
@click.argument("files", nargs=-1, type=options.INPUT_FILE)
@click.option("--text", "texts", multiple=True, help="Classify this text as a post. Repeatable.")
@click.option("--server", metavar="HOST:PORT", help="Use this server, not this process.")
@click.option(
    "--model", "names", multiple=True, metavar="NAME", help="Run only this model. Repeatable."
)
@options.models_option
@options.device_option
@options.text_column_option
@options.encoding_option
@options.output_option
@options.format_option
@credentials_options
def classify(
    files: tuple[Path, ...],
    texts: tuple[str, ...],
    server: str | None,
    names: tuple[str, ...],
    own_models: Path | None,
    device: "Device",
    text_column: str,
    encoding: str,
    output: Path,
    output_format: str | None,
    credentials: Credentials,
) -> None:
    """Classify the accounts or texts in FILES. "-" is standard input."""
    if not files and not texts:
        raise click.UsageError("give a file, or a text with --text")
    if server and (own_models or device != "auto"):
        raise click.UsageError("with --server, give --models and --device to `fieldmark serve`")
    output_format = choose_format(output_format, output)
    reading = Reading(files, ReadOptions(encoding, text_column))
    given = [text_record("--text", text, str(number), {}) for number, text in enumerate(texts, 1)]
    handles: deque[str] = deque()

    def accounts() -> Iterator[Account]:
        for record in reading.records(given):
            if output_format != "jsonl":
                handles.append(record.account.screen_name)
            yield record.account

    with ExitStack() as stack:
        file = stack.enter_context(open_output(output, files))
        if server:
            classifier = remote(stack.enter_context(Client(server, credentials)), server, names)
        else:
            classifier = in_process(names, own_models, device)
        results = classifier.classify(accounts())
        if output_format == "jsonl":
            write_jsonl(file, map(to_dict, results))
        else:
            write, joiner = (
                (write_csv, "{}_{}") if output_format == "csv" else (write_table, "p({1})")
            )
            rows = (row_of(result, handles.popleft(), classifier.models) for result in results)
            write(file, header_of(classifier.models, joiner), rows)
    reading.finish(f"{reading.read:,} written")


def remote(client: Client, address: str, names: Sequence[str]) -> Classifier:
    try:
        served = {model.name: model for model in client.list_models(CONNECT_SECONDS)}
    except RequestError as error:
        raise FieldmarkError(f"no Fieldmark server answers at {address} ({error})") from error
    chosen = [served[name] for name in chosen_models(names, served)]
    return Classifier(chosen, partial(client.classify, models=names))


def in_process(names: Sequence[str], own_models: Path | None, device: "Device") -> Classifier:
    # Imported late, so that --help and --server need no ONNX Runtime.
    from fieldmark.inference.engine import load_engine

    engine = load_engine(own_models, device, names)
    models = engine.select(())
    return Classifier([model.describe() for model in models], engine.classify_all)


def header_of(models: Sequence[ModelInfo], joiner: str) -> list[str]:
    header = ["id", "screen_name"]
    for model in models:
        header += [model.name, *(joiner.format(model.name, label) for label in model.labels)]
    return [*header, "notes"]


def row_of(result: Result, handle: str, models: Sequence[ModelInfo]) -> list[Cell]:
    row: list[Cell] = [result.id, handle]
    for model in models:
        prediction = result.predictions[model.name]
        row += [prediction.label, *map(prediction.probabilities.get, model.labels)]
    return [*row, result.error.message or "; ".join(result.warnings)]
