"""Settings that more than one model's recipe uses."""

from sklearn.ensemble import GradientBoostingClassifier
from sklearn.neural_network import MLPClassifier

from fieldmark.features.featurisers import MeasureFeaturiser, NgramFeaturiser
from fieldmark.features.ngrams import Ngrams
from fieldmark.inference.manifest import BranchInput
from fieldmark_export.learners.dense import DenseLearner

TIMELINE = 8  # Posts. A model fitted to long timelines fails on short ones, so each has its own.

CONTEXT = MeasureFeaturiser(measures=("amount_of_text",))
COMBINER = DenseLearner(MLPClassifier((32,), alpha=0.3, batch_size=256, max_iter=20))
TREES = DenseLearner(
    GradientBoostingClassifier(
        n_estimators=120,
        learning_rate=0.08,
        max_depth=5,
        min_samples_leaf=60,
        subsample=0.5,
        max_features=0.3,
    )
)


def ngrams(*families: Ngrams, min_posts: int = 0, max_posts: int | None = None) -> BranchInput:
    featuriser = NgramFeaturiser(families=families)
    return BranchInput(featuriser=featuriser, min_posts=min_posts, max_posts=max_posts)


def measures(*names: str) -> BranchInput:
    return BranchInput(featuriser=MeasureFeaturiser(measures=names))
