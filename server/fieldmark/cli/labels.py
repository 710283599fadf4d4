"""`fieldmark labels`."""

from pathlib import Path

import click

from fieldmark.cli import options
from fieldmark.cli.reading import ShownReading, input_options
from fieldmark.errors import FieldmarkError
from fieldmark.output.rows import open_output, write_csv
from fieldmark.readers.records import ReadOptions

HEADER = ("id", "screen_name", "label", "name", "description", "post")


@click.command()
@click.argument("files", nargs=-1, required=True, type=options.INPUT_FILE)
@options.output_option
@input_options()
def labels(files: tuple[Path, ...], read_options: ReadOptions, output: Path) -> None:
    """List the accounts in FILES as a CSV with a blank label column, for `train --labels`."""
    if output.is_file() and output.stat().st_size:
        raise FieldmarkError(f"{output} exists, and may hold labels; write to another file")
    reading = ShownReading(files, read_options)
    accounts = (record.account for record in reading.records())
    rows = (
        [
            each.id,
            each.screen_name,
            "",
            each.name,
            each.description,
            next((post.text for post in each.posts), ""),
        ]
        for each in accounts
    )
    with open_output(output, files) as file:
        write_csv(file, HEADER, rows)
    reading.finish(f"{reading.accounts:,} written")
