"""What share of a dump's accounts, and of their posts, belongs to each class.

Every share is of the whole dump. Accounts that state their class are counted, scored accounts are
estimated, and unanswered ones are taken to be like the scored, though the interval allows that
they are not.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress
from math import hypot
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fieldmark.analysis.shares import score_shares
from fieldmark.analysis.shares.prediction_powered import share_from_labels
from fieldmark.analysis.shares.score_shares import Floats, Integers, Share, shares_from_scores
from fieldmark_client import ModelInfo

OTHER_PRONOUNS = "other_pronouns"
FAILED = "failed"  # The account could not be processed.
UNANSWERED = ("no_input", "unfamiliar_language", FAILED)
MAX_UNKNOWN = 0.5  # The largest share that may be unanswered, or labelled unsure.
MAX_MISFIT = 0.15
MAX_INTERVAL_WIDTH = 0.8
MIN_WIDENING = 0.001  # Less than this is rounding.
MIN_GROUP_LABELS = 20  # With fewer, a group's interval is wider than that from its scores.
MIN_GROUP_SCORED = 10  # With fewer, the intervals for differences hold too seldom.
# Each reason why a share may be blank, with the words for it.
BLANK_REASONS = {
    "mostly_unanswered": "most went unanswered",
    "no_calibration": "this model has no calibration for shares",
    "unfamiliar_scores": "the scores fit no mix of the classes that the model knows",
    "too_uncertain": f"the interval would be over {100 * MAX_INTERVAL_WIDTH:.0f} points wide",
    "too_few_labels": "too few of the sample's labels settle it",
    "authors_missing": "most went to authors who are not in the data",
    "too_few_accounts": f"fewer than {MIN_GROUP_SCORED} of its accounts have scores",
}


class ModelResults:
    """One model's results for every account, with a mask for each kind of result."""

    def __init__(self, probabilities: Floats, reasons: NDArray[np.str_]) -> None:
        self.probabilities = probabilities  # Accounts by the model's labels. NaN with no label.
        self.reasons = reasons
        self.answered = ~np.isnan(probabilities[:, 0])
        self.stated = self.answered & np.strings.not_equal(reasons, "")
        self.scored = self.answered & ~self.stated
        self.other_pronouns = np.strings.equal(reasons, OTHER_PRONOUNS)
        self.unanswered = ~self.answered & ~self.other_pronouns

    def counts(self) -> dict[str, int]:
        """Count each account once: as scored, as stated, or under its reason for no label."""
        reasons = Counter(self.reasons[~self.answered].tolist())
        counts = {"scored": int(self.scored.sum()), "stated": int(self.stated.sum())}
        counts |= {reason: reasons[reason] for reason in (OTHER_PRONOUNS, *UNANSWERED)}
        return counts | {FAILED: len(self.reasons) - sum(counts.values()) + counts[FAILED]}


class SampleLabels(NamedTuple):
    """A user's labels for a simple random sample of the accounts."""

    rows: Integers
    # For each of those, the classes that its label allows. "unsure" allows them all.
    possible: Sequence[frozenset[str]]

    def within(self, rows: Integers) -> "SampleLabels":
        """The labels among the accounts at `rows`, which rise. They are a sample of those."""
        inside = np.isin(self.rows, rows)
        possible = list(compress(self.possible, inside))
        return SampleLabels(rows.searchsorted(self.rows[inside]), possible)


class ShareFigure(NamedTuple):
    share: Share | None
    reason: str = ""  # With no share, one of `BLANK_REASONS`.


class ModelShares(NamedTuple):
    figures: dict[str, dict[str, ShareFigure]]  # By class, then by what is counted.
    counts: dict[str, int]
    with_label: dict[str, int]  # How many accounts have each.
    labelled: int  # The size of the sample that corrected the figures, or 0.
    widened: bool  # Whether the scores' misfit widened any interval that is given.
    open_labels: Mapping[str, int] = {}  # By class, the labels that allow it and another too.
    # Each class and measure for which the scores alone would have given a narrower interval.
    wider_than_scores: Sequence[tuple[str, str]] = ()

    def share(self, label: str, measure: str) -> Share | None:
        figure = self.figures.get(label, {}).get(measure)
        return figure.share if figure else None

    def only(self, names: Mapping[str, str]) -> "ModelShares":
        """Keep only these measures, each under its new name."""
        figures = {
            label: {names[measure]: each for measure, each in own.items() if measure in names}
            for label, own in self.figures.items()
        }
        wider = [(label, names[each]) for label, each in self.wider_than_scores if each in names]
        return self._replace(figures=figures, wider_than_scores=wider)

    @property
    def has_figure(self) -> bool:
        """Whether any class has one for the first measure, which is usually the accounts."""
        firsts = (next(iter(self.figures[label].values()), None) for label in self.with_label)
        return any(figure and figure.share for figure in firsts)

    @property
    def is_from_scores(self) -> bool:
        return self.has_figure and not self.labelled and self.counts["scored"] > 0

    @property
    def is_from_labels(self) -> bool:
        return self.has_figure and self.labelled > 0


