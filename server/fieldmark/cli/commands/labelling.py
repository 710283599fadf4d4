"""`fieldmark labels`, `evaluate` and `train`, which work with a user's own labels."""

import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

import fieldmark
from fieldmark.cli import options
from fieldmark.cli.messages import warn
from fieldmark.cli.reading import (
    ReadOptions,
    destination,
    finish_reading,
    input_options,
    open_files,
)
from fieldmark.output.formats import TEXT_FORMATS, choose_format
from fieldmark.output.rows import Cell, json_line, text_columns, write_rows, write_table

if TYPE_CHECKING:
    from fieldmark.api.labelling import Intervals, Scores, TrainedModel

SEED = click.IntRange(0, 2**32 - 1)
OVERALL = ("accounts", "unanswered", "accuracy", "macro_f1", "calibration_error", "auc")
PER_CLASS = ("accounts", "precision", "recall", "f1")
INSTRUCTIONS = (
    'Under "role" write brand, female, male, other (other pronouns) or person (gender unknown), '
    'and under "bot" write bot or human. Either column, or "label" alone, is enough.',
    'Go from the top, skip and delete no row, and write "unsure" where you cannot tell. '
    "Then give the file to analyze --labels.",
)


def group_column_option(use: str) -> options.Decorator:
    default = '"none" turns off the default, which is any column named like group, author or user.'
    return click.option("--group-column", metavar="NAME", help=f"{use} {default}")


@click.command()
@options.files_argument
@click.option(
    "--sample",
    type=click.IntRange(1, 10**9 - 1),
    metavar="N",
    help="List only N accounts, drawn at random, with what is needed to judge them.",
)
@click.option("--seed", type=SEED, default=0, help="For --sample.")
@options.population_option
@options.output_option
@input_options()
def labels(files: tuple[Path, ...], read_options: ReadOptions, **settings: Any) -> None:
    """List the accounts in FILES as a CSV to label, for `train`, `evaluate` or `analyze`."""
    reading = open_files(files, read_options)
    written = fieldmark.labels(reading, **settings)
    for line in INSTRUCTIONS if settings["sample"] else ():
        warn(line)
    finish_reading(reading, f"{written:,} written")


@click.command()
@click.argument("file", type=options.INPUT_FILE)
@click.option("--model", required=True, metavar="NAME", help="The model to score.")
@click.option(
    "--threshold",
    type=options.NumberRange(0, 1),
    help="With two labels, give the first in alphabetical order above this probability, and not "
    "the likelier. An account's own statement still decides.",
)
@options.labels_option
@options.label_column_option
@group_column_option("The intervals take rows that agree in this column as related.")
@options.models_option
@options.device_option
@options.output_option
@options.format_option(TEXT_FORMATS)
@input_options()
def evaluate(file: Path, model: str, output: Path, read_options: ReadOptions, **given: Any) -> None:
    """Score a model on the labelled accounts or texts in FILE."""
    output_format = choose_format(given.pop("format"), output, TEXT_FORMATS)
    reading = open_files([file], read_options)
    scores = fieldmark.evaluate(reading, model, **given)
    with destination(output, reading).open() as target:
        write_scores(target, output_format, model, scores)
    finish_reading(reading, f"{scores.accounts:,} scored")


@click.command()
@options.files_argument
@click.option("--name", required=True, help="The model's name.")
@options.folder_option(
    "--out",
    "The model goes to DIR/NAME, in place of any earlier one, and its report beside it.",
    required=True,
)
@click.option(
    "--base",
    type=click.Choice(["role", "bot"]),
    help="Adapt this shipped model. Its labels are kept, and yours must be among them.",
)
@options.labels_option
@options.label_column_option
@group_column_option("Rows that agree in this column stay on one side of validation.")
@click.option("--plain-text", is_flag=True, help="Ignore links and non-ASCII characters in posts.")
@click.option("--tune", is_flag=True, help="Search classifier settings and n-gram ranges.")
@click.option("--trials", type=click.IntRange(min=1), default=30, help="Per branch, for --tune.")
@click.option("--seed", type=SEED, default=0)
@input_options()
def train(files: tuple[Path, ...], name: str, read_options: ReadOptions, **settings: Any) -> None:
    """Train a model on the labelled accounts or texts in FILES, and write a report on it."""
    reading = open_files(files, read_options)
    trained = fieldmark.train(
        reading,
        name,
        on_read=lambda rows: finish_reading(reading, f"{rows:,} labelled"),
        **settings,
    )
    write_scores(sys.stdout, "table", name, trained.scores)
    for line in comparison(name, trained, adapted=bool(settings["base"])):
        click.echo(line)
    for label in (label for label, own in trained.scores.classes.items() if not own.accounts):
        warn(f"No row is labelled {label}, so {name} has learned that it is rare.")
    warn(f"Scores are from nested cross-validation. The report is {trained.report}")


