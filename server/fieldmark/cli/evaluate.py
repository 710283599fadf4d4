"""`fieldmark evaluate`."""

from collections import deque
from collections.abc import Hashable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

from fieldmark.cli import options
from fieldmark.cli.formats import choose_format
from fieldmark.cli.reading import ShownReading, input_options
from fieldmark.errors import FieldmarkError
from fieldmark.output.rows import Cell, open_output, write_csv, write_jsonl, write_table
from fieldmark.readers.labels.groups import check_group_column, group_columns, group_of
from fieldmark.readers.records import ReadOptions
from fieldmark_client import Account

if TYPE_CHECKING:
    from fieldmark.analysis.evaluation import Intervals, Scores
    from fieldmark.inference.session import Device

OVERALL = ("accounts", "unanswered", "accuracy", "macro_f1", "calibration_error", "auc")
PER_CLASS = ("accounts", "precision", "recall", "f1")


@click.command()
@click.argument("file", type=options.INPUT_FILE)
@click.option("--model", "name", required=True, metavar="NAME", help="The model to score.")
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    help="With two labels, give the first in alphabetical order above this probability, and not "
    "the likelier. An account's own statement still decides.",
)
@options.labels_option
@options.label_column_option
@click.option(
    "--group-column",
    metavar="NAME",
    help='The intervals take rows that agree in this column as related. "none" turns off the '
    "default, which is any column named like group, author or user.",
)
@options.models_option
@options.device_option
@options.output_option
@options.format_option
@input_options()
def evaluate(
    file: Path,
    name: str,
    threshold: float | None,
    label_file: Path | None,
    label_column: str,
    group_column: str | None,
    read_options: ReadOptions,
    own_models: Path | None,
    device: "Device",
    output: Path,
    output_format: str | None,
) -> None:
    """Score a model on the labelled accounts or texts in FILE."""
    from fieldmark.analysis.evaluation import LabelledPrediction, label_spellings, score
    from fieldmark.inference.engine import load_engine

    engine = load_engine(own_models, device, [name])
    (model,) = engine.select(())
    if threshold is not None and len(model.manifest.labels) != 2:
        raise click.UsageError("--threshold needs a model with two labels")
    labels, other_labels = model.manifest.labels, model.manifest.other_labels
    spellings = label_spellings(labels, other_labels)
    expected = f"a label that is one of {', '.join([*labels, *other_labels])}"
    reading = ShownReading([file], read_options)
    grouped_by = group_columns(group_column, label_column)
    found: set[str] = set()
    waiting: deque[tuple[str, Hashable]] = deque()

    def labelled() -> Iterator[Account]:
        for record, label in reading.labelled(label_column, label_file, name):
            if truth := spellings.get(label.casefold()):
                found.update(record.fields)
                waiting.append((truth, group_of(record, grouped_by)))
                yield record.account
            else:
                reading.log.skip(f"{record.place}: expected {expected}")

    with open_output(output, filter(None, [file, label_file])) as target:
        predictions = []
        for result in engine.classify_all(labelled()):
            truth, group = waiting.popleft()
            predictions.append(LabelledPrediction.of(truth, result, name, group))
        if not predictions:
            raise FieldmarkError(f"no account in {file} has {expected}")
        check_group_column(group_column, found)
        scores = score(labels, predictions, other_labels, threshold)
        write_scores(target, choose_format(output_format, output), name, scores)
    reading.finish(f"{len(predictions):,} scored")


def write_scores(file: IO[str], output_format: str, name: str, scores: "Scores") -> None:
    if output_format == "jsonl":
        write_jsonl(file, [{"model": name, **asdict(scores)}])
    elif output_format == "csv":
        rows = [csv_row(name, scores, label) for label in scores.classes]
        write_csv(file, list(rows[0]), (list(row.values()) for row in rows))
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


def write_tables(file: IO[str], name: str, scores: "Scores") -> None:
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
