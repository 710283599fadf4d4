"""Cut tokens into the subwords of a multilingual vocabulary, longest first.

The vocabulary is XLM-RoBERTa's (MIT), as paraphrase-multilingual-MiniLM-L12-v2 has it, folded.
Stored models depend on its order.
"""

import gzip
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fieldmark.features.tokens import (
    FNV_PRIME,
    FNV_START,
    Offsets,
    Spans,
    Symbols,
    Tokens,
    tokenise,
)
from fieldmark.jit import inline_kernel, kernel

VOCABULARY = Path(__file__).with_name("subwords.txt.gz")
MAX_LENGTH = 16
SLOTS = 1 << 19
SIZE = 196_919


def vocabulary() -> list[str]:
    return gzip.decompress(VOCABULARY.read_bytes()).decode().split()


@cache
def subword_table() -> NDArray[np.uint32]:
    """A hash table. Each slot has a subword's hash and its line number plus one, or zeros."""
    return build_table(tokenise(vocabulary()).hashes)


def subwords_of(tokens: Tokens) -> tuple[Symbols, Offsets]:
    """The subwords' line numbers, and the offsets of each text's."""
    return split_tokens(tokens.characters, tokens.spans, tokens.token_offsets, subword_table())


@inline_kernel
def slot_of(digest: int | np.int64, table: NDArray[np.uint32]) -> int:
    slot = (digest ^ digest >> 16) & (SLOTS - 1)
    while table[slot, 1] and table[slot, 0] != digest:
        slot = (slot + 1) & (SLOTS - 1)
    return int(slot)


@kernel
def build_table(hashes: Symbols) -> NDArray[np.uint32]:
    table = np.zeros((SLOTS, 2), np.uint32)
    for line, digest in enumerate(hashes):
        slot = slot_of(np.int64(digest), table)
        table[slot, 0], table[slot, 1] = digest, line + 1
    return table


@kernel
def split_tokens(
    characters: Symbols, spans: Spans, token_offsets: Offsets, table: NDArray[np.uint32]
) -> tuple[Symbols, Offsets]:
    lines = np.empty(len(characters), np.uint32)
    offsets = np.zeros(len(token_offsets), np.int64)
    digests = np.full(MAX_LENGTH + 1, FNV_START, np.int64)  # Of each prefix.
    count = 0
    for text in range(len(offsets) - 1):
        for token in range(token_offsets[text], token_offsets[text + 1]):
            start, end = spans[token, 0], spans[token, 1]
            while start < end:
                length = min(MAX_LENGTH, end - start)
                for place in range(length):
                    mixed = digests[place] ^ characters[start + place]
                    digests[place + 1] = (mixed * FNV_PRIME) & 0xFFFFFFFF
                while length and not table[slot_of(digests[length], table), 1]:
                    length -= 1
                if length:
                    lines[count] = table[slot_of(digests[length], table), 1] - 1
                    count += 1
                start += max(length, 1)
        offsets[text + 1] = count
    return lines[:count], offsets