def comparison(name: str, trained: "TrainedModel", adapted: bool) -> Iterator[str]:
    """Lines that compare the new model with the shipped one for the same labels, if any."""
    scores, shipped = trained.scores, trained.shipped
    if not shipped:
        return
    yield "\nAccuracy on these rows, with its 95% interval:"
    for title, own in ((name, scores), (f"the shipped {shipped.name}", shipped.scores)):
        yield f"  {own.accuracy:.3f} ({span(own.intervals['accuracy'])})  {title}"
    if shipped.scores.accuracy > scores.accuracy:
        advice = "Use it, or label more." if adapted else f"Adapt it with --base {shipped.name}."
        yield f"The shipped {shipped.name} model does better. {advice}"


def write_scores(file: TextIO, output_format: str, name: str, scores: "Scores") -> None:
    if output_format == "jsonl":
        file.write(json_line({"model": name, **asdict(scores)}))
    elif output_format != "table":
        rows = [csv_row(name, scores, label) for label in scores.classes]
        write_rows(file, output_format, text_columns(rows[0]), (list(row.values()) for row in rows))
    else:
        write_tables(file, name, scores)


def csv_row(name: str, scores: "Scores", label: str) -> dict[str, Cell]:
    own = scores.classes[label]
    return {
        "model": name,
        **{measure: getattr(scores, measure) for measure in OVERALL},
        "class": label,
        **{f"class_{measure}": getattr(own, measure) for measure in PER_CLASS},
        **{f"called_{answer}": count for answer, count in scores.confusion[label].items()},
        "balanced_accuracy": scores.balanced_accuracy,
        "groups": scores.groups,
        **{f"unanswered_{why}": count for why, count in scores.unanswered_by_reason.items()},
        **bounds("", scores.intervals),
        **bounds("class_", own.intervals),
    }


def bounds(prefix: str, intervals: "Intervals") -> dict[str, Cell]:
    return {
        f"{prefix}{measure}_{end}": interval[at] if interval else None
        for measure, interval in intervals.items()
        for at, end in enumerate(("low", "high"))
    }


def write_tables(file: TextIO, name: str, scores: "Scores") -> None:
    measures = (*OVERALL, "balanced_accuracy", "groups")
    overall: list[list[Cell]] = [[name, *(getattr(scores, measure) for measure in measures)]]
    for at, heading in enumerate(("95% low", "95% high")):
        intervals = map(scores.intervals.get, measures)
        overall.append([heading, *(interval[at] if interval else None for interval in intervals)])
    write_table(file, ["model", *measures], overall)

    answers = [f"called_{answer}" for answer in next(iter(scores.confusion.values()))]
    classes: list[list[Cell]] = [
        [
            label,
            *(getattr(own, measure) for measure in PER_CLASS),
            *scores.confusion[label].values(),
            *(span(own.intervals[measure]) for measure in ("precision", "recall")),
        ]
        for label, own in scores.classes.items()
    ]
    file.write("\n")
    write_table(file, ["class", *PER_CLASS, *answers, "precision_95%", "recall_95%"], classes)

    if reasons := [pair for pair in scores.unanswered_by_reason.items() if pair[1]]:
        file.write("\n")
        write_table(file, ["unanswered", "accounts"], reasons)


def span(interval: tuple[float, float] | None) -> str:
    return f"{interval[0]:.3f} to {interval[1]:.3f}" if interval else ""
