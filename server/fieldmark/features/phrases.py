"""Count phrases and parts of words, in any script. Unlike terms, they need not be whole tokens."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from fieldmark.features.alphabet import LETTER, AlphabetVersion, alphabet
from fieldmark.features.batch import AccountBatch, TextField, field_tokens
from fieldmark.features.tokens import (
    FNV_PRIME,
    FNV_START,
    SPACE_CHARACTER,
    Offsets,
    Symbols,
    tokenise,
)
from fieldmark.jit import inline_kernel, kernel

# Each is its phrases, separated by spaces. `_` is a space within one, and `*` is any letters.
PhraseLists = tuple[str, ...]
Table = NDArray[np.uint32]


def phrase_counts(batch: AccountBatch, field: TextField, lists: PhraseLists) -> NDArray[np.float32]:
    """Per account and list, the log of one more than the places where a phrase starts.

    An account with no phrase of any list has NaN, so that only their presence is evidence.
    """
    tokens, text_offsets, _ = batch.cached(field_tokens, field)
    starts, kinds = tokens.character_offsets[text_offsets], alphabet(batch.alphabet).kinds
    table = prefix_table(lists, batch.alphabet)
    return count_phrases(tokens.characters, starts, kinds, table, len(lists))


@cache
def prefix_table(lists: PhraseLists, version: AlphabetVersion) -> Table:
    """A hash table of every prefix of a phrase: its hash, then a bit for each list that it ends."""
    entries: dict[int, int] = {}
    for column, phrases in enumerate(map(str.split, lists)):
        tokens = tokenise([phrase.strip("*").replace("_", " ") for phrase in phrases], version)
        texts = np.split(tokens.characters, tokens.character_offsets[1:-1])
        for phrase, text in zip(phrases, texts, strict=True):
            digest = FNV_START
            for point in text[phrase.startswith("*") : len(text) - phrase.endswith("*")].tolist():
                digest = ((digest ^ point) * FNV_PRIME) & 0xFFFFFFFF
                entries.setdefault(digest, 0)
            entries[digest] |= 1 << column
    table = np.zeros((1 << (4 * len(entries)).bit_length(), 2), dtype=np.uint32)
    for digest, bits in entries.items():
        table[slot_of(digest, table)] = digest, bits
    return table


@inline_kernel
def slot_of(digest: int, table: Table) -> int:
    slot = (digest ^ digest >> 16) & (len(table) - 1)
    while table[slot, 0] and table[slot, 0] != digest:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@kernel
def count_phrases(
    characters: Symbols, starts: Offsets, kinds: NDArray[np.uint8], table: Table, width: int
) -> NDArray[np.float32]:
    counts = np.zeros((len(starts) - 1, width), np.float32)
    for account, own in enumerate(counts):
        end = starts[account + 1]
        for start in range(starts[account], end):
            digest, found = FNV_START, 0
            for point in characters[start:end]:
                letter = point if kinds[point] == LETTER else SPACE_CHARACTER
                digest = ((digest ^ letter) * FNV_PRIME) & 0xFFFFFFFF
                slot = slot_of(digest, table)
                if not table[slot, 0]:
                    break
                found |= table[slot, 1]
            if found:
                for column in range(width):
                    own[column] += found >> column & 1
        total = own.sum()
        for column in range(width):
            own[column] = np.log1p(own[column]) if total else np.nan
    return counts
