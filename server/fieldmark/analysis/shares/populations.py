"""Whose shares are given. A reshare brings its original's author, whom the dump did not sample."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from fieldmark.analysis.shares.estimates import (
    ModelResults,
    ModelShares,
    SampleLabels,
    shares_among,
    shares_within,
    with_unknown_part,
)
from fieldmark.analysis.shares.sample import ALL, OWN
from fieldmark.analysis.shares.score_shares import Floats
from fieldmark_client import ModelInfo

RESHARED, RESHARED_ACCOUNTS = "reshared", "reshared_accounts"
# These go mostly to the authors of originals, so they are always shared among all accounts.
RECEIVED = ("reshares_received", "stated_reshares", "influence", "total_influence")


def shares_by_population(
    population: str,
    model: ModelInfo,
    results: ModelResults,
    only_reshared: NDArray[np.bool_],
    amounts: Mapping[str, Floats],
    outside: Mapping[str, float],
    samples: Mapping[str, SampleLabels],
) -> dict[str, ModelShares]:
    """One model's shares among the chosen population, and then among any others.

    `amounts` has each account's posts and reshares, and `outside` what went to none of them.
    `samples` are by the population that they cover.
    """

    def among(name: str, rows: NDArray[np.intp], measures: Sequence[str]) -> ModelShares:
        others = {each: amounts[each][rows] for each in measures}
        posts = amounts["posts"][rows]
        shares = shares_among(model, results, rows, posts, samples.get(name), others)
        for figures in shares.figures.values():
            for measure in filter(outside.get, list(figures)):
                unknown = outside[measure] / (outside[measure] + amounts[measure].sum())
                figures[measure] = with_unknown_part(figures[measure], float(unknown))
        return shares

    everyone, reshared = np.arange(len(only_reshared)), np.flatnonzero(only_reshared)
    spread = [each for each in amounts if each != "posts"]
    received = [each for each in spread if each in RECEIVED]
    if population == ALL:
        found = {ALL: among(ALL, everyone, spread)}
    else:
        made = [each for each in spread if each not in received]
        found = {OWN: among(OWN, np.flatnonzero(~only_reshared), made)}
        if received:
            found[ALL] = among(ALL, everyone, received).only({each: each for each in received})
    if len(reshared):
        shares = shares_within(model, results, reshared, np.zeros(len(reshared)), samples.get(ALL))
        found[RESHARED] = shares.only({"accounts": RESHARED_ACCOUNTS})
    return found
