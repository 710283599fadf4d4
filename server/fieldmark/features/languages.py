"""Whether an account's text is in a language that a branch was trained on."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numba import njit
from numpy.typing import NDArray

from fieldmark.features.alphabet import AlphabetVersion
from fieldmark.features.batch import AccountBatch, TextField, field_tokens
from fieldmark.features.scripts import HAN, HANGUL, KANA, NO_SCRIPT, SCRIPTS, script_table
from fieldmark.features.tokens import Offsets, Symbols, hash_terms

Mask = NDArray[np.bool_]

MOST_FOREIGN = 1 / 3  # Share of letters.
LETTERS_PER_SYLLABLE = 3  # What one character of Chinese, Japanese or Korean counts for.
# Any text in a language is at least this share of its common words. Other languages match fewer.
LEAST_COMMON = 0.25
MARGIN = 1.5  # Standard deviations, so that a short text is not ruled out by chance.
SLOTS = 1 << 14


@dataclass(frozen=True)
class Languages:
    """Scripts, and optionally the commonest words of the languages, separated by blanks."""

    field: TextField
    scripts: tuple[str, ...]
    common_words: str = ""

    def __post_init__(self) -> None:
        if unknown := set(self.scripts) - set(SCRIPTS):
            raise ValueError(f"unknown scripts: {', '.join(sorted(unknown))}")


def any_unfamiliar(batch: AccountBatch, fields: tuple[Languages, ...]) -> Mask:
    unfamiliar = np.zeros(len(batch), dtype=np.bool_)
    for languages in fields:
        unfamiliar |= batch.once(unfamiliar_rows, languages)
    return unfamiliar


def unfamiliar_rows(batch: AccountBatch, languages: Languages) -> Mask:
    """False where the field has no letters, since nothing is then in another language."""
    known, common = tables_of(languages, batch.alphabet)
    tokens, text_offsets, _ = batch.once(field_tokens, languages.field)
    return find_unfamiliar(*tokens[:5], text_offsets, script_table(), known, common)


@cache
def tables_of(languages: Languages, version: AlphabetVersion) -> tuple[Mask, Symbols]:
    """Which scripts are known, and a hash table of the common words, empty if there are none."""
    words = hash_terms(languages.common_words.split(), version)
    table = np.zeros(SLOTS if len(words) else 0, dtype=np.uint32)
    table[words % SLOTS] = words  # Of two words with one slot, either will do.
    return np.isin(SCRIPTS, languages.scripts), table


@njit(cache=True, nogil=True)
def find_unfamiliar(
    characters: Symbols,
    character_offsets: Offsets,
    hashes: Symbols,
    spans: Offsets,
    token_offsets: Offsets,
    text_offsets: Offsets,
    scripts: NDArray[np.uint8],
    known: Mask,
    common: Symbols,
) -> Mask:
    unfamiliar = np.zeros(len(text_offsets) - 1, np.bool_)
    for account in range(len(unfamiliar)):
        first, last = token_offsets[text_offsets[account]], token_offsets[text_offsets[account + 1]]
        letters = foreign = words = matches = 0
        for token in range(first, last):
            script = scripts[characters[spans[token, 0]]]
            if script == NO_SCRIPT:
                continue
            length = spans[token, 1] - spans[token, 0]
            if script in (HAN, KANA, HANGUL):
                length *= LETTERS_PER_SYLLABLE
            letters += length
            foreign += 0 if known[script] else length
            if len(common):
                words += 1
                matches += common[hashes[token] % SLOTS] == hashes[token]
        expected = LEAST_COMMON * words
        unfamiliar[account] = (
            foreign > MOST_FOREIGN * letters or matches < expected - MARGIN * np.sqrt(expected)
        )
    return unfamiliar
