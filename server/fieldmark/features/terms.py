"""How many of an account's texts contain a term from a list."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from fieldmark.features.alphabet import AlphabetVersion
from fieldmark.features.batch import AccountBatch, TextField, field_tokens
from fieldmark.features.tokens import Offsets, Symbols, hash_terms
from fieldmark.jit import kernel

TermLists = tuple[str, ...]  # Each is its terms, separated by spaces.
Mask = NDArray[np.bool_]

SLOTS = 1 << 14  # Of a filter that spares most tokens the binary search.


def term_shares(batch: AccountBatch, field: TextField, lists: TermLists) -> NDArray[np.float32]:
    """Per account and list, the share of the field's texts that hold a term of the list."""
    tokens, text_offsets, _ = batch.cached(field_tokens, field)
    index = index_terms(lists, batch.alphabet)
    return count_terms(tokens.hashes, tokens.token_offsets, text_offsets, *index, len(lists))


@cache
def index_terms(lists: TermLists, version: AlphabetVersion) -> tuple[Symbols, Offsets, Mask]:
    """Every term's hash, in rising order; the list that it came from; and the slots in use."""
    hashes = hash_terms([term for terms in lists for term in terms.split()], version)
    columns = np.repeat(np.arange(len(lists)), [len(terms.split()) for terms in lists])
    order = np.argsort(hashes)
    used = np.zeros(SLOTS, dtype=np.bool_)
    used[hashes % SLOTS] = True
    return hashes[order], columns[order], used


@kernel
def count_terms(
    hashes: Symbols,
    token_offsets: Offsets,
    text_offsets: Offsets,
    terms: Symbols,
    columns: Offsets,
    used: Mask,
    width: int,
) -> NDArray[np.float32]:
    shares = np.zeros((len(text_offsets) - 1, width), np.float32)
    last_text = np.full(width, -1)
    for account in range(len(shares)):
        first, end = text_offsets[account], text_offsets[account + 1]
        for text in range(first, end):
            for token in hashes[token_offsets[text] : token_offsets[text + 1]]:
                if not used[token % SLOTS]:
                    continue
                term = np.searchsorted(terms, token)
                while term < len(terms) and terms[term] == token:
                    if last_text[columns[term]] != text:
                        last_text[columns[term]] = text
                        shares[account, columns[term]] += 1
                    term += 1
        shares[account] /= max(end - first, 1)
        if token_offsets[first] == token_offsets[end]:
            shares[account] = np.nan
    return shares
