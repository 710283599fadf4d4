"""How an account writes: what n-grams miss, such as repeating itself from post to post."""

import numpy as np
from numpy.typing import NDArray

from fieldmark.features.alphabet import DIGIT, EMOJI, LETTER, SYMBOL, AlphabetVersion, alphabet
from fieldmark.features.batch import AccountBatch, TextField, field_tokens
from fieldmark.features.ngrams import HALF, MULTIPLIER
from fieldmark.features.tokens import HASH, LINK, MENTION, Offsets, Symbols, Tokens
from fieldmark.jit import inline_kernel, kernel

PER_TEXT = 12
LENGTH, WORD_LENGTH, CAPITALS = 0, 1, 8  # Positions among those figures.
SEQUENCES = 7
COLUMNS = 2 * PER_TEXT + SEQUENCES


def habits(batch: AccountBatch, field: TextField) -> NDArray[np.float64]:
    """The mean and spread of twelve figures about each text, then seven shares of variety."""
    tokens, text_offsets, _ = batch.once(field_tokens, field)
    return measure_habits(*tokens, text_offsets, alphabet(batch.alphabet).kinds)


@kernel
def measure_habits(
    characters: Symbols,
    character_offsets: Offsets,
    hashes: Symbols,
    spans: Offsets,
    token_offsets: Offsets,
    capitals: Offsets,
    text_offsets: Offsets,
    kinds: NDArray[np.uint8],
) -> NDArray[np.float64]:
    table = np.full((len(text_offsets) - 1, COLUMNS), np.nan)
    for account in range(len(table)):
        first, last = text_offsets[account], text_offsets[account + 1]
        if token_offsets[first] == token_offsets[last]:
            continue
        figures = np.zeros((PER_TEXT, last - first))
        # Hashes of each text's opening, its ending, its words and its shape.
        outlines = np.zeros((4, last - first), np.uint64)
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
                    words = mixed(words, hashes[token])
                elif kind != DIGIT:
                    shape = mixed(shape, hashes[token])
            opener, closer = characters[spans[start, 0]], characters[spans[end - 1, 0]]
            row = text - first
            figures[0, row], figures[1, row] = length, length / (end - start)
            figures[2, row], figures[3, row], figures[4, row] = links, mentions, hashtags
            figures[5, row], figures[6, row], figures[7, row] = numbers, emojis, symbols
            figures[8, row], figures[9, row] = capitals[text] / length, opener == MENTION
            figures[10, row], figures[11, row] = closer == LINK, kinds[closer] == SYMBOL
            outlines[0, row] = mixed(mixed(0, hashes[start]), hashes[min(start + 1, end - 1)])
            outlines[1, row] = mixed(mixed(0, hashes[end - 1]), hashes[max(end - 2, start)])
            outlines[2, row], outlines[3, row] = words, shape
        for figure in range(PER_TEXT):
            table[account, figure] = figures[figure].mean()
            table[account, PER_TEXT + figure] = figures[figure].std()
        for outline in range(4):
            table[account, 2 * PER_TEXT + outline] = distinct_share(outlines[outline])
        own = hashes[token_offsets[first] : token_offsets[last]]
        runs = np.zeros(len(own), np.uint64)
        for size in range(3):  # Words, then pairs, then triples.
            for token in range(len(own)):
                runs[token] = mixed(runs[token], own[min(token + size, len(own) - 1)])
            table[account, 2 * PER_TEXT + 4 + size] = distinct_share(runs)
    return table


@inline_kernel
def mixed(digest: int | np.uint64, symbol: np.uint32) -> np.uint64:
    state = np.uint64(digest)
    return ((state ^ (state >> HALF)) + np.uint64(symbol) + np.uint64(1)) * MULTIPLIER


@kernel
def distinct_share(digests: NDArray[np.uint64]) -> float:
    slots = 2
    while slots < 2 * len(digests):
        slots *= 2
    seen = np.zeros(slots, np.uint64)
    distinct = 0
    for digest in digests:
        key = digest | np.uint64(1)  # Zero marks an empty slot.
        slot = np.int64(digest >> HALF) & (slots - 1)
        while seen[slot] and seen[slot] != key:
            slot = (slot + 1) & (slots - 1)
        distinct += not seen[slot]
        seen[slot] = key
    return distinct / len(digests)


def text_figures(tokens: Tokens, version: AlphabetVersion) -> NDArray[np.float64]:
    """Per text: its length, words, digits, share of capitals, emojis, symbols, links, mentions
    and hashtags.
    """
    return measure_texts(*tokens, alphabet(version).kinds)


@kernel
def measure_texts(
    characters: Symbols,
    character_offsets: Offsets,
    hashes: Symbols,
    spans: Offsets,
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
