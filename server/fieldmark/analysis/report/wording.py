"""What the page and the command say about the shares."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from fieldmark.analysis.report.dump import NO_LABEL, NOT_IN_DUMP
from fieldmark.analysis.shares import estimates
from fieldmark.analysis.shares.estimates import OTHER_PRONOUNS, UNANSWERED, ModelShares
from fieldmark.analysis.shares.populations import RESHARED_ACCOUNTS
from fieldmark.analysis.shares.sample import OWN
from fieldmark.analysis.shares.score_shares import Share

UNANSWERED_REASON_TEXT = {
    "no_input": "with nothing to go on",
    "unfamiliar_language": "in an unfamiliar language or script",
    estimates.FAILED: "that could not be processed",
}
PLURALS = {
    "brand": "brands",
    "female": "women",
    "male": "men",
    OTHER_PRONOUNS: "people with other pronouns",
    "bot": "bots",
    "human": "humans",
}
MEASURES = {
    "accounts": "Accounts",
    "posts": "Posts",
    RESHARED_ACCOUNTS: "Accounts that are only reshared",
    "reshares_made": "Reshares made",
    "reshares_received": "Reshares received",
    "stated_reshares": "Stated reshares",
    "influence": "Mean influence",
    "total_influence": "Total influence",
}
STATED = {"role": "stated he or she", "bot": "declared automation"}
QUESTIONS = {"role": "Brand, woman or man", "bot": "Bot or human"}
TITLES = {
    ("role", "brand"): "Brands",
    ("role", "female"): "Women",
    ("role", "male"): "Men",
    ("role", OTHER_PRONOUNS): "Other pronouns",
    ("bot", "bot"): "Bots",
    ("bot", "human"): "Humans",
}
NO_CLASS_TITLES = {NO_LABEL: "No label", NOT_IN_DUMP: "Not in this data"}


class ShownClass(NamedTuple):
    model: str
    label: str
    title: str
    colour: str  # A class of the style sheet. A user's label is never one.


def shown_classes(by_model: dict[str, ModelShares]) -> list[ShownClass]:
    """The classes to show, the shipped models' first. Humans are left out, as all but bots."""
    found = [(model, label) for model, shares in by_model.items() for label in shares.figures]
    usual = [ShownClass(*key, title, key[1]) for key, title in TITLES.items() if key in found]
    own = [ShownClass(*key, ": ".join(key), "own") for key in found if key not in TITLES]
    return [each for each in usual if each.label != "human"] + own


def title_of(model: str, label: str) -> str:
    return TITLES.get((model, label)) or NO_CLASS_TITLES.get(label, label)


def reshare_classes(pairs: Collection[tuple[str, str]]) -> tuple[list[str], list[str]]:
    """The resharers' classes and the authors', each in the order in which to show them."""
    resharers, authors = (
        sorted({pair[side] for pair in pairs}, key=lambda label: (label in NO_CLASS_TITLES, label))
        for side in (0, 1)
    )
    return resharers, authors


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed(words: Sequence[str], last_link: str) -> str:
    *others, last = words
    return f"{', '.join(others)} {last_link} {last}" if others else last


def percent(share: float) -> str:
    """A share in whole percent, which rounding does not turn into none or all."""
    if 0 < share < 0.005 or 0.995 <= share < 1:
        return "<1%" if share < 0.5 else ">99%"
    return f"{share:.0%}"


def percent_range(share: Share) -> str:
    return "under 1%" if share.high < 0.005 else f"{100 * share.low:.0f}–{share.high:.0%}"


def counts_sentence(model: str, shares: ModelShares) -> str:
    counts = shares.counts
    parts = [f"{counts['scored']:,} scored by the model"]
    if counts["stated"]:
        parts.append(f"{counts['stated']:,} {STATED.get(model, 'decided by their own statement')}")
    if counts[OTHER_PRONOUNS]:
        parts.append(f"{counts[OTHER_PRONOUNS]:,} stated other pronouns")
    reasons = ", ".join(
        f"{counts[why]:,} {UNANSWERED_REASON_TEXT[why]}" for why in UNANSWERED if counts[why]
    )
    unanswered = sum(counts[why] for why in UNANSWERED)
    parts.append(f"{unanswered:,} unanswered ({reasons})" if unanswered else "none unanswered")
    return "; ".join(parts) + "."


def method_sentence(shares: ModelShares) -> str:
    if shares.is_from_labels:
        return (
            f"The shares are corrected with your labels for {shares.labelled:,} sampled accounts."
        )
    if shares.widened:
        return "The scores are unlike those of known data, so the intervals are widened."
    return ""


def widening_sentences(shares: ModelShares) -> str:
    """Why the labels gave wider intervals than the scores alone would, and what to do, if so."""
    measures: dict[str, list[str]] = {}  # By class.
    for label, measure in shares.wider_than_scores:
        measures.setdefault(label, []).append(measure)
    classes: dict[tuple[str, str], list[str]] = {}  # By their measures and the cause, in words.
    for label, own in measures.items():
        names = listed([MEASURES[each].lower() for each in own], "and")
        classes.setdefault((names, widening_cause(shares, label, own)), []).append(
            PLURALS.get(label, label)
        )
    sentences = [
        f"For {listed(names, 'and')}, your labels give wider intervals than the scores alone, or "
        f"none, in the shares of {own}. That is because {cause}."
        for (own, cause), names in classes.items()
    ]
    reassurance = (
        "Unlike the scores' intervals, these hold even if the model does not suit the data."
    )
    return " ".join([*sentences, reassurance]) if sentences else ""


def widening_cause(shares: ModelShares, label: str, measures: Sequence[str]) -> str:
    if count := shares.open_labels.get(label):
        return (
            f"{count:,} of the {shares.labelled:,} labels say “person” or “unsure”, and the "
            "interval allows for any answer there. To narrow them, settle those labels if you can"
        )
    few = "are few" if "accounts" in measures else "include few of the accounts that weigh most"
    return (
        f"the {counted(shares.labelled, 'label')} {few}. To narrow them, label more accounts: "
        "four times as many about halve the width"
    )


def unplaced_sentence(made: Mapping[str, Any]) -> str:
    """What is missing from the cascades, if it is over one reshare in a hundred."""
    count, held = made["reshares"]["all"], made["reshares"]["in_cascades"]
    if count - held <= count / 100:
        return ""
    return (
        f"Of the {counted(count, 'reshare')}, {count - held:,} had no time or did not name the "
        "original, so cascades, stated counts and influence leave them out."
    )


def population_lines(made: Mapping[str, Any]) -> Iterator[str]:
    if (reshared := made["only_reshared"]) and made["options"]["population"] == OWN:
        yield (
            f"The shares are of the dump's own {counted(made['accounts'], 'account')}. "
            f"Those that are only reshared, {reshared:,} more, have shares of their own."
        )


def closing_lines(by_model: dict[str, ModelShares]) -> Iterator[str]:
    for model, shares in by_model.items():
        yield f"{model}: {counts_sentence(model, shares)} {method_sentence(shares)}".rstrip()
        if widening := widening_sentences(shares):
            yield widening
        blank: dict[str, list[str]] = {}
        for label, figures in shares.figures.items():
            if "accounts" in figures and (reason := figures["accounts"].reason):
                blank.setdefault(reason, []).append(PLURALS.get(label, label))
        for reason, groups in blank.items():
            because = estimates.BLANK_REASONS[reason]
            yield f"There is no figure for the share of {listed(groups, 'or')}, because {because}."
    if not any(shares.labelled for shares in by_model.values()):
        yield "For shares that hold on any data, see labels --sample and analyze --labels."
