"""Train `role` from a data folder."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from fieldmark_export import credits
from fieldmark_export.datasets import load_pan, load_role_sets
from fieldmark_export.files import replace_folder
from fieldmark_export.folder import model_files
from fieldmark_export.parts import COMBINER, CONTEXT
from fieldmark_export.pictures.branch import picture_branch, picture_graphs
from fieldmark_export.pictures.sets import load_pictures
from fieldmark_export.role import recipe
from fieldmark_export.role.pairing import GENDERS, avatar_pool
from fieldmark_export.settings import Run
from fieldmark_export.stacking import Stacker, TrainedBranch


@dataclass(frozen=True)
class RoleBranches:
    stacker: Stacker
    twirole: list[TrainedBranch]  # Basic features, advanced features and the picture.
    own: list[TrainedBranch]

    def write(
        self, folder: Path, twirole_only: bool = False, scores: Mapping[str, float] = {}
    ) -> None:
        branches = self.twirole if twirole_only else self.twirole + self.own
        files = model_files(
            branches,
            self.stacker.combiner(branches, CONTEXT, COMBINER),
            description="Whether an account presents as a brand, a woman or a man.",
            labels=recipe.TASK.labels,
            other_labels={"person": GENDERS},
            scores=scores,
            credits=(
                *credits.ROLE_ACCOUNTS,
                credits.PAN,
                credits.FIRST_NAMES,
                credits.MINILM,
                *credits.PICTURES,
            ),
        )
        replace_folder(folder, files)


def train_role(run: Run, held_out: int | None) -> RoleBranches:
    """Train without one fifth of the role sets and PAN's dev files, or on everything if None."""
    pictures = load_pictures(run.data)
    graphs = picture_graphs(pictures, run.load_resnet, run.work, run.picture_steps, run.seed)
    authors = load_pan(run.data, hold_out_dev=held_out is not None).train
    lessons = recipe.prepare_lessons(
        load_role_sets(run.data, held_out).train,
        [author for author in authors if author.label in GENDERS],
        avatar_pool(pictures, run.seed),
        run.seed,
    )
    stacker = Stacker(recipe.TASK, lessons.panel, run.work, run.seed)
    twirole = [stacker.branch(branch) for branch in recipe.twirole_branches(lessons)]
    own = [stacker.branch(branch) for branch in recipe.own_branches(lessons, run.load_token_table)]
    return RoleBranches(stacker, [*twirole, picture_branch(graphs, lessons.panel)], own)
