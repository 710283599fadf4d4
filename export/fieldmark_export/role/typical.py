"""The words and emojis most typical of each class."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

import emoji
import numpy as np

from fieldmark.features.batch import field_tokens
from fieldmark_export.examples import Example
from fieldmark_export.stacking import batches

PER_CLASS = 20
FEWEST_USERS = 20  # Keeps any one account's words out of the manifest.


def typical_terms(examples: Sequence[Example], labels: Sequence[str]) -> tuple[str, ...]:
    """For each class, the terms whose share of posts most exceeds their share elsewhere."""
    usage: dict[str, Counter[str]] = {label: Counter() for label in labels}
    mass: Counter[str] = Counter()
    users: Counter[str] = Counter()
    for example, shares in zip(examples, term_shares_of(examples), strict=True):
        if shares and example.label in labels:
            usage[example.label].update({t: s * example.weight for t, s in shares.items()})
            mass.update({example.label: example.weight})
            users.update(shares.keys())

    def lead(term: str, label: str) -> float:
        rates = {other: usage[other][term] / mass[other] for other in labels}
        own = rates.pop(label)
        rival = max(rates.values())
        return float((own - rival) / (own + rival + 1e-4) ** 0.5)

    common = sorted(term for term, count in users.items() if count >= FEWEST_USERS)
    words = [term for term in common if term.replace("'", "").isalpha()]
    emojis = [term for term in common if emoji.is_emoji(term)]
    chosen = [
        term
        for terms in (words, emojis)
        for label in labels
        for term in sorted(terms, key=lambda term: -lead(term, label))[:PER_CLASS]
    ]
    return tuple(dict.fromkeys(chosen))


def term_shares_of(examples: Sequence[Example]) -> Iterator[dict[str, float]]:
    for _, batch in batches(examples):
        tokens, text_offsets, _ = batch.once(field_tokens, "posts")
        _, firsts, numbers = np.unique(tokens.hashes, return_index=True, return_inverse=True)
        spellings = [tokens.spelled(first) for first in firsts]
        for first, end in pairwise(text_offsets):
            posts = Counter(
                number
                for start, stop in pairwise(tokens.token_offsets[first : end + 1])
                for number in set(numbers[start:stop].tolist())
            )
            yield {spellings[number]: count / (end - first) for number, count in posts.items()}
