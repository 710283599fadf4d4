"""`python -m fieldmark_export`: retrain the shipped models, or measure their recipes."""

import json
import tomllib
from pathlib import Path

import click

from fieldmark.common.command_group import CommandGroup
from fieldmark.common.errors import FieldmarkError
from fieldmark_export.files import write_atomically

MODELS = ("role", "role-large", "bot", "diffusion")
CHECKS = (*MODELS, "statements", "shares", "adaptation")  # Later ones use earlier ones' work.
BOUNDS = Path(__file__).with_name("reference") / "bounds.toml"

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
picture_option = click.option(
    "--picture-steps",
    type=click.IntRange(min=1),
    help="Train the picture network from the start, for so many steps in its first stage, in place "
    "of reusing the shipped network, which took 3400.",
)


@click.group(cls=CommandGroup, context_settings={"show_default": True})
def main() -> None:
    """Train and measure Fieldmark's own models."""


@main.command()
@data_argument
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--parts",
    type=click.Path(file_okay=False, path_type=Path),
    default="export/fieldmark_export/large/parts",
    help="Where role-large's heads and correction go, since it is built and not shipped.",
)
@model_option
@work_option
@seed_option
@picture_option
def train(
    data: Path,
    out: Path,
    parts: Path,
    names: tuple[str, ...],
    work: Path,
    seed: int,
    picture_steps: int | None,
) -> None:
    """Train on everything in DATA, and write the model folders into OUT. Run `reference` first."""
    from fieldmark_export.bot.train import train_bot
    from fieldmark_export.diffusion.train import train_diffusion
    from fieldmark_export.large.train import train_role_large
    from fieldmark_export.reference.left_out import measured_fields
    from fieldmark_export.role.train import train_role
    from fieldmark_export.settings import Run

    run = Run(data, work, seed, picture_steps)
    found = {name: measured_fields(run, name) for name in names if name != "diffusion"}
    for name in names:
        if name == "role":
            train_role(run, held_out=None).write(out / name, **found[name])
        elif name == "role-large":
            train_role_large(run, parts, **found[name])
        elif name == "bot":
            train_bot(run, out / name, held_out=None, **found[name])
        else:
            train_diffusion(run, out / name)


@main.command()
@data_argument
@click.option("--model", "names", multiple=True, type=click.Choice(CHECKS), default=CHECKS)
@work_option
@seed_option
@picture_option
def reference(
    data: Path, names: tuple[str, ...], work: Path, seed: int, picture_steps: int | None
) -> None:
    """Train without the dev splits and score on them. Fails if a figure has become worse."""
    from fieldmark_export.diffusion.train import check_diffusion
    from fieldmark_export.reference.adaptation import check_adaptation
    from fieldmark_export.reference.bot import check_bot
    from fieldmark_export.reference.metrics import Metrics
    from fieldmark_export.reference.role import check_role
    from fieldmark_export.reference.role_large import check_role_large
    from fieldmark_export.reference.shares import check_shares
    from fieldmark_export.reference.statements import check_statements
    from fieldmark_export.settings import Run

    run = Run(data, work, seed, picture_steps)
    checks = {
        "role": check_role,
        "role-large": check_role_large,
        "bot": check_bot,
        "diffusion": check_diffusion,
        "statements": check_statements,
        "shares": check_shares,
        "adaptation": check_adaptation,
    }
    bounds = tomllib.loads(BOUNDS.read_text("utf-8"))
    failed = []
    for name in names:
        metrics = Metrics(bounds[name])
        checks[name](run, metrics)
        metrics.show()
        write_atomically(run.scores_file(name), json.dumps(metrics.values).encode())
        failed += metrics.failed
    if failed:
        raise FieldmarkError(f"outside the bounds in {BOUNDS.name}: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