def estimate_shares(
    model: ModelInfo,
    results: ModelResults,
    posts: Floats,
    sample: SampleLabels | None = None,
    others: Mapping[str, Floats] = {},
) -> ModelShares:
    """Estimate each class's share of accounts, of posts, and of any `others`, such as reshares."""
    by_posts = adjusted_scores(model, results, posts)
    misfit = 0.0
    if not sample and model.HasField("share_calibration") and results.scored.any():
        scored = results.probabilities[results.scored]
        misfit = score_shares.excess_misfit(scored, model.share_calibration)
    figures: dict[str, dict[str, ShareFigure]] = {}
    for counted, amounts in {"accounts": np.ones_like(posts), "posts": posts, **others}.items():
        if counted != "accounts" and not amounts.any():
            continue
        scores = adjusted_scores(model, results, amounts) if counted in others else by_posts
        weights = amounts / max(amounts.sum(), 1)
        if sample:
            found = figures_from_labels(model.labels, results, scores, weights, sample)
        else:
            found = figures_from_scores(model, results, scores, weights, misfit)
        for label, figure in found.items():
            figures.setdefault(label, {})[counted] = figure
    widened = misfit > 0 and any(
        figure.share for label in model.labels for figure in figures[label].values()
    )
    likeliest = results.probabilities[results.answered].argmax(axis=1)
    with_label = {label: int((likeliest == at).sum()) for at, label in enumerate(model.labels)}
    shares = ModelShares(figures, results.counts(), with_label, 0, widened)
    if not sample:
        return shares
    wider = wider_figures(shares, estimate_shares(model, results, posts, None, others))
    open_labels = Counter(label for each in sample.possible if len(each) > 1 for label in each)
    return shares._replace(
        labelled=len(sample.rows), open_labels=open_labels, wider_than_scores=wider
    )


def joined(parts: Sequence[ModelShares]) -> ModelShares:
    """The first's shares, with the others' figures, which are of other measures."""
    figures: dict[str, dict[str, ShareFigure]] = {}
    for part in parts:
        for label, own in part.figures.items():
            figures.setdefault(label, {}).update(own)
    wider = [each for part in parts for each in part.wider_than_scores]
    return parts[0]._replace(figures=figures, wider_than_scores=wider)


def wider_figures(shares: ModelShares, others: ModelShares) -> list[tuple[str, str]]:
    """Each class and measure that has a wider interval than among `others`, or has lost it."""
    return [
        (label, measure)
        for label, figures in shares.figures.items()
        for measure, (own, _) in figures.items()
        if (other := others.share(label, measure))
        and (not own or own.high - own.low > other.high - other.low + MIN_WIDENING)
    ]


def shares_among(
    model: ModelInfo,
    results: ModelResults,
    rows: Integers,
    posts: Floats,
    sample: SampleLabels | None = None,
    others: Mapping[str, Floats] = {},
    min_labels: int = 1,
) -> ModelShares:
    """Estimate the shares among the accounts at `rows`, which rise."""
    if sample:
        sample = sample.within(rows)
        sample = sample if len(sample.rows) >= min(min_labels, len(rows)) else None
    own = ModelResults(results.probabilities[rows], results.reasons[rows])
    return estimate_shares(model, own, posts, sample, others)


def shares_within(
    model: ModelInfo,
    results: ModelResults,
    rows: Integers,
    posts: Floats,
    sample: SampleLabels | None = None,
) -> ModelShares:
    """Estimate the shares in one group, which needs enough labels or enough scores."""
    shares = shares_among(model, results, rows, posts, sample, min_labels=MIN_GROUP_LABELS)
    if not shares.labelled and 0 < shares.counts["scored"] < MIN_GROUP_SCORED:
        blank = ShareFigure(None, "too_few_accounts")
        for label in model.labels:
            shares.figures[label] = dict.fromkeys(shares.figures[label], blank)
    return shares


def adjusted_scores(model: ModelInfo, results: ModelResults, posts: Floats) -> Floats:
    """Each account's probabilities in this dump. Zero for people with other pronouns."""
    scores, scored = np.nan_to_num(results.probabilities), results.scored
    if scored.any() and model.HasField("share_calibration"):
        calibration, bands = model.share_calibration, score_shares.activity_bands(posts[scored])
        scores[scored] = score_shares.adjusted_probabilities(
            scores[scored], bands, calibration.base_rates, calibration.damping
        )
    scores[results.unanswered] = scores[scored].mean(axis=0) if scored.any() else 1 / len(scores.T)
    return scores


