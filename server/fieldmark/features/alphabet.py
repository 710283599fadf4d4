"""Per-character tables that let the compiled tokeniser fold and classify in one look-up."""

import unicodedata
from functools import cache

import numpy as np
from emoji import EMOJI_DATA
from numpy.typing import NDArray

SPACE, LETTER, DIGIT, SYMBOL, EMOJI, EMOJI_PART, FLAG_HALF, JOINER, IGNORED = range(9)

ZERO_WIDTH_JOINER = 0x200D
KEYCAP = 0x20E3
PLAIN_FORMS = {"‘": "'", "’": "'", "“": '"', "”": '"', "–": "-", "—": "-"}
KIND_BY_CATEGORY = {"L": LETTER, "M": LETTER, "N": DIGIT, "Z": SPACE}


@cache
def alphabet() -> tuple[NDArray[np.uint32], NDArray[np.uint8]]:
    """For each code point, its plain lower-case form and its kind."""
    folded = np.arange(0x110000, dtype=np.uint32)
    kinds = np.full(len(folded), LETTER, dtype=np.uint8)  # The upper planes hold ideographs.
    for first, last in ((0, 0x33FF), (0xA000, 0xABFF), (0xD800, 0x1FFFF)):
        plain = [fold(chr(point)) for point in range(first, last + 1)]
        folded[first : last + 1] = [ord(character) for character in plain]
        kinds[first : last + 1] = [kind_of(character) for character in plain]
    pictographs = [ord(text[0]) for text in EMOJI_DATA if not text[0].isascii()]
    folded[pictographs] = pictographs
    kinds[pictographs] = EMOJI
    kinds[0x1F3FB:0x1F400] = kinds[0xE0020:0xE0080] = EMOJI_PART  # Skin tones, regional flags.
    kinds[KEYCAP] = EMOJI_PART
    kinds[0x1F1E6:0x1F200] = FLAG_HALF
    kinds[ZERO_WIDTH_JOINER] = JOINER
    kinds[0x300:0x370] = kinds[0xFE00:0xFE10] = IGNORED  # Accents, variation selectors.
    return folded, kinds


def fold(character: str) -> str:
    """Drop case, accents and decorative fonts, wherever that leaves one character."""
    parts = unicodedata.normalize("NFKD", PLAIN_FORMS.get(character, character))
    base, marks = parts[0], parts[1:]
    if base == " " or not all("\u0300" <= mark <= "\u036f" for mark in marks):
        base = character
    return base.lower()[0]


def kind_of(character: str) -> int:
    category = unicodedata.category(character)
    if category in ("Cc", "Cf"):
        return SPACE if character.isspace() else IGNORED
    return KIND_BY_CATEGORY.get(category[0], SYMBOL)
