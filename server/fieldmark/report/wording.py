"""What the page and the command say about the shares."""

from collections.abc import Iterator

from fieldmark.analysis.shares import (
    FAILED,
    MAX_INTERVAL_WIDTH,
    OTHER_PRONOUNS,
    UNANSWERED,
    BlankReason,
    ModelShares,
)

BLANK_REASON_TEXT: dict[BlankReason, str] = {
    "mostly_unanswered": "most went unanswered",
    "no_calibration": "this model has no calibration for shares",
    "unfamiliar_scores": "the scores fit no mix of the classes that the model knows",
    "too_uncertain": f"the interval would be over {100 * MAX_INTERVAL_WIDTH:.0f} points wide",
    "too_few_labels": "too few of the sample's labels settle it",
}
UNANSWERED_REASON_TEXT = {
    "no_input": "with nothing to go on",
    "unfamiliar_language": "in an unfamiliar language or script",
    FAILED: "that could not be processed",
}
PLURALS = {
    "brand": "brands",
    "female": "women",
    "male": "men",
    OTHER_PRONOUNS: "people with other pronouns",
    "bot": "bots",
    "human": "humans",
}
STATED = {"role": "stated he or she", "bot": "declared automation"}


def counts_sentence(model: str, shares: ModelShares) -> str:
    counts = shares.counts
    parts = [f"{counts['scored']:,} scored by the model"]
    if counts["stated"]:
        parts.append(f"{counts['stated']:,} {STATED[model]}")
    if counts[OTHER_PRONOUNS]:
        parts.append(f"{counts[OTHER_PRONOUNS]:,} stated other pronouns")
    reasons = ", ".join(
        f"{counts[why]:,} {UNANSWERED_REASON_TEXT[why]}" for why in UNANSWERED if counts[why]
    )
    unanswered = sum(counts[why] for why in UNANSWERED)
    parts.append(f"{unanswered:,} unanswered ({reasons})" if unanswered else "none unanswered")
    return "; ".join(parts) + "."


def method_sentence(shares: ModelShares) -> str:
    if shares.labelled:
        return (
            f"The shares are corrected with your labels for {shares.labelled:,} sampled accounts."
        )
    if shares.widened:
        return "The scores are unlike those of known data, so the intervals are widened."
    return ""


def closing_lines(by_model: dict[str, ModelShares]) -> Iterator[str]:
    for model, shares in by_model.items():
        yield f"{model}: {counts_sentence(model, shares)} {method_sentence(shares)}".rstrip()
        blank: dict[BlankReason, list[str]] = {}
        for label, figures in shares.figures.items():
            if reason := figures["accounts"].reason:
                blank.setdefault(reason, []).append(PLURALS.get(label, label))
        for reason, (*others, last) in blank.items():
            groups = f"{', '.join(others)} or {last}" if others else last
            because = BLANK_REASON_TEXT[reason]
            yield f"There is no figure for the share of {groups}, because {because}."
    if not any(shares.labelled for shares in by_model.values()):
        yield "For shares that hold on any data, see labels --sample and analyze --labels."
