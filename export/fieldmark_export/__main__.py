"""`python -m fieldmark_export`: retrain the shipped models, or measure their recipes."""

import json
from pathlib import Path

import click

from fieldmark.cli.main import Commands
from fieldmark.errors import FieldmarkError

data_argument = click.argument(
    "data", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
work_option = click.option(
    "--work",
    type=click.Path(file_okay=False, path_type=Path),
    default="build/work",
    help="Finished branches are kept here and reused.",
)
seed_option = click.option("--seed", default=0)


@click.group(cls=Commands, context_settings={"show_default": True})
def main() -> None:
    """Train and measure Fieldmark's own models."""


@main.command()
@data_argument
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path))
@work_option
@seed_option
def train(data: Path, out: Path, work: Path, seed: int) -> None:
    """Train on everything in DATA, and write the model folders into OUT."""
    from fieldmark_export.role.train import train_role
    from fieldmark_export.settings import Run

    measured = work / f"scores-role-{seed}.json"
    scores = json.loads(measured.read_bytes()) if measured.exists() else {}
    train_role(Run(data, work, seed), held_out=None).write(out / "role", scores=scores)


@main.command()
@data_argument
@work_option
@seed_option
def reference(data: Path, work: Path, seed: int) -> None:
    """Train without the dev splits and score on them. Fails if a target is missed."""
    from fieldmark_export.reference.role import check_role
    from fieldmark_export.reference.sheet import Sheet
    from fieldmark_export.settings import Run

    sheet = Sheet()
    check_role(Run(data, work, seed), sheet)
    sheet.show()
    (work / f"scores-role-{seed}.json").write_text(json.dumps(sheet.figures))
    if sheet.missed:
        raise FieldmarkError(f"targets missed: {'; '.join(sheet.missed)}")


if __name__ == "__main__":
    main()
