"""`fieldmark train`."""

import re
import sys
from pathlib import Path

import click

from fieldmark.cli import options
from fieldmark.cli.evaluate import write_scores
from fieldmark.cli.reading import ShownReading, input_options
from fieldmark.readers.records import ReadOptions

MODEL_NAME = re.compile(r"\w[\w.-]{0,63}")


@click.command()
@click.argument("files", nargs=-1, required=True, type=options.INPUT_FILE)
@click.option("--name", required=True, help="The model's name.")
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The model is written to DIR/NAME, in place of any that is there.",
)
@options.labels_option
@options.label_column_option
@click.option(
    "--group-column",
    metavar="NAME",
    help='Rows that agree in this column stay on one side of validation. "none" turns off the '
    "default, which is any column named like group, author or user.",
)
@click.option("--plain-text", is_flag=True, help="Ignore links and non-ASCII characters in posts.")
@click.option("--tune", is_flag=True, help="Search classifier settings and n-gram ranges.")
@click.option("--trials", type=click.IntRange(min=1), default=30, help="Per branch, for --tune.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0)
@input_options()
def train(
    files: tuple[Path, ...],
    name: str,
    out: Path,
    label_file: Path | None,
    label_column: str,
    group_column: str | None,
    read_options: ReadOptions,
    plain_text: bool,
    tune: bool,
    trials: int,
    seed: int,
) -> None:
    """Train a model on the labelled accounts or texts in FILES, and write a report on it."""
    if not MODEL_NAME.fullmatch(name):
        raise click.BadParameter("use letters, digits, _, . and - only", param_hint="--name")
    from fieldmark_export.custom.dataset import build_dataset, group_columns
    from fieldmark_export.custom.train import Wishes, train_custom
    from fieldmark_export.files import REPORT, check_replaceable

    folder = out / name
    check_replaceable(folder)
    reading = ShownReading(files, read_options)
    rows = list(reading.labelled(label_column, label_file))
    reading.finish(f"{len(rows):,} labelled")
    dataset = build_dataset(rows, group_columns(rows, group_column, label_column), seed)
    scores = train_custom(dataset, folder, Wishes(plain_text, trials if tune else 0, seed))
    write_scores(sys.stdout, "table", name, scores)
    click.echo(f"Scores are cross-validated. The report is {folder / REPORT}", err=True)
