"""Train `bot` from a data folder."""

from collections.abc import Collection, Mapping
from pathlib import Path

from fieldmark_export import credits
from fieldmark_export.bot import recipe
from fieldmark_export.datasets import load_bot_sets, load_pan, load_role_sets
from fieldmark_export.files import replace_folder
from fieldmark_export.folder import model_files
from fieldmark_export.parts import COMBINER, CONTEXT
from fieldmark_export.settings import Run
from fieldmark_export.stacking import Stacker


def train_bot(
    run: Run,
    folder: Path,
    held_out: int | None,
    without_sets: Collection[str] = (),
    scores: Mapping[str, float] = {},
) -> None:
    """Train without one fifth of the profiles and PAN's dev files, or on everything if None."""
    lessons = recipe.prepare_lessons(
        [
            each
            for each in load_bot_sets(run.data, held_out).train
            if each.source not in without_sets
        ],
        [each for each in load_role_sets(run.data, held_out).train if each.label != "brand"],
        load_pan(run.data, hold_out_dev=held_out is not None).train,
        run.seed,
    )
    stacker = Stacker(recipe.TASK, lessons.panel, run.work, run.seed, recipe.stratum_of)
    branches = [stacker.branch(branch) for branch in recipe.branches(lessons)]
    files = model_files(
        branches,
        stacker.combiner(branches, CONTEXT, COMBINER),
        description="Whether an account is automated, calibrated for a population with 15% bots.",
        labels=recipe.TASK.labels,
        other_labels={label: ("human",) for label in recipe.HUMAN if label != "human"},
        scores=scores,
        credits=(credits.BOT_REPOSITORY, credits.PAN, *credits.ROLE_ACCOUNTS, credits.FIRST_NAMES),
    )
    replace_folder(folder, files)
