"""Options that several commands share."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


class NumberRange(click.FloatRange):
    """A range of floats that also refuses NaN, which passes every comparison with a bound."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


INPUT_FILE = click.Path(exists=True, allow_dash=True, path_type=Path)
INPUT_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

files_argument = click.argument("files", nargs=-1, required=True, type=INPUT_FILE)
models_option = click.option(
    "--models",
    "own_models",
    type=INPUT_FOLDER,
    metavar="DIR",
    help="A folder of your own models, used beside the shipped ones.",
)
chosen_models_option = click.option(
    "--model", "models", multiple=True, metavar="NAME", help="Run only this model. Repeatable."
)
omit_branches_option = click.option(
    "--omit-branches", is_flag=True, help="Leave each branch's scores out of jsonl."
)
server_option = click.option(
    "--server", metavar="HOST:PORT", help="Use this server, not this process."
)
population_option = click.option(
    "--population",
    type=click.Choice(["own", "all"]),
    default="own",
    help="Whom shares and samples are of: the dump's own accounts and posts, or also the originals "
    "that came inside its reshares, and their authors.",
)
device_option = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"]),
    default="auto",
    help="Where the picture and token graphs run. auto takes CUDA if it works.",
)
label_column_option = click.option(
    "--label-column", default="label", metavar="NAME", help="The column or field that holds labels."
)
labels_option = click.option(
    "--labels",
    type=EXISTING_FILE,
    metavar="CSV",
    help="Take labels from this table of ids and labels. `fieldmark labels` writes a blank one.",
)
output_option = click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, writable=True, allow_dash=True, path_type=Path),
    default="-",
    show_default=False,
    help="Write here, not to standard output.",
)


def format_option(formats: Sequence[str], usual: str = "table") -> Decorator:
    text = f"The default follows the output file's ending, and is otherwise {usual}."
    return click.option("--format", type=click.Choice(formats), help=text)


def folder_option(name: str, text: str, required: bool = False) -> Decorator:
    """An option that names a folder to write in."""
    folder = click.Path(file_okay=False, path_type=Path)
    return click.option(name, type=folder, required=required, metavar="DIR", help=text)
