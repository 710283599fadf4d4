"""Hashed n-grams. With no vocabulary, trained weights hold no handle and no text."""

from dataclasses import dataclass
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fieldmark.features.batch import AccountBatch, TextField, field_texts, field_tokens
from fieldmark.features.hashing import HALF_BITS, MULTIPLIER, SALT, table_bits
from fieldmark.features.subwords import SIZE, subwords_of
from fieldmark.features.tokens import Offsets, Symbols, Tokens, code_points
from fieldmark.jit import kernel
from fieldmark.unicode import normalize

CHUNK = 16
UNHASHED = 32  # As a number of bits: each symbol is its own column.


@dataclass(frozen=True)
class Ngrams:
    """One family of n-grams, hashed into `2 ** bits` columns."""

    field: TextField
    unit: Literal["word", "character", "verbatim"]  # The last keeps case, handles and links.
    shortest: int
    longest: int
    bits: int

    @property
    def width(self) -> int:
        return 1 << self.bits


@dataclass(frozen=True)
class Subwords:
    """A family with a column for each subword of the vocabulary."""

    field: TextField
    unit: Literal["subword"] = "subword"

    @property
    def width(self) -> int:
        return SIZE


class SparseRows(NamedTuple):
    """Entries in zero-padded chunks of one row each, which a graph can sum a vector at a time."""

    rows: Offsets  # Per chunk.
    columns: Offsets  # Chunks x CHUNK.
    values: NDArray[np.float32]  # Chunks x CHUNK.


def ngram_rows(batch: AccountBatch, family: Ngrams | Subwords, wanted: bytes) -> SparseRows:
    """Each wanted account's n-grams, weighted by 1 + log(count) and scaled to unit length.

    `wanted` is a mask as bytes, so that the batch can use it in a cache key.
    """
    tokens, text_offsets, _ = batch.cached(field_tokens, family.field)
    mask = np.frombuffer(wanted, dtype=np.bool_)
    if isinstance(family, Subwords):
        subwords = subwords_of(tokens)
        return SparseRows(*count_ngrams(*subwords, text_offsets, mask, 1, 1, UNHASHED, SALT))
    if family.unit != "verbatim":
        return token_ngrams(tokens, family, text_offsets, mask)
    texts = chain.from_iterable(field_texts(batch, family.field))
    points, lengths = code_points([" ".join(normalize("NFC", text).split()) for text in texts])
    sizes = (family.shortest, family.longest, family.bits)
    offsets = np.append(0, lengths.cumsum())
    return SparseRows(*count_ngrams(points.copy(), offsets, text_offsets, mask, *sizes, SALT))


def token_ngrams(
    tokens: Tokens, family: Ngrams, text_offsets: Offsets, wanted: NDArray[np.bool_]
) -> SparseRows:
    if family.unit == "word":
        symbols, offsets = tokens.hashes, tokens.token_offsets
    else:
        symbols, offsets = tokens.characters, tokens.character_offsets
    sizes = (family.shortest, family.longest, family.bits)
    return SparseRows(*count_ngrams(symbols, offsets, text_offsets, wanted, *sizes, SALT))


@kernel
def append_rows(
    rows: Offsets,
    columns: Offsets,
    values: NDArray[np.float32],
    more_rows: Offsets,
    more_columns: Offsets,
    more_values: NDArray[np.float32],
    first_column: int,
) -> tuple[Offsets, Offsets, NDArray[np.float32]]:
    return (
        np.concatenate((rows, more_rows)),
        np.concatenate((columns, more_columns + first_column)),
        np.concatenate((values, more_values)),
    )


@kernel
def count_ngrams(
    symbols: Symbols,
    symbol_offsets: Offsets,
    text_offsets: Offsets,
    wanted: NDArray[np.bool_],
    shortest: int,
    longest: int,
    bits: int,
    salt: np.int64,
) -> tuple[Offsets, Offsets, NDArray[np.float32]]:
    sizes = longest - shortest + 1
    lengths = np.diff(symbol_offsets[text_offsets])
    capacity = wanted * (np.minimum(sizes * lengths, 1 << bits) + CHUNK)
    rows = np.empty(capacity.sum() // CHUNK, np.int64)
    columns = np.empty(capacity.sum(), np.int64)
    values = np.empty(capacity.sum(), np.float32)
    shift = np.uint64(64 - bits)
    written = 0
    for account in np.flatnonzero(wanted):
        # A table sized to the account: clearing one slot per column costs more than a short bio.
        # At full size it has no collisions, since an odd multiplier only permutes the columns.
        slot_bits = min(table_bits(capacity[account]), bits)
        slots = 1 << slot_bits
        entry_at = np.full(slots, -1, np.int32)
        first = written
        for text in range(text_offsets[account], text_offsets[account + 1]):
            end = symbol_offsets[text + 1]
            for start in range(symbol_offsets[text], end):
                digest = MULTIPLIER
                for length in range(1, min(longest, end - start) + 1):
                    digest = (
                        digest ^ (digest >> HALF_BITS) ^ symbols[start + length - 1]
                    ) * MULTIPLIER
                    if length < shortest:
                        continue
                    column = np.int64(symbols[start] if bits == UNHASHED else digest >> shift)
                    slot = (column * salt >> bits - slot_bits) & (slots - 1)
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
