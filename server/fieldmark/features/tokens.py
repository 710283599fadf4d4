"""Texts to tokens, for a whole batch in one compiled pass that releases the GIL."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fieldmark.features.alphabet import (
    DIGIT,
    EMOJI,
    EMOJI_PART,
    FLAG_HALF,
    IGNORED,
    JOINER,
    LATEST,
    LETTER,
    SPACE,
    AlphabetVersion,
    alphabet,
)
from fieldmark.jit import inline_kernel, kernel

Symbols = NDArray[np.uint32]
Offsets = NDArray[np.int64]
Spans = NDArray[np.int32]  # The largest array of a batch, so it is kept narrow.

# Control characters never survive folding, so these cannot clash with real text.
LINK, MENTION = 1, 2
SPACE_CHARACTER, AT, HASH, APOSTROPHE, UNDERSCORE = map(ord, " @#'_")
FNV_START, FNV_PRIME = 0x811C9DC5, 0x01000193  # Tokens are hashed with FNV-1a.
FIRST_CAPITAL, LAST_CAPITAL = map(ord, "AZ")
HTTP, HTTPS = (np.array([*map(ord, scheme)], dtype=np.uint32) for scheme in ("http://", "https://"))


class Tokens(NamedTuple):
    """Each `*_offsets` array starts at 0, and item `i` spans `offsets[i]:offsets[i + 1]`."""

    characters: Symbols  # Folded text, with one space before, between and after its words.
    character_offsets: Offsets  # Per text.
    hashes: Symbols  # Per token.
    spans: Spans  # Per token, its start and end in `characters`.
    token_offsets: Offsets  # Per text.
    capitals: Offsets  # Per text, outside links and mentions.

    def text_of(self, token: int) -> str:
        start, end = self.spans[token]
        return self.characters[start:end].tobytes().decode("utf-32-le")

    def untagged(self, version: AlphabetVersion = LATEST) -> "Tokens":
        return Tokens(*drop_tag_words(*self, alphabet(version).kinds))


def tokenise(texts: Sequence[str], version: AlphabetVersion = LATEST) -> Tokens:
    """A token is a word, a number, one emoji, one other symbol, a link or a mention."""
    return Tokens(*scan(*code_points(texts), *alphabet(version)))


def code_points(texts: Sequence[str]) -> tuple[Symbols, Offsets]:
    """The texts end to end, and the length of each."""
    points = np.frombuffer("".join(texts).encode("utf-32-le"), dtype=np.uint32)
    return points, np.fromiter(map(len, texts), dtype=np.int64, count=len(texts))


def hash_terms(terms: Sequence[str], version: AlphabetVersion = LATEST) -> Symbols:
    """The hashes of terms that are each one token."""
    tokens = tokenise(terms, version)
    for term, count in zip(terms, np.diff(tokens.token_offsets), strict=True):
        if count != 1:
            raise ValueError(f"the term {term!r} is {count} tokens, not one")
    return tokens.hashes


@kernel
def scan(
    points: Symbols, lengths: Offsets, folded: Symbols, kinds: NDArray[np.uint8]
) -> tuple[Symbols, Offsets, Symbols, Spans, Offsets, Offsets]:
    characters = np.empty(len(points) + 2 * len(lengths), np.uint32)
    hashes = np.empty(len(points), np.uint32)
    spans = np.empty((len(points), 2), np.int32)
    character_offsets = np.zeros(len(lengths) + 1, np.int64)
    token_offsets = np.zeros(len(lengths) + 1, np.int64)
    capitals = np.zeros(len(lengths), np.int64)
    longest = lengths.max() if len(lengths) else 0
    text, is_capital = np.empty(longest, np.uint32), np.empty(longest, np.bool_)
    read = written = count = 0
    for number, length in enumerate(lengths):
        size = 0
        for point in points[read : read + length]:
            if kinds[point] != IGNORED:
                text[size], is_capital[size] = folded[point], FIRST_CAPITAL <= point <= LAST_CAPITAL
                size += 1
        read += length
        position, after_space = 0, True
        while position < size:
            if kinds[text[position]] == SPACE:
                position, after_space = position + 1, True
                continue
            end, placeholder = token_end(text, position, size, kinds)
            if after_space:
                characters[written] = SPACE_CHARACTER
                written += 1
            if placeholder:
                position = end - 1
                text[position], is_capital[position] = placeholder, False
            spans[count, 0] = written
            digest = FNV_START
            for index in range(position, end):
                characters[written] = text[index]
                written += 1
                capitals[number] += is_capital[index]
                digest = ((digest ^ text[index]) * FNV_PRIME) & 0xFFFFFFFF
            spans[count, 1], hashes[count] = written, digest
            count += 1
            position, after_space = end, False
        if count > token_offsets[number]:
            characters[written] = SPACE_CHARACTER
            written += 1
        character_offsets[number + 1], token_offsets[number + 1] = written, count
    return (
        characters[:written],
        character_offsets,
        hashes[:count],
        spans[:count],
        token_offsets,
        capitals,
    )


@inline_kernel
def token_end(text: Symbols, start: int, size: int, kinds: NDArray[np.uint8]) -> tuple[int, int]:
    """Where the token at `start` ends, and the placeholder that replaces it, if any."""
    kind, end = kinds[text[start]], start + 1
    if kind == LETTER:
        if starts_with(text, start, size, HTTP) or starts_with(text, start, size, HTTPS):
            while end < size and kinds[text[end]] != SPACE:
                end += 1
            return end, LINK
        while end < size and (
            kinds[text[end]] == LETTER
            or (text[end] == APOSTROPHE and end + 1 < size and kinds[text[end + 1]] == LETTER)
        ):
            end += 1
    elif text[start] == AT and (start == 0 or kinds[text[start - 1]] != LETTER):
        while end < size and (LETTER <= kinds[text[end]] <= DIGIT or text[end] == UNDERSCORE):
            end += 1
        if end > start + 1:
            return end, MENTION
    elif kind == FLAG_HALF:
        if end < size and kinds[text[end]] == FLAG_HALF:
            end += 1
    elif kind == DIGIT:
        while end < size and kinds[text[end]] == DIGIT:
            end += 1
    # Skin tones and keycaps attach to what they follow; a joiner takes the next emoji along.
    while end < size and kind != LETTER:
        if kinds[text[end]] == EMOJI_PART:
            end += 1
        elif kinds[text[end]] == JOINER and end + 1 < size and kinds[text[end + 1]] == EMOJI:
            end += 2
        else:
            break
    return end, 0


@inline_kernel
def starts_with(text: Symbols, start: int, size: int, prefix: Symbols) -> bool:
    matched = 0
    while matched < len(prefix) and start + matched < size:
        if text[start + matched] != prefix[matched]:
            break
        matched += 1
    return matched == len(prefix)


@kernel
def drop_tag_words(
    characters: Symbols,
    character_offsets: Offsets,
    hashes: Symbols,
    spans: Spans,
    token_offsets: Offsets,
    capitals: Offsets,
    kinds: NDArray[np.uint8],
) -> tuple[Symbols, Offsets, Symbols, Spans, Offsets, Offsets]:
    """The same tokens with each hashtag folded to `#`, so that its topic is not learned."""
    new_characters, new_character_offsets = np.empty_like(characters), character_offsets.copy()
    new_hashes, new_spans = np.empty_like(hashes), np.empty_like(spans)
    new_token_offsets = token_offsets.copy()
    written = count = 0
    for text in range(len(capitals)):
        previous_end, in_tag = character_offsets[text], False
        for token in range(token_offsets[text], token_offsets[text + 1]):
            start, end = spans[token, 0], spans[token, 1]
            initial = characters[start]
            is_word = LETTER <= kinds[initial] <= DIGIT or initial == UNDERSCORE
            if not (in_tag and is_word and start == previous_end):
                for index in range(previous_end, end):
                    new_characters[written] = characters[index]
                    written += 1
                new_spans[count, 0], new_spans[count, 1] = written - (end - start), written
                new_hashes[count] = hashes[token]
                count += 1
                in_tag = initial == HASH
            previous_end = end
        if token_offsets[text] < token_offsets[text + 1]:
            new_characters[written] = SPACE_CHARACTER
            written += 1
        new_character_offsets[text + 1], new_token_offsets[text + 1] = written, count
    return (
        new_characters[:written],
        new_character_offsets,
        new_hashes[:count],
        new_spans[:count],
        new_token_offsets,
        capitals,
    )
