"""Check a command's output against every file that the command reads."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from fieldmark.output.destination import Destination, check_not_input
from fieldmark.output.overlap import DASH

if TYPE_CHECKING:
    from fieldmark.api import Reading


def check_outputs(reading: "Reading") -> None:
    """Standard output is checked even beside -o, since a command may print a summary there."""
    check_not_input(DASH, [*reading.inputs, *paths_read()])
    if output := click.get_current_context().params.get("output"):
        destination(output, reading)


def destination(path: Path, reading: "Reading | None" = None) -> Destination:
    return Destination(path, reading, paths_read())


def paths_read() -> list[Path]:
    """What the command's options name that must exist: labels, handles, tokens and so on."""
    context = click.get_current_context()
    values = (
        context.params.get(option.name or "")
        for option in context.command.params
        if isinstance(option.type, click.Path) and option.type.exists
    )
    groups = (value if isinstance(value, tuple) else (value,) for value in values)
    return [Path(path) for group in groups for path in group if path]
