"""What share of a set of accounts, and of their posts, belongs to each class.

Counting labels is biased: a model's errors do not cancel, and its probabilities assume the mix of
classes that it was calibrated for. So each account's probabilities are taken as evidence, and the
mix is inferred from all of them together (Saerens, Latinne and Decaestecker 2002).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

DRAWS, SETTLING = 400, 100
PRIOR_WEIGHT = 1  # In accounts. It matters only when there are few.
NORMAL_95 = 1.96


@dataclass(frozen=True)
class Calibration:
    base_rates: Mapping[str, float]  # That the model's probabilities assume.
    # The root mean square miss on large held-out samples, which more accounts do not shrink.
    bias: Mapping[str, float]


CALIBRATIONS = {
    # `role` is calibrated for 15% brands, but on held-out accounts it leans as if for 20%.
    "role": Calibration(
        {"brand": 0.2, "female": 0.4, "male": 0.4}, {"brand": 0.02, "female": 0.035, "male": 0.035}
    ),
    "bot": Calibration({"bot": 0.15, "human": 0.85}, {"bot": 0.06, "human": 0.06}),
}


class Share(NamedTuple):
    estimate: float
    low: float  # The ends of a 95% interval.
    high: float


class Shares(NamedTuple):
    accounts: Share
    posts: Share | None


def estimate_shares(
    probabilities: Floats, posts: Floats, calibration: Calibration
) -> dict[str, Shares]:
    """`probabilities` has a row per account, and a column per class in the calibration's order."""
    base_rates = np.array(list(calibration.base_rates.values()))
    evidence = (probabilities + 1e-4) / base_rates
    counts = draw_counts(evidence, posts, PRIOR_WEIGHT * base_rates, np.random.default_rng(0))
    by_accounts, by_posts = counts[SETTLING:].transpose(1, 2, 0)
    return {
        label: Shares(
            share_of(by_accounts[column] / len(posts), calibration.bias[label]),
            share_of(by_posts[column] / posts.sum(), calibration.bias[label])
            if posts.any()
            else None,
        )
        for column, label in enumerate(calibration.base_rates)
    }


def share_of(draws: Floats, bias: float) -> Share:
    mean, (low, high) = float(draws.mean()), np.quantile(draws, [0.025, 0.975])
    below, above = np.hypot([mean - low, high - mean], NORMAL_95 * bias).tolist()
    return Share(mean, max(mean - below, 0.0), min(mean + above, 1.0))


def draw_counts(
    evidence: Floats, posts: Floats, prior: Floats, random: np.random.Generator
) -> Floats:
    """Gibbs sampling: a class for each account given the mix, then a mix given the classes.

    Brands and bots post more than people do, so each band of activity has a mix of its own, which
    leans on the overall one where the band is small.
    """
    classes, bands = len(prior), np.log2(posts + 1).astype(np.intp)
    mixes = np.tile(prior, (bands.max() + 1, 1))
    counts = np.empty((SETTLING + DRAWS, 2, classes))
    for draw in counts:
        weights = [mixes[bands, column] * evidence[:, column] for column in range(classes)]
        point = random.random(len(posts)) * sum(weights)
        chosen = np.zeros(len(posts), dtype=np.intp)
        for weight in weights[:-1]:
            point -= weight
            chosen += point > 0
        by_band = np.bincount(bands * classes + chosen, minlength=mixes.size).reshape(mixes.shape)
        draw[:] = by_band.sum(axis=0), np.bincount(chosen, posts, classes)
        overall = (prior + draw[0]) / (prior + draw[0]).sum()
        mixes = random.standard_gamma(prior + PRIOR_WEIGHT * overall + by_band)
    return counts
