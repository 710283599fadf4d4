"""`python -m fieldmark_export`: retrain the shipped models, or measure their recipes."""

import json
from pathlib import Path

import click

from fieldmark.cli.main import Commands
from fieldmark.errors import FieldmarkError

MODELS = ("role", "bot", "diffusion")
CHECKS = (*MODELS, "shares")

data_argument = click.argument(
    "data", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
work_option = click.option(
    "--work",
    type=click.Path(file_okay=False, path_type=Path),
    default="build/work",
    help="Finished branches are kept here and reused.",
)
model_option = click.option(
    "--model", "names", multiple=True, type=click.Choice(MODELS), default=MODELS
)
seed_option = click.option("--seed", default=0)


@click.group(cls=Commands, context_settings={"show_default": True})
def main() -> None:
    """Train and measure Fieldmark's own models."""


@main.command()
@data_argument
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path))
@model_option
@work_option
@seed_option
def train(data: Path, out: Path, names: tuple[str, ...], work: Path, seed: int) -> None:
    """Train on everything in DATA, and write the model folders into OUT."""
    from fieldmark_export.bot.train import train_bot
    from fieldmark_export.diffusion.train import train_diffusion
    from fieldmark_export.role.train import train_role
    from fieldmark_export.settings import Run

    run = Run(data, work, seed)
    for name in names:
        measured = run.scores_file(name)
        scores = json.loads(measured.read_bytes()) if measured.exists() else {}
        if name == "role":
            train_role(run, held_out=None).write(out / name, scores=scores)
        elif name == "bot":
            train_bot(run, out / name, held_out=None, scores=scores)
        else:
            train_diffusion(run, out / name)


@main.command()
@data_argument
@click.option("--model", "names", multiple=True, type=click.Choice(CHECKS), default=CHECKS)
@work_option
@seed_option
def reference(data: Path, names: tuple[str, ...], work: Path, seed: int) -> None:
    """Train without the dev splits and score on them. Fails if a target is missed."""
    from fieldmark_export.diffusion.train import check_diffusion
    from fieldmark_export.reference.bot import check_bot
    from fieldmark_export.reference.role import check_role
    from fieldmark_export.reference.shares import check_shares
    from fieldmark_export.reference.sheet import Sheet
    from fieldmark_export.settings import Run

    run = Run(data, work, seed)
    checks = dict(zip(CHECKS, (check_role, check_bot, check_diffusion, check_shares), strict=True))
    missed = []
    for name in names:
        sheet = Sheet()
        checks[name](run, sheet)
        sheet.show()
        run.scores_file(name).write_text(json.dumps(sheet.figures))
        missed += sheet.missed
    if missed:
        raise FieldmarkError(f"targets missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
