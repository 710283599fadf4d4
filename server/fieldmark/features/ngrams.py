"""Hashed n-grams. With no vocabulary, trained weights hold no handle and no text."""

import threading
from dataclasses import dataclass
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fieldmark.features.batch import AccountBatch, TextField, field_texts, field_tokens
from fieldmark.features.hashing import HALF_BITS, MULTIPLIER
from fieldmark.features.subwords import SIZE, subwords_of
from fieldmark.features.tokens import Offsets, Symbols, Tokens, code_points
from fieldmark.jit import inline_kernel, kernel
from fieldmark.unicode import normalize

CHUNK = 16
UNHASHED = -1  # As a number of bits: each symbol is its own column.
ONE = np.uint64(1)  # Unsigned indexes spare Numba its check for negative ones.
COMMON_COUNTS, FULL = 64, 255

scratch = threading.local()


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
        counts = zero_counts(family.width)
        return SparseRows(*count_ngrams(*subwords, text_offsets, mask, 1, 1, UNHASHED, *counts))
    if family.unit != "verbatim":
        return token_ngrams(tokens, family, text_offsets, mask)
    texts = chain.from_iterable(field_texts(batch, family.field))
    points, lengths = code_points([" ".join(normalize("NFC", text).split()) for text in texts])
    settings = (family.shortest, family.longest, family.bits, *zero_counts(family.width))
    offsets = np.append(0, lengths.cumsum())
    return SparseRows(*count_ngrams(points.copy(), offsets, text_offsets, mask, *settings))


def token_ngrams(
    tokens: Tokens, family: Ngrams, text_offsets: Offsets, wanted: NDArray[np.bool_]
) -> SparseRows:
    if family.unit == "word":
        symbols, offsets = tokens.hashes, tokens.token_offsets
    else:
        symbols, offsets = tokens.characters, tokens.character_offsets
    settings = (family.shortest, family.longest, family.bits, *zero_counts(family.width))
    return SparseRows(*count_ngrams(symbols, offsets, text_offsets, wanted, *settings))


def zero_counts(width: int) -> tuple[NDArray[np.uint8], NDArray[np.uint32]]:
    """This thread's count per column, and what overflows it. A byte each keeps the first in the
    processor's cache. They are reused, since new ones cost more than a bio.
    """
    if getattr(scratch, "width", 0) < width:
        scratch.counts, scratch.overflow = np.zeros(width, np.uint8), np.zeros(width, np.uint32)
        scratch.width = width
    return scratch.counts[:width], scratch.overflow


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
    counts: NDArray[np.uint8],
    overflow: NDArray[np.uint32],
) -> tuple[Offsets, Offsets, NDArray[np.float32]]:
    """`counts` and `overflow` are all zeros, before and after."""
    sizes = longest - shortest + 1
    lengths = np.diff(symbol_offsets[text_offsets])
    capacity = (wanted * (np.minimum(sizes * lengths, len(counts)) + CHUNK)).sum()
    rows = np.empty(capacity // CHUNK, np.int64)
    columns = np.empty(capacity, np.int64)
    values = np.empty(capacity, np.float32)
    weights = np.empty(COMMON_COUNTS, np.float32)
    for count in range(1, COMMON_COUNTS):
        weights[count] = weight_of(count)
    shift = np.uint64(64 - bits)
    written = 0
    for account in np.flatnonzero(wanted):
        first = written
        for text in range(text_offsets[account], text_offsets[account + 1]):
            end = symbol_offsets[text + 1]
            for start in range(symbol_offsets[text], end):
                digest, place = MULTIPLIER, np.uint64(start)
                for length in range(1, min(longest, end - start) + 1):
                    symbol = np.uint64(symbols[place])
                    digest, place = (
                        (digest ^ (digest >> HALF_BITS) ^ symbol) * MULTIPLIER,
                        place + ONE,
                    )
                    if length >= shortest:
                        column = symbol if bits == UNHASHED else digest >> shift
                        # No branch on whether it is new, which the processor could not predict.
                        columns[np.uint64(written)] = column
                        written += counts[column] == 0
                        if counts[column] < FULL:
                            counts[column] += 1
                        else:
                            overflow[column] += 1
        squares = 0.0
        for entry in range(first, written):
            column = np.uint64(columns[entry])
            count, counts[column] = counts[column], 0
            if count < COMMON_COUNTS:
                values[entry] = weights[count]
            else:
                values[entry], overflow[column] = weight_of(count + overflow[column]), 0
            squares += values[entry] ** 2
        if squares:
            values[first:written] *= np.float32(1 / np.sqrt(squares))
        while written % CHUNK:
            columns[written], values[written] = 0, 0
            written += 1
        rows[first // CHUNK : written // CHUNK] = account
    shape = (written // CHUNK, CHUNK)
    return rows[: shape[0]], columns[:written].reshape(shape), values[:written].reshape(shape)


@inline_kernel
def weight_of(count: int) -> np.float32:
    return np.float32(1 + np.log(np.float32(count)))
