"""Why an account got its labels: what changes them most when it is left out."""

import math
from collections import Counter
from collections.abc import Iterable
from copy import deepcopy
from typing import Literal, NamedTuple

import regex

from fieldmark.common.errors import InvalidInput
from fieldmark.engine.classifier import Classifier
from fieldmark.engine.workload import MAX_WORDS_TRIED
from fieldmark_client import Account, Prediction, Result

Kind = Literal["name", "word", "emoji", "picture"]

MAX_SHOWN = 6
MAX_POSTS_SEARCHED, MAX_CHARACTERS = 100, 1000  # Only this much is explained.
MIN_WEIGHT = 0.05  # In log odds.
EMOJI = regex.compile(r"(?=\p{Extended_Pictographic}|\p{Regional_Indicator})\X")
# Links, mentions and reshare marks are matched only so that they are left whole.
PIECES = regex.compile(rf"(https?://\S+|@[\w.@]+|^RT\b|&#?\w+;)|{EMOJI.pattern}|#?\w+(?:['’]\w+)*")


class Attribution(NamedTuple):
    kind: Kind
    text: str
    weight: float  # What it adds to the log odds of the label.


Attributions = dict[str, list[Attribution]]  # By model.


def explain(account: Account, classifier: Classifier) -> tuple[Result, Attributions]:
    """Classify an account, and find what most supports each label."""
    (result,) = classifier.classify([account])
    if result.HasField("error"):
        raise InvalidInput(result.error.message)
    return result, attributions(account, result, classifier, MAX_WORDS_TRIED)


def attributions(
    account: Account, result: Result, classifier: Classifier, words: int
) -> Attributions:
    """Leave out the picture, the name and so many of the commonest `words`, each in turn.

    A model that gave a reason has nothing: it has no label, or the account's statement decided it.
    """
    found = text_attributions(account, result, classifier, words)
    if not account.avatar:
        return found
    (plain,) = classifier.classify([without(account, "picture", "")])
    for model, before in result.predictions.items():
        if not before.reason and not plain.HasField("error"):
            after, texts = plain.predictions[model], found[model]
            picture = Attribution("picture", "the picture", weight_of(before, after, before.label))
            decides = after.label != before.label  # Then it comes first, whatever its weight.
            found[model] = [picture, *texts][:MAX_SHOWN] if decides else heaviest([picture, *texts])
    return found


def text_attributions(
    account: Account, result: Result, classifier: Classifier, words: int
) -> Attributions:
    """Weigh the name, and the commonest words and emojis."""
    whole = without(account, "picture", "")  # Or it would be sent and decoded for each word.
    del whole.posts[MAX_POSTS_SEARCHED:]
    for post in whole.posts:
        post.text = post.text[:MAX_CHARACTERS]
    whole.description = whole.description[:MAX_CHARACTERS]
    whole.name, whole.screen_name = whole.name[:MAX_CHARACTERS], whole.screen_name[:MAX_CHARACTERS]
    whole.id = ""
    texts = [whole.description, *(post.text for post in whole.posts)]
    pieces = Counter(m[0].lower() for text in texts for m in PIECES.finditer(text) if not m[1])
    name = whole.name or whole.screen_name
    tried: list[tuple[Kind, str]] = [("name", name)] if name else []
    tried += [("emoji" if EMOJI.match(p) else "word", p) for p, _ in pieces.most_common(words)]
    base, *others = classifier.classify([whole, *(without(whole, *each) for each in tried)])
    found: Attributions = {model: [] for model in result.predictions}
    for model, prediction in result.predictions.items():
        if prediction.reason or not base.predictions[model].label or base.predictions[model].reason:
            continue
        before = base.predictions[model]
        found[model] = heaviest(
            Attribution(kind, piece, weight_of(before, other.predictions[model], prediction.label))
            for (kind, piece), other in zip(tried, others, strict=True)
            if is_comparable(other.predictions[model], kind)
        )
    return found


def heaviest(found: Iterable[Attribution]) -> list[Attribution]:
    kept = (attribution for attribution in found if attribution.weight >= MIN_WEIGHT)
    return sorted(kept, key=lambda attribution: -attribution.weight)[:MAX_SHOWN]


def is_comparable(changed: Prediction, kind: Kind) -> bool:
    """Whether an answer with one part left out says anything of that part's weight.

    Leaving a word out can make a statement, as of "not a bot", or hide a text's language.
    But a name may be the only text in a known language.
    """
    lost_language = kind == "name" and changed.reason == "unfamiliar_language"
    has_failed = not changed.model_version
    return lost_language or (changed.reason in ("", "no_input") and not has_failed)


def without(account: Account, kind: Kind, piece: str) -> Account:
    def erased(text: str) -> str:
        if piece not in text.lower():
            return text
        return PIECES.sub(lambda m: "" if not m[1] and m[0].lower() == piece else m[0], text)

    changed = deepcopy(account)
    if kind == "picture":
        changed.ClearField("avatar")
    elif kind == "name":  # Both, since either would cover for the other.
        changed.name = changed.screen_name = ""
    else:
        changed.description = erased(changed.description)
        for post in changed.posts:
            post.text = erased(post.text)
    return changed


def weight_of(before: Prediction, after: Prediction, label: str) -> float:
    """How much the label's log odds fall from `before` to `after`."""
    even = 1 / len(before.probabilities)  # If the model has nothing left to go on.
    return log_odds(before.probabilities[label]) - log_odds(after.probabilities.get(label, even))


def log_odds(chance: float) -> float:
    chance = min(max(chance, 1e-6), 1 - 1e-6)
    return math.log(chance / (1 - chance))
