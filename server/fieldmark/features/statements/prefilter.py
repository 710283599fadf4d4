"""Which texts of a batch may hold a statement, from the tokens that the models need anyway."""

from functools import cache

import numpy as np
from numba import njit
from numpy.typing import NDArray

from fieldmark.features.alphabet import LATEST, LETTER, alphabet
from fieldmark.features.statements.automation_phrases import CUES
from fieldmark.features.statements.folding import fold_words
from fieldmark.features.statements.pronouns import lexicon
from fieldmark.features.tokens import Offsets, Symbols, Tokens, code_points, hash_terms

Flags = NDArray[np.uint8]

SLOTS = 1 << 16  # Small enough to stay in the cache. A hit in a slot is then checked in full.
FORM, SUBJECT, CLEAR_SUBJECT, BRACKETED, ENOUGH = (1 << bit for bit in range(5))
WORD_END, FIRST_LATIN, LAST_LATIN = map(ord, "$az")


def texts_with_pronoun_cues(tokens: Tokens) -> list[int]:
    found = scan_tokens(
        tokens.hashes, tokens.token_offsets, tokens.spans, tokens.characters, *pronoun_tables()
    )
    return list(found.tolist())


def texts_with_automation_cues(tokens: Tokens) -> list[int]:
    found = scan_characters(tokens.characters, tokens.character_offsets, *automation_tables())
    return list(found.tolist())


@cache
def pronoun_tables() -> tuple[Flags, Symbols, Flags]:
    """Flags by a token's slot, the known words' hashes in order, and each character's kind."""
    lex, flags = lexicon(), np.zeros(SLOTS, np.uint8)
    for flag, terms in (
        (FORM, set(lex.sets)),
        (SUBJECT, lex.subjects | lex.clear_objects),
        (CLEAR_SUBJECT, lex.subjects - lex.ambiguous),
        (BRACKETED, lex.bracketed),
        (ENOUGH, {*lex.labels, *lex.run_together, *lex.stand_alone}),
    ):
        flags[hash_terms(list(terms)) % SLOTS] |= flag
    return flags, np.sort(hash_terms(list(lex.known))), alphabet(LATEST).kinds


@cache
def automation_tables() -> tuple[Flags, Symbols, Offsets]:
    """Which characters and pairs start a cue, the cues end to end, and their offsets."""
    cues = fold_words(CUES)
    starts = np.zeros(SLOTS, np.uint8)
    for cue in cues:
        starts[pair_slot(ord(cue[0]), ord(cue[1]) if len(cue) > 1 else 0)] = 1
    points, lengths = code_points(cues)
    return starts, points, np.r_[0, lengths.cumsum()]


@njit(cache=True, nogil=True)
def scan_tokens(
    hashes: Symbols,
    offsets: Offsets,
    spans: Offsets,
    text: Symbols,
    flags: Flags,
    known: Symbols,
    kinds: Flags,
) -> Offsets:
    hits = np.zeros(len(offsets) - 1, np.bool_)
    for number in range(len(hits)):
        end = offsets[number + 1]
        for token in range(offsets[number], end):
            own = flags[hashes[token] % SLOTS]
            if not own or known[np.searchsorted(known[:-1], hashes[token])] != hashes[token]:
                continue
            following = token + 1  # The next word, past a separator of up to two symbols.
            while following < min(end, token + 3) and kinds[text[spans[following, 0]]] != LETTER:
                following += 1
            other = flags[hashes[following] % SLOTS] if following < end else 0
            if following > token + 1:
                hit = own & BRACKETED or (own & FORM and other & FORM and (own | other) & SUBJECT)
            else:
                hit = own & CLEAR_SUBJECT and other & FORM
            if hit or own & ENOUGH:
                hits[number] = True
                break
    return np.flatnonzero(hits)


@njit(cache=True, nogil=True)
def scan_characters(
    text: Symbols, offsets: Offsets, starts: Flags, cues: Symbols, cue_offsets: Offsets
) -> Offsets:
    """Cues are sought inside tokens too, since Japanese and Chinese have no blanks."""
    hits = np.zeros(len(offsets) - 1, np.bool_)
    for number in range(len(hits)):
        for position in range(offsets[number], offsets[number + 1] - 1):
            if starts[pair_slot(text[position], text[position + 1])] and starts_cue(
                text, position, cues, cue_offsets
            ):
                hits[number] = True
                break
    return np.flatnonzero(hits)


@njit(cache=True, nogil=True)
def pair_slot(first: int, second: int) -> int:
    """A Hangul syllable is a cue by itself, so what follows one is left out."""
    return (first * 251 + (second if first < 0xAC00 else 0)) & (SLOTS - 1)


@njit(cache=True, nogil=True)
def starts_cue(text: Symbols, start: int, cues: Symbols, offsets: Offsets) -> bool:
    """A text ends in a blank and no cue holds one, so no comparison runs past its end."""
    for cue in range(len(offsets) - 1):
        wanted, position = offsets[cue], start
        while wanted < offsets[cue + 1] and cues[wanted] == text[position] != WORD_END:
            wanted, position = wanted + 1, position + 1
        if wanted == offsets[cue + 1]:
            return True
        if cues[wanted] == WORD_END and not FIRST_LATIN <= text[position] <= LAST_LATIN:
            return True
    return False
