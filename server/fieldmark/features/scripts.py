"""Which writing system each letter belongs to."""

from functools import cache

import numpy as np
import regex
from numpy.typing import NDArray

# Models depend on these numbers, so add to the end only. "" is for all that is not a letter.
SCRIPTS = (
    *("", "Other", "Latin", "Cyrillic", "Greek", "Armenian", "Georgian", "Arabic", "Hebrew"),
    *("Han", "Kana", "Hangul", "Thai", "Devanagari", "Bengali", "Gurmukhi", "Gujarati"),
    *("Oriya", "Tamil", "Telugu", "Kannada", "Malayalam", "Sinhala"),
)
NO_SCRIPT, OTHER, LATIN = range(3)
HAN, KANA, HANGUL = map(SCRIPTS.index, ("Han", "Kana", "Hangul"))
PATTERNS = {
    "Other": r"[^\P{L}\p{Common}]",
    "Kana": r"[\p{Hiragana}\p{Katakana}ー]",
}


@cache
def script_table() -> NDArray[np.uint8]:
    """For each code point, its number in `SCRIPTS`."""
    table = np.zeros(0x110000, dtype=np.uint8)
    for number, name in enumerate(SCRIPTS[OTHER:], OTHER):
        for run in code_point_runs(PATTERNS.get(name, rf"[^\P{{{name}}}\p{{N}}\p{{P}}\p{{S}}]")):
            table[run] = number
    return table


def code_point_runs(character: str) -> list[slice]:
    """The code points that a pattern for one character matches."""
    return [slice(*run.span()) for run in regex.finditer(f"{character}+", every_character())]


@cache
def every_character() -> str:
    return "".join(map(chr, range(0x32400)))  # No later plane has letters.
