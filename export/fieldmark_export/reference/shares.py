"""Estimated shares, on resampled dev accounts whose true mix is known."""

from collections.abc import Iterator, Sequence
from random import Random

import numpy as np

from fieldmark.analysis.rows import Cell
from fieldmark.analysis.shares import CALIBRATIONS, estimate_shares
from fieldmark_export.datasets import load_bot_sets, load_pan, load_role_sets
from fieldmark_export.examples import Example, run_of
from fieldmark_export.reference.sheet import Served, Sheet, show_table
from fieldmark_export.settings import Run
from fieldmark_export.splits import bucket_of

MIXES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6)
SAMPLE, DRAWS = 1000, 8
MOST_ERROR = 0.03


def tuned_on(example: Example) -> bool:
    """The base rate of brands was set on half of the dev split, so only the other is reported."""
    content = example.account.SerializeToString(deterministic=True)
    return bucket_of(f"tuning {content.hex()}", 2) == 0


def cases(run: Run) -> Iterator[tuple[str, str, str, list[Example]]]:
    """Each is a set's name, a model, the class whose share is varied, and dev examples."""
    random = Random(run.seed)
    roles = [each for each in load_role_sets(run.data, 0).dev if not tuned_on(each)]
    for source, label in [
        ("crowdflower", "brand"),
        ("humanizr", "brand"),
        ("crowdflower", "female"),
        ("liu-ruths", "female"),
    ]:
        yield source, "role", label, [each for each in roles if each.source == source]
    authors = [
        each for each in load_pan(run.data, hold_out_dev=True).dev if each.source == "pan-en"
    ]
    yield "pan-en", "bot", "bot", authors
    short = [each.edited(posts=run_of(each.account.posts, 1, random)) for each in authors]
    yield "pan-en, one post", "bot", "bot", short
    yield "bot repository", "bot", "bot", load_bot_sets(run.data, 0).dev


def check_shares(run: Run, sheet: Sheet) -> None:
    """It uses the models that the other checks trained without the dev splits."""
    served = {name: Served(run.work / "held-out-0" / name) for name in CALIBRATIONS}
    rows: list[list[Cell]] = []
    for source, model, label, examples in cases(run):
        misses = np.array(list(resampled(served[model], model, label, examples, run.seed)))
        corrected, counted, covered = np.abs(misses).mean(axis=0).tolist()
        rows.append(
            [source, label, corrected, counted, float(np.sqrt(np.mean(misses[:, 0] ** 2))), covered]
        )
        if label == "brand":
            sheet.add(
                f"{source}: error in the share of brands",
                corrected,
                len(misses),
                at_most=MOST_ERROR,
            )
    show_table(["error in the share", "of", "corrected", "counting labels", "rms", "covered"], rows)


def resampled(
    served: Served, model: str, label: str, examples: Sequence[Example], seed: int
) -> Iterator[tuple[float, float, bool]]:
    """Per sample: the estimate's miss, that of counting labels, and whether the interval held."""
    random, calibration = np.random.default_rng(seed), CALIBRATIONS[model]
    labels = list(calibration.base_rates)
    pairs = zip(examples, served.predict(each.account for each in examples), strict=True)
    judged = [(each.label == label, own.probabilities) for each, own in pairs if own.label]
    table = np.array([[own[name] for name in labels] for _, own in judged])
    is_label = np.array([matches for matches, _ in judged])
    for mix in MIXES * DRAWS:
        count = round(mix * SAMPLE)
        parts = [
            random.choice(table[is_label], count),
            random.choice(table[~is_label], SAMPLE - count),
        ]
        sample = np.concatenate(parts)
        share = estimate_shares(sample, np.ones(SAMPLE), calibration)[label].accounts
        counted = float(np.mean(sample.argmax(axis=1) == labels.index(label)))
        yield share.estimate - mix, counted - mix, share.low <= mix <= share.high
