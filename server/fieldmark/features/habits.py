"""Writing-style statistics that n-grams miss, such as repetition from post to post."""

import numpy as np
from numpy.typing import NDArray

from fieldmark.features.alphabet import DIGIT, EMOJI, LETTER, SYMBOL, AlphabetVersion, alphabet
from fieldmark.features.batch import AccountBatch, TextField, field_tokens
from fieldmark.features.hashing import HALF_BITS, MULTIPLIER, SALT, distinct_share
from fieldmark.features.tokens import HASH, LINK, MENTION, Offsets, Spans, Symbols, Tokens
from fieldmark.jit import inline_kernel, kernel

PER_TEXT = 12
LENGTH, WORD_LENGTH, CAPITALS = 0, 1, 8  # Positions among those values.
DISTINCT_SHARES = 7
COLUMNS = 2 * PER_TEXT + DISTINCT_SHARES


def habits(batch: AccountBatch, field: TextField) -> NDArray[np.float64]:
    """The mean and spread of twelve values per text, then seven shares of distinct items."""
    tokens, text_offsets, _ = batch.cached(field_tokens, field)
    return measure_habits(*tokens, text_offsets, alphabet(batch.alphabet).kinds, SALT)


@kernel
def measure_habits(
    characters: Symbols,
    character_offsets: Offsets,
    hashes: Symbols,
    spans: Spans,
    token_offsets: Offsets,
    capitals: Offsets,
    text_offsets: Offsets,
    kinds: NDArray[np.uint8],
    salt: np.int64,
) -> NDArray[np.float64]:
    table = np.full((len(text_offsets) - 1, COLUMNS), np.nan)
    for account in range(len(table)):
        first, last = text_offsets[account], text_offsets[account + 1]
        if token_offsets[first] == token_offsets[last]:
            continue
        values = np.zeros((PER_TEXT, last - first))
        # Hashes of each text's opening, its ending, its words and its shape.
        signatures = np.zeros((4, last - first), np.uint64)
        for text in range(first, last):
            start, end = token_offsets[text], token_offsets[text + 1]
            if start == end:
                continue
            length = character_offsets[text + 1] - character_offsets[text]
            links = mentions = hashtags = numbers = emojis = symbols = 0
            words = shape = np.uint64(0)
            for token in range(start, end):
                initial = characters[spans[token, 0]]
                kind = kinds[initial]
                links += initial == LINK
                mentions += initial == MENTION
                hashtags += initial == HASH
                numbers += kind == DIGIT
                emojis += kind == EMOJI
                symbols += kind == SYMBOL
                if kind == LETTER:
                    words = hash_step(words, hashes[token])
                elif kind != DIGIT:
                    shape = hash_step(shape, hashes[token])
            first_initial, last_initial = characters[spans[start, 0]], characters[spans[end - 1, 0]]
            row = text - first
            values[0, row], values[1, row] = length, length / (end - start)
            values[2, row], values[3, row], values[4, row] = links, mentions, hashtags
            values[5, row], values[6, row], values[7, row] = numbers, emojis, symbols
            values[8, row], values[9, row] = capitals[text] / length, first_initial == MENTION
            values[10, row], values[11, row] = last_initial == LINK, kinds[last_initial] == SYMBOL
            signatures[0, row] = hash_step(
                hash_step(0, hashes[start]), hashes[min(start + 1, end - 1)]
            )
            signatures[1, row] = hash_step(
                hash_step(0, hashes[end - 1]), hashes[max(end - 2, start)]
            )
            signatures[2, row], signatures[3, row] = words, shape
        for column in range(PER_TEXT):
            table[account, column] = values[column].mean()
            table[account, PER_TEXT + column] = values[column].std()
        for signature in range(4):
            table[account, 2 * PER_TEXT + signature] = distinct_share(signatures[signature], salt)
        own = hashes[token_offsets[first] : token_offsets[last]]
        runs = np.zeros(len(own), np.uint64)
        for size in range(3):  # Words, then pairs, then triples.
            for token in range(len(own)):
                runs[token] = hash_step(runs[token], own[min(token + size, len(own) - 1)])
            table[account, 2 * PER_TEXT + 4 + size] = distinct_share(runs, salt)
    return table


@inline_kernel
def hash_step(digest: int | np.uint64, symbol: np.uint32) -> np.uint64:
    state = np.uint64(digest)
    return ((state ^ (state >> HALF_BITS)) + np.uint64(symbol) + np.uint64(1)) * MULTIPLIER


def text_statistics(tokens: Tokens, version: AlphabetVersion) -> NDArray[np.float64]:
    """Per text: its length, words, digits, share of capitals, emojis, symbols, links, mentions
    and hashtags.
    """
    return measure_texts(*tokens, alphabet(version).kinds)


@kernel
def measure_texts(
    characters: Symbols,
    character_offsets: Offsets,
    hashes: Symbols,
    spans: Spans,
    token_offsets: Offsets,
    capitals: Offsets,
    kinds: NDArray[np.uint8],
) -> NDArray[np.float64]:
    table = np.zeros((len(capitals), 9))
    for text, row in enumerate(table):
        length = character_offsets[text + 1] - character_offsets[text]
        if not length:
            row[:] = np.nan
            continue
        row[0], row[3] = length, capitals[text] / length
        for token in range(token_offsets[text], token_offsets[text + 1]):
            initial = characters[spans[token, 0]]
            row[1] += kinds[initial] == LETTER
            row[2] += (kinds[initial] == DIGIT) * (spans[token, 1] - spans[token, 0])
            row[4] += kinds[initial] == EMOJI
            row[5] += kinds[initial] == SYMBOL
            row[6] += initial == LINK
            row[7] += initial == MENTION
            row[8] += initial == HASH
    return table
