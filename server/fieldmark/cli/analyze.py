"""`fieldmark analyze`."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fieldmark.analysis.classifiers import SHIPPED, in_process, remote
from fieldmark.cli import options
from fieldmark.cli.connection import credentials_options
from fieldmark.cli.formats import choose_rows_format
from fieldmark.cli.reading import ShownReading, input_options, progress, say
from fieldmark.errors import FieldmarkError
from fieldmark.readers.records import ReadOptions
from fieldmark_client import Client, Credentials

if TYPE_CHECKING:
    from fieldmark.inference.session import Device


@click.command()
@click.argument("files", nargs=-1, required=True, type=options.INPUT_FILE)
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where report.html and the tables go, in place of any from an earlier run.",
)
@click.option(
    "--format",
    "table_format",
    type=click.Choice(["csv", "jsonl", "parquet"]),
    default="csv",
    help="Of the tables.",
)
@click.option(
    "--labels",
    "sample_file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="CSV",
    help="Correct the shares with your labels for a sample from `fieldmark labels --sample`.",
)
@options.server_option
@options.device_option
@input_options()
@credentials_options
def analyze(
    files: tuple[Path, ...],
    out: Path,
    table_format: str,
    sample_file: Path | None,
    server: str | None,
    device: "Device",
    read_options: ReadOptions,
    credentials: Credentials,
) -> None:
    """Write a report on the accounts, cascades and hashtags in FILES, with a table of each."""
    from fieldmark.analysis.dump import DumpAnalysis
    from fieldmark.analysis.sample_sheet import SampleSheet
    from fieldmark.report.folder import REPORT, TABLES, write_folder
    from fieldmark.report.page import plotting_library
    from fieldmark.report.wording import closing_lines

    plotting_library()  # A missing extra is found now, and not after the work.
    if out.is_dir() and any(path.is_dir() and path.samefile(out) for path in files):
        raise FieldmarkError(f"{out} is also an input; write to another folder")
    if sample_file and any(sample_file.resolve().is_relative_to(path.resolve()) for path in files):
        raise FieldmarkError(f"{sample_file} would be read as part of the dump; keep it elsewhere")
    inputs = (*files, sample_file) if sample_file else files
    for table in (out / f"{name}.{table_format}" for name in TABLES):
        choose_rows_format(table_format, table, inputs)
        if table.exists() and not (out / REPORT).exists():
            raise FieldmarkError(f"{table} is not from an earlier report; write to another folder")
    reading = ShownReading(files, replace(read_options, output=out.resolve()))
    sheet = SampleSheet(sample_file, reading.log) if sample_file else None
    with ExitStack() as stack:
        if server:
            classifier = remote(stack.enter_context(Client(server, credentials)), server, SHIPPED)
        else:
            classifier = in_process(SHIPPED, None, device)
        analysis = DumpAnalysis(reading.records(), classifier, reading.log, sheet)
    with progress(lambda: "fitting cascades and writing the report"):
        write_folder(out, analysis, [path.name for path in files], reading.log, table_format)
    for line in closing_lines(analysis.shares):
        say(line)
    say(f"The report is {out / REPORT}")
    reading.finish(f"{len(analysis.accounts):,} written")
