"""Hashed n-grams. With no vocabulary, trained weights hold no handle and no text."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal, NamedTuple
from unicodedata import normalize

import numpy as np
from numba import njit
from numpy.typing import NDArray

from fieldmark.features.batch import AccountBatch, TextField, field_texts, field_tokens
from fieldmark.features.tokens import Offsets, Symbols, code_points, hash_terms

MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
HALF = np.uint64(32)
CHUNK = 16


@dataclass(frozen=True)
class Ngrams:
    """One family of n-grams, hashed into `2 ** bits` columns."""

    field: TextField
    unit: Literal["word", "character", "verbatim"]  # The last keeps case, handles and links.
    shortest: int
    longest: int
    bits: int


class SparseRows(NamedTuple):
    """Entries in zero-padded chunks of one row each, which a graph can sum a vector at a time."""

    rows: Offsets  # Per chunk.
    columns: Offsets  # Chunks x CHUNK.
    values: NDArray[np.float32]  # Chunks x CHUNK.


def ngram_rows(batch: AccountBatch, ngrams: Ngrams, wanted: bytes) -> SparseRows:
    """Each wanted account's n-grams, weighted by 1 + log(count) and scaled to unit length.

    `wanted` is a mask as bytes, so that the batch can remember the answer by it.
    """
    tokens, text_offsets, _ = batch.once(field_tokens, ngrams.field)
    if ngrams.unit == "word":
        symbols, offsets = tokens.hashes, tokens.token_offsets
    elif ngrams.unit == "character":
        symbols, offsets = tokens.characters, tokens.character_offsets
    else:
        texts = chain.from_iterable(field_texts(batch, ngrams.field))
        points, lengths = code_points([" ".join(normalize("NFC", text).split()) for text in texts])
        symbols, offsets = points.copy(), np.append(0, lengths.cumsum())
    sizes = (ngrams.shortest, ngrams.longest, ngrams.bits)
    mask = np.frombuffer(wanted, dtype=np.bool_)
    return SparseRows(*count_ngrams(symbols, offsets, text_offsets, mask, *sizes))


def word_columns(words: Sequence[str], bits: int) -> Offsets:
    """The column that each word has as a 1-gram."""
    each = np.arange(len(words) + 1)
    wanted = np.ones(len(words), dtype=np.bool_)
    _, columns, _ = count_ngrams(hash_terms(words), each, each, wanted, 1, 1, bits)
    return columns[:, 0]


@njit(cache=True, nogil=True)
def count_ngrams(
    symbols: Symbols,
    symbol_offsets: Offsets,
    text_offsets: Offsets,
    wanted: NDArray[np.bool_],
    shortest: int,
    longest: int,
    bits: int,
) -> tuple[Offsets, Offsets, NDArray[np.float32]]:
    sizes = longest - shortest + 1
    most = wanted * (np.minimum(sizes * np.diff(symbol_offsets[text_offsets]), 1 << bits) + CHUNK)
    rows = np.empty(most.sum() // CHUNK, np.int64)
    columns = np.empty(most.sum(), np.int64)
    values = np.empty(most.sum(), np.float32)
    shift = np.uint64(64 - bits)
    written = 0
    for account in np.flatnonzero(wanted):
        # A table sized to the account: clearing one slot per column would dwarf a short bio.
        slots = 1
        while slots < min(2 * most[account], 1 << bits):
            slots *= 2
        entry_at = np.full(slots, -1, np.int32)
        first = written
        for text in range(text_offsets[account], text_offsets[account + 1]):
            end = symbol_offsets[text + 1]
            for start in range(symbol_offsets[text], end):
                digest = MULTIPLIER
                for length in range(1, min(longest, end - start) + 1):
                    digest = (digest ^ (digest >> HALF) ^ symbols[start + length - 1]) * MULTIPLIER
                    if length < shortest:
                        continue
                    column = np.int64(digest >> shift)
                    slot = column & (slots - 1)
                    while entry_at[slot] >= 0 and columns[first + entry_at[slot]] != column:
                        slot = (slot + 1) & (slots - 1)
                    if entry_at[slot] < 0:
                        entry_at[slot] = written - first
                        columns[written], values[written] = column, 0
                        written += 1
                    values[first + entry_at[slot]] += 1
        squares = 0.0
        for entry in range(first, written):
            if values[entry] > 1:
                values[entry] = 1 + np.log(values[entry])
            squares += values[entry] ** 2
        if squares:
            values[first:written] *= np.float32(1 / np.sqrt(squares))
        while written % CHUNK:
            columns[written], values[written] = 0, 0
            written += 1
        rows[first // CHUNK : written // CHUNK] = account
    shape = (written // CHUNK, CHUNK)
    return rows[: shape[0]], columns[:written].reshape(shape), values[:written].reshape(shape)
