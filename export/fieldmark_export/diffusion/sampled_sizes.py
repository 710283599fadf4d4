"""Train the final-size graph for sampled cascades, and score it on cascades it has not seen."""

from collections.abc import Iterator, Sequence
from random import Random

import numpy as np

from fieldmark.diffusion import Cascade, predict_sizes
from fieldmark.diffusion.sampled import is_sample, known_size, sample_features
from fieldmark.output.rows import Cell
from fieldmark_export.diffusion import sizes
from fieldmark_export.diffusion.quantiles import (
    MEDIAN,
    WeightedRegressor,
    quantile_graph,
    quantile_regressor,
)
from fieldmark_export.diffusion.sizes import FOLDS, REPORTED_HORIZON, CascadeExample
from fieldmark_export.diffusion.thinning import searched, streamed
from fieldmark_export.reference.metrics import Metrics, show_table
from fieldmark_export.settings import Run

MIN_RATE, MAX_RATE = 0.002, 0.8
STREAMED_COPIES, SHARE_STARTED_LATE, SHARE_SEARCHED, SHARE_COUNT_ONLY = 3, 0.15, 0.6, 0.4
SHARE_WITHOUT_FOLLOWERS = 0.2
TREE_SETTINGS = {"min_samples_leaf": 80, "max_features": 0.3, "learning_rate": 0.07}
INTERVAL_SETTINGS = TREE_SETTINGS | {"n_estimators": 100, "max_depth": 4, "learning_rate": 0.12}
MEDIAN_SETTINGS = TREE_SETTINGS | {"n_estimators": 200, "max_depth": 6}
# Its cascades were chosen for ending large, and few of them are lost in thinning.
SEISMIC_WEIGHT = 0.55
# The quantiles that held about 80% of new cascades, in each set that was tuned on.
ENDS = 0.11, 0.935
# Over a tenth of the targets are no growth at all. So many ties would leave the low trees no split.
JITTER = 0.01
REPORTED_RATES, DRAWS = (0.01, 0.1), 5


def thinnings(cascade: Cascade, random: np.random.Generator) -> Iterator[Cascade]:
    def rate() -> float:
        return float(np.exp(random.uniform(np.log(MIN_RATE), np.log(MAX_RATE))))

    for _ in range(STREAMED_COPIES):
        start = cascade.horizon * random.random() * (random.random() < SHARE_STARTED_LATE)
        yield streamed(cascade, rate(), random, start)
    if random.random() < SHARE_SEARCHED:
        yield searched(cascade, rate() * (random.random() > SHARE_COUNT_ONLY), random)


def with_missing_followers(sample: Cascade, random: np.random.Generator) -> Cascade:
    """Bluesky's feeds give nobody's, and a table of reshares lacks the author's."""
    if random.random() < SHARE_WITHOUT_FOLLOWERS:
        sample.marks[: random.choice([1, len(sample)])] = 0
    return sample


def train_sampled_sizes(examples: Sequence[CascadeExample], seed: int) -> bytes:
    cutting, thinning = Random(seed), np.random.default_rng(seed)
    seen = [
        (each, with_missing_followers(sample, thinning))
        for each in examples
        for part in sizes.truncations(each.cascade, cutting)
        for sample in thinnings(part, thinning)
        if is_sample(sample)
    ]
    features = sample_features([sample for _, sample in seen])
    targets = sizes.growth_targets([len(each.cascade) / known_size(own) for each, own in seen])
    targets += thinning.normal(0, JITTER, len(targets))
    weights = [SEISMIC_WEIGHT if each.source == "seismic" else 1 for each, _ in seen]
    median = quantile_regressor(MEDIAN, seed, **MEDIAN_SETTINGS).fit(features, targets, weights)
    low, high = (
        quantile_regressor(end, seed, **INTERVAL_SETTINGS).fit(features, targets) for end in ENDS
    )
    columns = [[WeightedRegressor(trees)] for trees in (low, median, high)]
    return quantile_graph("size-sampled", features, columns)


def check_sampled_sizes(run: Run, metrics: Metrics) -> None:
    """After `check_sizes`, whose graphs predict the samples that happen to be complete.

    A cascade with no sampled reshare would not be in a dump, and is left out.
    """
    examples, random = sizes.load(run.data), np.random.default_rng(run.seed)
    found: dict[tuple[str, float], list[list[float]]] = {
        (source, rate): [] for source in (*sizes.FILES, "all") for rate in REPORTED_RATES
    }
    for fold in range(FOLDS):
        graph = run.work / f"size-sampled-without-{fold}.onnx"
        graph.write_bytes(train_sampled_sizes([e for e in examples if e.fold != fold], run.seed))
        for rate in REPORTED_RATES:
            drawn = [
                (each, sample)
                for each in examples * DRAWS
                if each.fold == fold and not each.tuned_on
                if (sample := streamed(each.cascade.until(REPORTED_HORIZON), rate, random)).stated
            ]
            samples = [sample for _, sample in drawn]
            estimates = predict_sizes(samples, sizes.fold_graph(run, fold), graph)
            for (each, sample), estimate in zip(drawn, estimates, strict=True):
                for source in (each.source, "all"):
                    found[source, rate].append([len(each.cascade), known_size(sample), *estimate])
    table: list[list[Cell]] = []
    for (source, rate), rows in found.items():
        final, stated, predicted, low, high = np.reshape(rows, (-1, 5)).T
        error, baseline = (float(np.median(np.abs(own / final - 1))) for own in (predicted, stated))
        covered = float(np.mean((low <= final) & (final <= high)))
        table.append([source, rate, len(rows), error, baseline, covered])
        metrics.add(f"{source} median error at {rate:.0%}", error, len(rows))
        metrics.add(f"{source} coverage at {rate:.0%}", covered, len(rows))
    show_table(["thinned", "to", "samples", "median error", "of the last count", "covered"], table)
