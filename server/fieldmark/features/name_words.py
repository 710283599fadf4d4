"""The words of an account's names, each in a slot by its position, in any script."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from fieldmark.features.batch import AccountBatch, field_tokens
from fieldmark.features.romanisation import is_indic, romanise
from fieldmark.features.scripts import LATIN, SCRIPTS, script_table
from fieldmark.features.tokens import Offsets, Tokens, tokenise
from fieldmark.jit import kernel

# The display name's first, second, last but one and last word; the handle's first and last.
SLOTS = 6
MAX_LENGTH = 80  # Characters. Text beyond this is seldom part of the name.
# The groups of scripts that a model tells apart. Indic scripts are all read in Latin letters.
GROUPS = (*SCRIPTS[LATIN : SCRIPTS.index("Devanagari")], "Indic")
GROUP_OF_SCRIPT = np.clip(np.arange(len(SCRIPTS)) - LATIN, 0, len(GROUPS) - 1)
# The other scripts omit vowels or stand for meanings, so Latin letters would mislead.
ROMANISED = set(map(SCRIPTS.index, ("Cyrillic", "Greek", "Armenian", "Georgian", "Kana", "Thai")))

TITLES = {
    *("dr", "dra", "prof", "professor", "ing", "mag", "phd", "md", "rev", "sir", "jr"),
    *("mr", "mrs", "ms", "miss", "mme", "mlle", "sr", "sra", "herr", "frau"),
    *("hon", "rep", "sen", "senator", "mp"),
}
ASCII_WORD = re.compile(r"[a-z]+(?:'[a-z]+)?")
WORD = regex.compile(
    r"\p{Han}+|[\p{Hiragana}\p{Katakana}ー]+|\p{Latin}+(?:'\p{Latin}+)?"
    r"|\p{L}[^\W\d_\p{Latin}]*"
)
UNSPACED = regex.compile(r"[\p{Han}\p{Hangul}]{3,}")


class NameWords(NamedTuple):
    tokens: Tokens  # `SLOTS` texts per account, which may be empty.
    outline: NDArray[np.float32]  # Per account: each slot's length, the name's, and its script.


def name_words(batch: AccountBatch) -> NameWords:
    texts = folded_texts(batch.cached(field_tokens, "names").tokens)
    slots: list[str] = []
    shapes = []
    for name, handle in zip(texts[::2], texts[1::2], strict=True):
        words = words_of(name)
        slots += in_slots(words, 4)
        slots += in_slots(words_of(handle.replace("-", " ")), 2)
        shapes.append((len(words), 0 if name.isascii() else group_of(words)))
    outline = name_shape_table(np.array(list(map(len, slots))), np.array(shapes))
    forms = [word if word.isascii() else word_forms(word) for word in slots]
    return NameWords(tokenise(forms), outline)


@kernel
def name_shape_table(lengths: Offsets, shapes: Offsets) -> NDArray[np.float32]:
    """Per account, the logs of its slots' lengths and its number of words; a 1 for its group."""
    table = np.zeros((len(shapes), SLOTS + 1 + len(GROUPS)), np.float32)
    for account, row in enumerate(table):
        row[:SLOTS] = np.log1p(lengths[SLOTS * account : SLOTS * (account + 1)])
        row[SLOTS], row[SLOTS + 1 + shapes[account, 1]] = np.log1p(shapes[account, 0]), 1
    return table


def folded_texts(tokens: Tokens) -> list[str]:
    whole = tokens.characters.tobytes().decode("utf-32-le")
    return [whole[start:end] for start, end in pairwise(tokens.character_offsets.tolist())]


def words_of(name: str) -> list[str]:
    """Hyphens join, since Jean-Marie is not a Marie. Titles and initials would only take slots."""
    name = name[:MAX_LENGTH].replace("-", "")
    words: list[str] = (ASCII_WORD if name.isascii() else WORD).findall(name)
    words = [word for word in words if word not in TITLES and (len(word) > 1 or not word.isascii())]
    if len(words) == 1 and not name.isascii() and UNSPACED.fullmatch(words[0]):
        # Chinese, Japanese and Korean names end in the given name, with no space before it.
        return [words[0][:-2], words[0][-2:]]
    return words


def group_of(words: Sequence[str]) -> int:
    """The position in `GROUPS` of the longest word's script."""
    return int(GROUP_OF_SCRIPT[script_table()[ord(max(words, key=len, default="a")[0])]])


def in_slots(words: Sequence[str], slots: int) -> list[str]:
    """The first and last words take the outer slots, and their neighbours any inner ones."""
    if len(words) < 2:
        return [*words, *[""] * (slots - len(words))]
    if len(words) < slots:
        return [*words[:-1], *[""] * (slots - len(words)), words[-1]]
    return [*words[: slots // 2], *words[-slots // 2 :]]


def word_forms(word: str) -> str:
    """The forms in which a word is looked at, separated by a space."""
    script = script_table()[ord(word[0])]
    if script == LATIN or is_indic(word[0]):
        return romanise(word)
    if script in ROMANISED:
        return f"{word} {romanise(word)}"
    return word.replace("ة", "ه")  # Arabic's feminine ending, as Persian and Urdu write it.
