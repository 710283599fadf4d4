"""Full names in scripts for which the data has only given names.

If a script's only examples were organisations, a model would learn that it implies one.
Family names are formed from given names by each language's endings, or borrowed from the rare
words of organisations' names, so that an unknown word does not imply one either.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from random import Random

from fieldmark_export.names.tables import GivenName, Organisation

PATRONYMICS = [("ович", "овна"), ("ович", "овна"), ("евич", "евна"), ("ович", "івна")]
# A man's and a woman's family name, from a man's given name. They are folded, as the names are.
ENDINGS = {
    "Cyrillic": [
        *[("ов", "ова")] * 4,
        *(("ев", "ева"), ("ин", "ина"), ("скии", "ская"), ("енко", "енко"), ("ук", "ук")),
        *(*PATRONYMICS, ("овић", "овић"), ("ськии", "ська")),
    ],
    "Greek": [("οπουλοσ", "οπουλου"), ("ιδησ", "ιδου"), ("ακησ", "ακη"), ("ασ", "α"), ("ου", "ου")],
    "Armenian": [("յան", "յան")],
    "Georgian": [("აშვილი", "აშვილი"), ("აძე", "აძე"), ("ია", "ია"), ("იანი", "იანი")],
    "Arabic": [(ending, ending) for ending in ("", "", "", "ي", "ي", "ي", "زاده", "پور", "يان")],
}
STEM_ENDS = "аеиоуяь" + "αηιοσ" + "აიეო"  # Dropped before an ending.
FAMILY_FIRST = {"Han": 0.97, "Hangul": 1, "Kana": 0.8, "Cyrillic": 0.3, "Armenian": 0.1}
UNSPACED = {"Han": 0.7, "Hangul": 0.9, "Kana": 0.4}
# How often one, two and three names follow the given one: fathers' names count too.
FAMILY_NAMES = {"Arabic": (5, 2, 2), "Cyrillic": (5, 1, 0), "Indic": (4, 1, 0), "Hebrew": (6, 1, 0)}
GIVEN_ONLY_SHARE, BORROWED_SHARE = 0.15, 0.2


class FullNames:
    def __init__(
        self, given: Sequence[GivenName], organisations: Sequence[Organisation], seed: int
    ) -> None:
        self.random = Random(seed)
        self._names: dict[str, list[str]] = defaultdict(list)
        self._borrowed: dict[str, list[str]] = defaultdict(list)
        for name in given:
            if name.group not in ENDINGS or name.female < 0.5:
                self._names[name.group].append(name.name)
        uses = Counter(word for each in organisations for word in each.words)
        for each in organisations:
            self._borrowed[each.group] += [
                word
                for word in each.words[: 1 if each.group in UNSPACED else None]
                if not word.isascii() and (uses[word] <= 2 or each.group in UNSPACED)
            ]

    def family(self, group: str, is_female: bool) -> str:
        random = self.random
        if group == "Kana" and random.random() < 0.6:
            return self.family("Han", is_female)
        is_borrowed = self._borrowed[group] and random.random() < BORROWED_SHARE
        word = random.choice((self._borrowed if is_borrowed else self._names)[group])
        if group in UNSPACED:
            return word[: {"Han": random.randint(1, 2), "Hangul": 1, "Kana": 4}[group]]
        if group not in ENDINGS or is_borrowed:
            return word
        ending = random.choice(ENDINGS[group])[is_female]
        has_article = group == "Arabic" and random.random() < (0.6 if ending == "ي" else 0.15)
        return "ال" * has_article + word.rstrip(STEM_ENDS) + ending

    def full(self, given: GivenName, is_female: bool) -> str:
        if self.random.random() < GIVEN_ONLY_SHARE:
            return given.name
        (families,) = self.random.choices((1, 2, 3), FAMILY_NAMES.get(given.group, (1, 0, 0)))
        family, *fathers = (self.family(given.group, is_female) for _ in range(families))
        if fathers and given.group == "Cyrillic":
            father = self.random.choice(self._names[given.group]).rstrip(STEM_ENDS)
            fathers = [father + self.random.choice(PATRONYMICS)[is_female]]
        return format_name(
            given._replace(name=" ".join([given.name, *fathers])), family, self.random
        )


def format_name(given: GivenName, family: str, random: Random) -> str:
    """In an order, and with a blank or none, as the script's users write their names."""
    gap = "" if random.random() < UNSPACED.get(given.group, 0) else " "
    if random.random() < FAMILY_FIRST.get(given.group, 0.03):
        return family + gap + given.name
    return f"{given.name} {family}"
