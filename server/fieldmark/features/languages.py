"""Whether an account's text is in a language that a branch was trained on."""

from dataclasses import dataclass
from functools import cache, reduce
from operator import and_

import numpy as np
from numpy.typing import NDArray

from fieldmark.features.alphabet import AlphabetVersion
from fieldmark.features.batch import AccountBatch, TextField, field_tokens
from fieldmark.features.hashing import SALT, distinct_share
from fieldmark.features.scripts import HAN, HANGUL, KANA, NO_SCRIPT, SCRIPTS, script_table
from fieldmark.features.tokens import Offsets, Spans, Symbols, hash_terms
from fieldmark.jit import kernel

Mask = NDArray[np.bool_]

MAX_FOREIGN_SHARE = 1 / 3  # Share of letters.
LETTERS_PER_SYLLABLE = 3  # What one character of Chinese, Japanese or Korean counts for.
MARGIN = 1.5  # Standard deviations, so that a short text is not ruled out by chance.
# Below this share of distinct tokens, posts are copies, which add no evidence of their language.
MIN_DISTINCT_SHARE = 0.1
SLOTS = 1 << 14


@dataclass(frozen=True)
class Languages:
    field: TextField
    scripts: tuple[str, ...]
    common_words: str = ""  # Separated by spaces. They tell apart the languages of one script.
    least_common: float = 0  # The share of a text's words that should be among them.

    def __post_init__(self) -> None:
        if unknown := set(self.scripts) - set(SCRIPTS):
            raise ValueError(f"unknown scripts: {', '.join(sorted(unknown))}")


def familiar_rows(batch: AccountBatch, fields: tuple[Languages, ...]) -> Mask:
    """Whether each account's text is familiar in every one of the fields."""
    if not fields:
        return np.ones(len(batch), dtype=np.bool_)
    return reduce(and_, (batch.cached(familiar_in, languages) for languages in fields))


def familiar_in(batch: AccountBatch, languages: Languages) -> Mask:
    """True where the field has no letters, since nothing is then in another language."""
    known, common = tables_of(languages, batch.alphabet)
    tokens, text_offsets, _ = batch.cached(field_tokens, languages.field)
    tables = (script_table(), known, common, float(languages.least_common), SALT)
    return find_familiar(
        tokens.characters, tokens.hashes, tokens.spans, tokens.token_offsets, text_offsets, *tables
    )


@cache
def tables_of(languages: Languages, version: AlphabetVersion) -> tuple[Mask, Symbols]:
    """Which scripts are known, and a hash table of the common words."""
    words = hash_terms(languages.common_words.split(), version)
    table = np.zeros(SLOTS, dtype=np.uint32)
    table[words % SLOTS] = words  # Of two words with one slot, either will do.
    return np.isin(SCRIPTS, languages.scripts), table


@kernel
def find_familiar(
    characters: Symbols,
    hashes: Symbols,
    spans: Spans,
    token_offsets: Offsets,
    text_offsets: Offsets,
    scripts: NDArray[np.uint8],
    known: Mask,
    common: Symbols,
    least_common: float,
    salt: np.int64,
) -> Mask:
    starts = token_offsets[text_offsets]
    familiar = np.empty(len(starts) - 1, np.bool_)
    for account in range(len(familiar)):
        letters = foreign = words = matches = 0
        for token in range(starts[account], starts[account + 1]):
            script = scripts[characters[spans[token, 0]]]
            if script == NO_SCRIPT:
                continue
            length = spans[token, 1] - spans[token, 0]
            if script in (HAN, KANA, HANGUL):
                length *= LETTERS_PER_SYLLABLE
            letters += length
            foreign += 0 if known[script] else length
            words += 1
            matches += common[hashes[token] % SLOTS] == hashes[token]
        familiar[account] = foreign <= MAX_FOREIGN_SHARE * letters
        if familiar[account] and matches < least_common * words:
            own = hashes[starts[account] : starts[account + 1]]
            distinct = distinct_share(own, salt)
            sample = words * distinct if distinct < MIN_DISTINCT_SHARE else words
            familiar[account] = matches / words >= least_common - MARGIN * np.sqrt(
                least_common / sample
            )
    return familiar
