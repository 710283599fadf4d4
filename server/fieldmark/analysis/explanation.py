"""Why an account got its labels: what changes them most when it is left out."""

import math
from collections import Counter
from typing import Literal, NamedTuple

import regex

from fieldmark.analysis.classifiers import Classifier
from fieldmark_client import Account, Prediction, Result

Kind = Literal["name", "word", "emoji"]

MAX_TRIED, MAX_SHOWN = 200, 6
MAX_POSTS_SEARCHED, MAX_CHARACTERS = 100, 1000  # Only this much is explained.
MIN_WEIGHT = 0.05  # In log odds.
EMOJI = regex.compile(r"(?=\p{Extended_Pictographic}|\p{Regional_Indicator})\X")
# Links, mentions and reshare marks are matched only so that they are left whole.
PIECES = regex.compile(rf"(https?://\S+|@[\w.@]+|^RT\b|&#?\w+;)|{EMOJI.pattern}|#?\w+(?:['’]\w+)*")


class Attribution(NamedTuple):
    kind: Kind
    text: str
    weight: float  # What it adds to the log odds of the label.


def find_attributions(
    account: Account, result: Result, classifier: Classifier
) -> dict[str, list[Attribution]]:
    """For each model, the words that most support its label. It needs only `classify`, so it
    explains the very model that answered, wherever that runs. A model that gave a reason has none:
    either there is no label, or the account's own statement decided it.
    """
    whole = Account()
    whole.CopyFrom(account)
    whole.ClearField("avatar")
    del whole.posts[MAX_POSTS_SEARCHED:]
    for post in whole.posts:
        post.text = post.text[:MAX_CHARACTERS]
    whole.description, whole.name = (
        whole.description[:MAX_CHARACTERS],
        whole.name[:MAX_CHARACTERS],
    )
    texts = [whole.description, *(post.text for post in whole.posts)]
    pieces = Counter(m[0].lower() for text in texts for m in PIECES.finditer(text) if not m[1])
    name = whole.name or whole.screen_name
    tried: list[tuple[Kind, str]] = [("name", name)] if name else []
    tried += [("emoji" if EMOJI.match(p) else "word", p) for p, _ in pieces.most_common(MAX_TRIED)]
    base, *others = classifier.classify([whole, *(without(whole, *each) for each in tried)])
    attributions: dict[str, list[Attribution]] = {model: [] for model in result.predictions}
    for model, prediction in result.predictions.items():
        if prediction.reason or base.predictions[model].reason:
            continue
        odds = log_odds(base.predictions[model], prediction.label)
        found = [
            Attribution(kind, piece, odds - log_odds(other.predictions[model], prediction.label))
            for (kind, piece), other in zip(tried, others, strict=True)
            if is_comparable(other.predictions[model], kind)
        ]
        found.sort(key=lambda attribution: -attribution.weight)
        attributions[model] = [
            attribution for attribution in found if attribution.weight >= MIN_WEIGHT
        ][:MAX_SHOWN]
    return attributions


def is_comparable(changed: Prediction, kind: Kind) -> bool:
    """Leaving a word out can make a statement, as of "not a bot", or hide a text's language.
    That says nothing of the word's weight. But a name may be the only text in a known language.
    """
    return changed.reason in ("", "no_input") or (kind, changed.reason) == (
        "name",
        "unfamiliar_language",
    )


def without(account: Account, kind: Kind, piece: str) -> Account:
    def erased(text: str) -> str:
        if piece not in text.lower():
            return text
        return PIECES.sub(lambda m: "" if not m[1] and m[0].lower() == piece else m[0], text)

    changed = Account()
    changed.CopyFrom(account)
    if kind == "name":  # Both, since either would cover for the other.
        changed.name = changed.screen_name = ""
        return changed
    changed.description = erased(changed.description)
    for post in changed.posts:
        post.text = erased(post.text)
    return changed


def log_odds(prediction: Prediction, label: str) -> float:
    """Even odds if the model had nothing left to go on."""
    chance = min(max(prediction.probabilities.get(label, 0.5), 1e-6), 1 - 1e-6)
    return math.log(chance / (1 - chance))
