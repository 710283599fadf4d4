"""What a name suggests, by US Social Security birth counts for 1930 to 2020 (public domain)."""

import csv
import gzip
import math
import re
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

BIRTHS = Path(__file__).with_name("us-first-names.csv.gz")
WORD = re.compile(r"[a-z]+")
SHORTEST, LONGEST = 3, 12
READ_AT_MOST = 64  # Characters. Later ones are a slogan, not a name.
TITLES = frozenset(
    ("mr", "mrs", "ms", "miss", "dr", "prof", "rep", "sen", "senator", "rev", "sir", "the", "dj")
)


class NameScore(NamedTuple):
    """All zero where no name was found."""

    femaleness: float = 0  # From -1, only boys get the name, to 1, only girls do.
    log_births: float = 0
    length: float = 0
    whole_word: float = 0


@cache
def birth_table() -> dict[str, tuple[float, float]]:
    with gzip.open(BIRTHS, "rt", encoding="utf-8") as file:
        rows = islice(csv.reader(file), 1, None)
        counts = ((name.lower(), int(girls), int(boys)) for name, girls, boys in rows)
        return {
            name: ((girls - boys) / (girls + boys), math.log10(girls + boys))
            for name, girls, boys in counts
        }


def name_scores(folded: str) -> tuple[NameScore, NameScore]:
    """Score the name that the text starts with, and the likeliest name anywhere in it."""
    words = [word for word in WORD.findall(folded[:READ_AT_MOST]) if word not in TITLES]
    if not words:
        return NameScore(), NameScore()
    if all(len(word) == 1 for word in words):  # s p a c e d  o u t
        words = ["".join(words)]
    table = birth_table()
    best = leading = NameScore()
    best_fit = leading_fit = 0.0
    for place, word in enumerate(words):
        for start in range(max(len(word) - SHORTEST, 0) + 1):
            for end in range(min(start + SHORTEST, len(word)), min(start + LONGEST, len(word)) + 1):
                if (entry := table.get(word[start:end])) is None:
                    continue
                at_edges = (start == 0) + (end == len(word))
                # Long, common names at a word's edge are the least likely to be accidents.
                fit = end - start + entry[1] + at_edges - (place > 0) - (start > 0)
                if fit > best_fit:
                    best, best_fit = NameScore(*entry, end - start, at_edges == 2), fit
                if place == start == 0 and fit > leading_fit:
                    leading, leading_fit = NameScore(*entry, end, at_edges == 2), fit
    return leading, best
