"""A whole dump's report and tables."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fieldmark.analysis.classifiers import SHIPPED
from fieldmark.api.inputs import FilePath, Source, open_input, optional_path
from fieldmark.api.models import Connect, open_models
from fieldmark.errors import FieldmarkError, check_choice
from fieldmark.output.formats import choose_rows_format
from fieldmark.output.overlap import visible_files
from fieldmark.output.recognition import is_own_output
from fieldmark.readers.reading import Reading
from fieldmark_client import Credentials

if TYPE_CHECKING:
    from fieldmark.analysis.shares import ModelShares
    from fieldmark.inference.session import Device


class Report(NamedTuple):
    path: Path  # Of the page. The tables are beside it.
    accounts: int
    shares: dict[str, "ModelShares"]  # By model.
    summary: list[str]  # Sentences on how the shares were reached.


def analyze(
    source: Source,
    out: FilePath,
    *,
    format: str = "csv",
    labels: FilePath | None = None,
    device: "Device" = "auto",
    server: str | None = None,
    credentials: Credentials | None = None,
    on_classified: Callable[[], object] = lambda: None,
    **options: Any,
) -> Report:
    """Write a report on a dump's accounts, cascades and hashtags, with a table of each, in `out`.

    `labels` is a labelled sample from `fieldmark.labels`, which corrects the shares.
    `on_classified` is called when only the fitting and writing remain.
    """
    reading = open_input(source, **options)
    names = [path.name for path in reading.files] or ["records from Python"]
    with open_models(SHIPPED, None, device, server, credentials, omit_branches=True) as connect:
        sample = optional_path(labels)
        return write_report(reading, names, connect, Path(out), on_classified, format, sample)


def write_report(
    reading: Reading,
    source_names: list[str],
    connect: Connect,
    out: Path,
    on_classified: Callable[[], object],
    table_format: str = "csv",
    sample: Path | None = None,
) -> Report:
    """`analyze`, for a caller that keeps its models open and names the sources itself."""
    from fieldmark.analysis.dump import DumpAnalysis
    from fieldmark.analysis.sample_sheet import SampleSheet
    from fieldmark.report.folder import REPORT, destinations_in, write_folder
    from fieldmark.report.page import plotting_library
    from fieldmark.report.wording import closing_lines

    plotting_library()  # A missing extra raises now, and not after the work.
    check_choice("--format", table_format, ("csv", "jsonl", "parquet"))
    choose_rows_format(table_format, out / REPORT)
    check_paths(reading, out, sample)
    destinations = destinations_in(out, table_format, reading, sample)
    reading.exclude(out)
    sheet = SampleSheet(sample, reading.log) if sample else None
    analysis = DumpAnalysis(reading.records(), connect(), reading.log, sheet)
    reading.finish()
    if not analysis.accounts:
        raise FieldmarkError("there are no accounts to report on")
    on_classified()
    write_folder(destinations, analysis, source_names, reading.log, table_format)
    shares = analysis.shares
    return Report(out / REPORT, len(analysis.accounts), shares, list(closing_lines(shares)))


def check_paths(reading: Reading, out: Path, sample: Path | None) -> None:
    """Keep the report and the sample apart from the dump."""
    inputs = [path.resolve() for path in reading.inputs]
    if out.resolve() in inputs:
        raise FieldmarkError(f"{out} is also an input; write to another folder")
    if sample and any(map(sample.resolve().is_relative_to, inputs)):
        raise FieldmarkError(f"{sample} would be read as part of the dump; keep it elsewhere")
    if any(map(out.resolve().is_relative_to, inputs)):
        for path in visible_files(out):
            if not (path.is_file() and is_own_output(path)):
                reading.log.note(f"{path} is not read, since it is in the report's folder")
