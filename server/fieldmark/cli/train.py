"""`fieldmark train`."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fieldmark.analysis.classifiers import SHIPPED
from fieldmark.cli import options
from fieldmark.cli.evaluate import span, write_scores
from fieldmark.cli.reading import ShownReading, input_options, say
from fieldmark.readers.labels.groups import check_group_column, group_columns
from fieldmark.readers.records import ReadOptions

if TYPE_CHECKING:
    from fieldmark.analysis.evaluation import Scores
    from fieldmark_export.custom.shipped import ShippedScores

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
@click.option(
    "--base",
    type=click.Choice(SHIPPED),
    help="Adapt this shipped model. Its labels are kept, and yours must be among them.",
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
    base: str | None,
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
    from fieldmark.inference.folders import SHIPPED_MODELS
    from fieldmark.inference.manifest import read_manifest
    from fieldmark_export.custom.dataset import build_dataset
    from fieldmark_export.custom.train import TrainOptions, train_custom
    from fieldmark_export.files import REPORT, check_replaceable

    folder = out / name
    check_replaceable(folder)
    reading = ShownReading(files, read_options)
    rows = list(reading.labelled(label_column, label_file, base))
    reading.finish(f"{len(rows):,} labelled")
    check_group_column(group_column, {key for record, _ in rows for key in record.fields})
    start = SHIPPED_MODELS / base if base else None
    grouped_by = group_columns(group_column, label_column)
    dataset = build_dataset(rows, grouped_by, seed, read_manifest(start) if start else None)
    settings = TrainOptions(plain_text, trials if tune else 0, seed, start)
    scores, shipped = train_custom(dataset, folder, settings)
    write_scores(sys.stdout, "table", name, scores)
    if shipped:
        click.echo("\n" + "\n".join(comparison(name, scores, shipped, adapted=bool(base))))
    for label in (label for label, own in scores.classes.items() if not own.accounts):
        say(f"No row is labelled {label}, so {name} has learned that it is rare.")
    say(f"Scores are from nested cross-validation. The report is {folder / REPORT}")


def comparison(
    name: str, scores: "Scores", shipped: "ShippedScores", adapted: bool
) -> Iterator[str]:
    yield "Accuracy on these rows, with its 95% interval:"
    for title, own in ((name, scores), (f"the shipped {shipped.name}", shipped.scores)):
        yield f"  {own.accuracy:.3f} ({span(own.intervals['accuracy'])})  {title}"
    if shipped.scores.accuracy > scores.accuracy:
        advice = "Use it, or label more." if adapted else f"Adapt it with --base {shipped.name}."
        yield f"The shipped {shipped.name} model does better. {advice}"
