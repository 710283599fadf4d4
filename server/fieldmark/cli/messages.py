"""Lines on standard error."""

import click

from fieldmark.output.rows import printable


def warn(message: str) -> None:
    click.echo(printable(message), err=True)
