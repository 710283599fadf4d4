"""`fieldmark evaluate`."""

from collections import deque
from collections.abc import Iterator
from dataclasses import asdict, astuple
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

from fieldmark.analysis.rows import Cell
from fieldmark.cli import options
from fieldmark.cli.formats import choose_format
from fieldmark.cli.reading import ShownReading, input_options
from fieldmark.errors import FieldmarkError
from fieldmark.output.rows import open_output, write_csv, write_jsonl, write_table
from fieldmark.readers.records import ReadOptions
from fieldmark_client import Account

if TYPE_CHECKING:
    from fieldmark.analysis.evaluation import Scores
    from fieldmark.inference.session import Device

OVERALL = ("accounts", "unanswered", "accuracy", "macro_f1", "calibration_error", "auc")
PER_CLASS = ("accounts", "precision", "recall", "f1")


@click.command()
@click.argument("file", type=options.INPUT_FILE)
@click.option("--model", "name", required=True, metavar="NAME", help="The model to score.")
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    help="With two labels, give the first above this probability. For bot on balanced data, 0.15.",
)
@options.labels_option
@options.label_column_option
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
    read_options: ReadOptions,
    own_models: Path | None,
    device: "Device",
    output: Path,
    output_format: str | None,
) -> None:
    """Score a model on the labelled accounts or texts in FILE."""
    from fieldmark.analysis.evaluation import Judged, score
    from fieldmark.inference.engine import load_engine

    engine = load_engine(own_models, device, [name])
    (model,) = engine.select(())
    if threshold is not None and len(model.manifest.labels) != 2:
        raise click.UsageError("--threshold needs a model with two labels")
    known = [*model.manifest.labels, *model.manifest.other_labels]
    spellings = {label.casefold(): label for label in known}
    expected = f"a label that is one of {', '.join(known)}"
    reading = ShownReading([file], read_options)
    truths: deque[str] = deque()

    def labelled() -> Iterator[Account]:
        for record, label in reading.labelled(label_column, label_file):
            if truth := spellings.get(label.casefold()):
                truths.append(truth)
                yield record.account
            else:
                reading.tally.skip(f"{record.place}: expected {expected}")

    with open_output(output, filter(None, [file, label_file])) as target:
        judged = [
            Judged(truths.popleft(), dict(result.predictions[name].probabilities))
            for result in engine.classify_all(labelled())
        ]
        if not judged:
            raise FieldmarkError(f"no account in {file} has {expected}")
        scores = score(model.manifest.labels, judged, model.manifest.other_labels, threshold)
        write_scores(target, choose_format(output_format, output), name, scores)
    reading.finish(f"{len(judged):,} scored")


def write_scores(file: IO[str], output_format: str, name: str, scores: "Scores") -> None:
    if output_format == "jsonl":
        write_jsonl(file, [{"model": name, **asdict(scores)}])
        return
    overall: list[Cell] = [name, *(getattr(scores, measure) for measure in OVERALL)]
    answers = [f"called_{answer}" for answer in next(iter(scores.confusion.values()))]
    rows: list[list[Cell]] = [
        [label, *astuple(own), *scores.confusion[label].values()]
        for label, own in scores.classes.items()
    ]
    if output_format == "csv":
        header = ["model", *OVERALL, "class", *(f"class_{each}" for each in PER_CLASS), *answers]
        write_csv(file, header, (overall + row for row in rows))
    else:
        write_table(file, ["model", *OVERALL], [overall])
        file.write("\n")
        write_table(file, ["class", *PER_CLASS, *answers], rows)
