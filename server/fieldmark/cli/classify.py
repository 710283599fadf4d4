"""`fieldmark classify`."""

from pathlib import Path
from typing import Any

import click

from fieldmark.cli import options
from fieldmark.cli.connection import credentials_options, without_server_variables
from fieldmark.cli.handles import handle_options, split_sources, x_token
from fieldmark.cli.reading import finish_reading, input_options, open_files


@click.command()
@click.argument("sources", nargs=-1, metavar="[FILE | @HANDLE]...")
@handle_options
@click.option("--text", "texts", multiple=True, help="Classify this text as a post. Repeatable.")
@options.server_option
@click.option(
    "--model", "models", multiple=True, metavar="NAME", help="Run only this model. Repeatable."
)
@options.models_option
@options.device_option
@options.output_option
@options.rows_format_option
@click.option(
    "--resume", is_flag=True, help="Go on from where an earlier run with this -o stopped."
)
@click.option("--omit-branches", is_flag=True, help="Leave each branch's scores out of jsonl.")
@input_options()
@credentials_options
def classify(
    sources: tuple[str, ...],
    handle_file: Path | None,
    x_token_file: Path | None,
    output: Path,
    output_format: str | None,
    read_options: dict[str, Any],
    **settings: Any,
) -> None:
    """Classify the accounts or texts in files, or look accounts up by their handles.

    "-" is standard input. A handle is @name.bsky.social, @name@mastodon.example, or @name on X.
    """
    from fieldmark import api

    files, handles = split_sources(sources)
    reading = open_files(files, read_options)
    if handle_file:
        handles += api.read_handles(handle_file, reading.options.encoding)
    if not (files or handles or settings["texts"]):
        raise click.UsageError("give a file, a handle, or a text with --text")
    counts = api.classify_to_file(
        reading,
        output,
        format=output_format,
        handles=handles,
        x_token=x_token(x_token_file) if handles else None,
        **without_server_variables(settings),
    )
    outcome = f"{counts.written:,} written"
    if counts.kept:
        outcome += f", after {counts.kept:,} kept"
    if unlabelled := [f"{n:,} from {name}" for name, n in counts.unlabelled.items() if n]:
        outcome += f"; no label for {', '.join(unlabelled)}"
    finish_reading(reading, outcome)
