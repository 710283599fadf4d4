"""The `fieldmark` command and its subcommands."""

from importlib import import_module
from pkgutil import iter_modules

import click

from fieldmark.cli import commands
from fieldmark.common.command_group import CommandGroup
from fieldmark.common.logs import configure_logging

SETTINGS = {"help_option_names": ["-h", "--help"], "show_default": True}


@click.group(cls=CommandGroup, context_settings=SETTINGS)
@click.version_option(package_name="fieldmark")
def main() -> None:
    """Tell who is behind social-media accounts, and how far posts and hashtags will spread.

    Every option can also come from a variable, such as FIELDMARK_PORT for --port.
    """
    configure_logging()


def name_variables(command: click.Command) -> None:
    """Let an option such as --metrics-port also come from FIELDMARK_METRICS_PORT."""
    for subcommand in getattr(command, "commands", {}).values():
        name_variables(subcommand)
    for option in command.params:
        if isinstance(option, click.Option):
            name = max(option.opts, key=len).removeprefix("--")
            option.envvar = "FIELDMARK_" + name.replace("-", "_").upper()


for module in iter_modules(commands.__path__, f"{commands.__name__}."):
    found = [v for v in vars(import_module(module.name)).values() if isinstance(v, click.Command)]
    for command in [each for each in found if isinstance(each, click.Group)] or found:
        name_variables(command)
        main.add_command(command)
