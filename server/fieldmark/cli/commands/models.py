"""`fieldmark models import`, `build`, `list` and `compare`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

import fieldmark
from fieldmark.cli import options
from fieldmark.cli.connection import credentials_options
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
from fieldmark_client.messages import model_to_dict

if TYPE_CHECKING:
    from fieldmark.api.model_folders import Comparison

LABELS_SHOWN = 6
SCORES = ("accuracy", "balanced_accuracy", "macro_f1", "calibration_error")

out_option = options.folder_option(
    "--out", "The model goes to DIR/NAME, in place of any earlier one.", required=True
)


@click.group()
def models() -> None:
    """Import, build, list and compare models."""


@models.command("import")
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@click.option("--name", help="The model's name, or NAME@TAG. By default the source's own.")
@out_option
@click.option(
    "--labels", metavar="A,B", help="The classes, in the output's order, if the graph lacks them."
)
@click.option(
    "--reads",
    metavar="FIELD,...",
    help="Text: name, screen_name, description, posts, reshares. Counts: followers, following, "
    "post_count, like_count, listed_count. Pixels: avatar. Text is description,posts by default.",
)
@click.option("--graph-output", metavar="NAME", help="The output to use, if several have scores.")
@click.option("--tokenizer", type=options.EXISTING_FILE, help="A tokenizer.json, for token ids.")
@click.option("--max-tokens", type=int, help="Read so many tokens of a text. By default up to 512.")
@click.option("--size", metavar="HEIGHT[,WIDTH]", help="Of a picture, if the graph leaves it open.")
@click.option(
    "--resize",
    type=int,
    metavar="PIXELS",
    help="Resize a picture's shorter side to this and crop its centre, in place of stretching it.",
)
@click.option("--mean", metavar="R,G,B", help="Subtracted from pixels that run from 0 to 1.")
@click.option("--std", metavar="R,G,B", help="What they are then divided by.")
@click.option("--bgr", is_flag=True, help="The graph takes blue first, as from OpenCV.")
def import_model(source: Path, name: str | None, out: Path, **settings: Any) -> None:
    """Make a model of SOURCE: an ONNX classifier, or a Hugging Face export's folder."""
    imported = fieldmark.import_model(source, name, out, **settings)
    for line in imported.summary:
        warn(line)
    warn(f"The model is {imported.folder}, at version {imported.version}")


@models.command()
@click.argument("name", type=click.Choice(["role-large"]))
@out_option
def build(name: str, out: Path) -> None:
    """Download two encoders (1.3 GB), and build role-large, a slower and more accurate role."""
    warn("Getting the encoders. Exporting them then takes a minute or two.")
    folder = fieldmark.build_model(name, out)
    (version,) = (model.version for model in fieldmark.list_models(folder) if model.name == name)
    warn(f"The model is {folder}, at version {version}")


@models.command("list")
@click.argument("folder", required=False, type=options.INPUT_FOLDER)
@options.models_option
@options.server_option
@options.format_option(TEXT_FORMATS)
@credentials_options
def list_models(folder: Path | None, format: str | None, **where: Any) -> None:
    """List the shipped models and those in FOLDER, or those of a server."""
    own_models = where.pop("own_models", None)
    found = fieldmark.list_models(folder or own_models, **where)
    if format == "jsonl":
        sys.stdout.writelines(json_line(model_to_dict(model)) for model in found)
        return
    rows = []
    for model in found:
        is_cut = format in (None, "table") and len(model.labels) > LABELS_SHOWN
        labels = [*model.labels[:LABELS_SHOWN], "..."] if is_cut else model.labels
        rows.append([model.name, model.version, ", ".join(labels), model.description])
    columns = text_columns(["name", "version", "labels", "description"])
    write_rows(sys.stdout, format or "table", columns, rows)


@models.command()
@click.argument("a")
@click.argument("b")
@options.files_argument
@options.labels_option
@options.label_column_option
@options.models_option
@options.server_option
@options.device_option
@options.output_option
@options.format_option(TEXT_FORMATS)
@input_options()
@credentials_options
def compare(
    a: str, b: str, files: tuple[Path, ...], output: Path, read_options: ReadOptions, **given: Any
) -> None:
    """Show which accounts in FILES get another label from B than from A, and score both.

    A and B are names, such as role and role@v2, or model folders. The output has a row for each
    changed account. The totals follow a table, and otherwise go to standard error.
    """
    output_format = choose_format(given.pop("format"), output, TEXT_FORMATS)
    reading = open_files(files, read_options)
    comparison = fieldmark.compare_models(a, b, reading, **given)
    with destination(output, reading).open() as target:
        write_rows(target, output_format, text_columns(comparison.COLUMNS), comparison.changes)
        if output_format == "table":
            target.write("\n")
        write_totals(target if output_format == "table" else sys.stderr, comparison)
    failed = f", {comparison.failed:,} failed" if comparison.failed else ""
    finish_reading(reading, f"{comparison.accounts:,} compared{failed}")


def write_totals(file: TextIO, comparison: "Comparison") -> None:
    changed, accounts = len(comparison.changes), comparison.accounts
    a, b = (f"{model.name} ({model.version})" for model in comparison.models)
    share = changed / accounts
    file.write(f"From {a} to {b}, {changed:,} of {accounts:,} labels change ({share:.1%}).\n")
    if moves := [(*labels, count) for labels, count in comparison.moves.most_common()]:
        file.write("\n")
        write_table(file, ["from", "to", "accounts"], moves)
    if scores := comparison.scores:
        rows: list[list[Cell]] = []
        for model, own in zip(comparison.models, scores, strict=True):
            accuracy, *others = (getattr(own, measure) for measure in SCORES)
            ends = own.intervals["accuracy"] or (None, None)
            rows.append([model.name, own.accounts, accuracy, *ends, *others])
        file.write("\n")
        write_table(
            file, ["model", "labelled", SCORES[0], "95% low", "95% high", *SCORES[1:]], rows
        )