def figures_from_scores(
    model: ModelInfo, results: ModelResults, scores: Floats, weights: Floats, misfit: float
) -> dict[str, ShareFigure]:
    scored, calibration = results.scored, model.share_calibration
    scored_weight, unknown = float(weights[scored].sum()), float(weights[results.unanswered].sum())
    figures: dict[str, ShareFigure]
    if unknown > MAX_UNKNOWN or not weights.any():
        figures = dict.fromkeys(model.labels, ShareFigure(None, "mostly_unanswered"))
    elif scored_weight and not model.HasField("share_calibration"):
        figures = dict.fromkeys(model.labels, ShareFigure(None, "no_calibration"))
    elif scored_weight * misfit > MAX_MISFIT:
        figures = dict.fromkeys(model.labels, ShareFigure(None, "unfamiliar_scores"))
    else:
        parts = [Share(1 / len(model.labels), 0, 1)] * len(model.labels)
        if scored_weight:
            parts = shares_from_scores(scores[scored], weights[scored], calibration, misfit)
        known = (weights[results.stated] @ scores[results.stated]).tolist()
        figures = {
            label: whole_dump_figure(own, part, scored_weight, unknown)
            for label, own, part in zip(model.labels, known, parts, strict=True)
        }
    if results.other_pronouns.any():
        stated = float(weights[results.other_pronouns].sum())
        figures[OTHER_PRONOUNS] = ShareFigure(Share(stated, stated, stated))
    return figures


def whole_dump_figure(
    known: float, among_scored: Share, scored: float, unanswered: float
) -> ShareFigure:
    """Combine a class's stated, scored and unanswered parts, each given as a share of the dump."""
    part, low, high = among_scored
    estimate = min(known + (scored + unanswered) * part, 1)
    # None of the unanswered may be in the class, or all of them.
    below = hypot(scored * (part - low), unanswered * part)
    above = hypot(scored * (high - part), unanswered * (1 - part))
    if below + above > MAX_INTERVAL_WIDTH:
        return ShareFigure(None, "too_uncertain")
    return ShareFigure(Share(estimate, max(estimate - below, 0), min(estimate + above, 1)))


def with_unknown_part(figure: ShareFigure, unknown: float) -> ShareFigure:
    """Allow for a share of the whole that went to accounts of which nothing is known."""
    if unknown > MAX_UNKNOWN:
        return ShareFigure(None, "authors_missing")
    return whole_dump_figure(0, figure.share, 1 - unknown, unknown) if figure.share else figure


def figures_from_labels(
    labels: Sequence[str],
    results: ModelResults,
    scores: Floats,
    weights: Floats,
    sample: SampleLabels,
) -> dict[str, ShareFigure]:
    """Estimate shares from a labelled sample. People who state other pronouns are just counted."""
    rest = ~results.other_pronouns
    stated = float(weights[~rest].sum())
    rows, possible = sample.within(np.flatnonzero(rest))
    columns = dict(zip(labels, scores[rest].T, strict=True))
    if {OTHER_PRONOUNS} in possible:
        columns[OTHER_PRONOUNS] = np.zeros(rest.sum())
    shares = {
        label: bounded_share(label, possible, rows, own, weights[rest])
        for label, own in columns.items()
    }
    # Each class weighs the scores in its own way, so the estimates need not add up.
    total = sum(share.estimate for share in shares.values() if share) if all(shares.values()) else 1
    figures = dict.fromkeys(shares, ShareFigure(None, "too_few_labels"))
    if not rest.all():
        figures.setdefault(OTHER_PRONOUNS, ShareFigure(Share(stated, stated, stated)))
    for label, share in shares.items():
        if share:
            estimate = min(max(share.estimate / total, share.low), share.high)
            known = stated if label == OTHER_PRONOUNS else 0
            ends = (known + (1 - stated) * each for each in (estimate, share.low, share.high))
            figures[label] = ShareFigure(Share(*ends))
    return figures


def bounded_share(
    label: str, possible: Sequence[frozenset[str]], rows: Integers, scores: Floats, weights: Floats
) -> Share | None:
    """Estimate one class's share from labels of which some are unsure.

    Dropping those would bias the sample. So the interval allows for none of them being in the
    class, and for all, and the estimate takes the model's scores for them.
    """
    certain = np.array([each == {label} for each in possible], dtype=np.float64)
    allowed = np.array([label in each for each in possible], dtype=np.float64)
    if (allowed - certain).sum() > MAX_UNKNOWN * len(rows):
        return None
    low, middle, high = (
        share_from_labels(truths, rows, scores, weights)
        for truths in (certain, np.clip(scores[rows], certain, allowed), allowed)
    )
    if not (low and middle and high):
        return None
    return Share(middle.estimate, min(low.low, middle.low), max(high.high, middle.high))
