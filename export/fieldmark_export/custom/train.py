"""Train, validate and write a user's model."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sklearn.linear_model import LogisticRegression

from fieldmark.analysis.evaluation import Judged, Scores, score
from fieldmark.errors import FieldmarkError
from fieldmark.inference.evidence import BranchOutput
from fieldmark_export.custom.dataset import FEWEST_FOLDS, Dataset
from fieldmark_export.custom.plan import plan_branches
from fieldmark_export.custom.report import BranchFindings, render_report
from fieldmark_export.custom.search import UNTOUCHED_FOLD, Search
from fieldmark_export.custom.telling import telling_features
from fieldmark_export.files import REPORT, replace_folder
from fieldmark_export.folder import model_files
from fieldmark_export.learners.dense import DenseLearner
from fieldmark_export.stacking import BranchRecipe, Stacker

COMBINER = DenseLearner(LogisticRegression(max_iter=500))


@dataclass(frozen=True)
class Wishes:
    plain_text: bool = False
    trials: int = 0
    seed: int = 0


def train_custom(dataset: Dataset, folder: Path, wishes: Wishes) -> Scores:
    """Returns the cross-validated scores. The model written has learned from every row."""
    plan = plan_branches(dataset, wishes.plain_text, wishes.seed)
    if not plan.texts and not plan.others:
        raise FieldmarkError(
            "nothing to learn from: every label needs text, names, counts or pictures "
            f"in at least {FEWEST_FOLDS} unrelated rows"
        )
    with tempfile.TemporaryDirectory() as work:
        stacker = Stacker(dataset.task, plan.panel, Path(work), wishes.seed)
        recipes, attempts = [], {}
        for start, lessons in plan.texts:
            attempts[start.name] = Search(stacker, start, lessons).run(wishes.trials)
            best = attempts[start.name][0].branch
            recipes.append(BranchRecipe(best.name, best.input, best.learner, lessons))
        branches = [stacker.branch(recipe) for recipe in recipes + plan.others]

    evidence = stacker.evidence(branches, None)
    combined = stacker.cross_predict("combiner", COMBINER, evidence, evidence, balanced=False)
    judged = judge(dataset, BranchOutput(evidence.rows, combined))
    scores = score(dataset.task.labels, judged)
    pairs = zip(judged, dataset.examples, strict=True)
    untouched = score(
        dataset.task.labels, [own for own, row in pairs if row.fold == UNTOUCHED_FOLD]
    )
    findings = [
        BranchFindings(
            branch.spec.name,
            score_alone(dataset, branch.opinions),
            attempts.get(branch.spec.name, []),
            telling_features(branch, dataset.examples, wishes.seed),
        )
        for branch in branches
    ]
    files = model_files(
        branches,
        stacker.combiner(branches, None, COMBINER, balanced=False),
        description=f"Trained on {len(judged):,} labelled rows.",
        labels=dataset.task.labels,
        scores={
            "accuracy": round(scores.accuracy, 4),
            "macro F1": round(scores.macro_f1, 4),
            "accuracy on the untouched fold": round(untouched.accuracy, 4),
        },
    )
    report = render_report(folder.name, dataset, judged, scores, untouched, findings)
    replace_folder(folder, files | {REPORT: report.encode()})
    return scores


def score_alone(dataset: Dataset, opinions: BranchOutput) -> Scores | None:
    answered = [own for own in judge(dataset, opinions) if own.probabilities]
    return score(dataset.task.labels, answered) if answered else None


def judge(dataset: Dataset, opinions: BranchOutput) -> Sequence[Judged]:
    """The user's own rows, which lead the panel, each with its out-of-fold probabilities."""
    labels = dataset.task.labels
    rows = dict(zip(opinions.rows.tolist(), opinions.probabilities.tolist(), strict=True))
    return [
        Judged(example.label, dict(zip(labels, rows[row], strict=True)) if row in rows else {})
        for row, example in enumerate(dataset.examples)
    ]
