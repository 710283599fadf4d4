"""Find the statements of pronouns in one text.

Every pattern is bounded and tried only beside a pronoun, so the time is linear in the text.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from fieldmark.features.statements import pronoun_words as words
from fieldmark.features.statements.folding import FoldedText, Statement, fold_pattern, fold_words

CONTEXT = 80  # Characters that are read before a pronoun.
# Python's \w leaves out the vowel signs of Devanagari.
WORD = re.compile(r"([\u0900-\u0963]++|[^\W\d_]++(?:'[^\W\d_]++)*+)")
SLASH = re.compile(r" ?(?:[/\\⁄∕╱⧸]{1,2}) ?|\|")
OTHER_JOINER = re.compile(r" ?[^\w\s()\[\]]? ?|_")
ALTERNATIVE = re.compile(r" ?(?:[,&+|;]|,? (?:or|and|oder|ou)) ?")
WORD_BEFORE = re.compile(r"[^\W\d_] \Z")
WORD_AFTER = re.compile(r"[ -](?!https?:|(?:or|and|but|oder|ou|please)\b)[^\W\d_]")
SEPARATOR_BEFORE = re.compile(r"(?:^|[\n|•·]|[.,;] ) ?\Z")
SEPARATOR_AFTER = re.compile(r" ?(?:$|[\n|•·]|\.(?!\S))")
BRACKET_BEFORE = re.compile(r"(?<!\w)[(\[{【] ?\Z")
BRACKET_AFTER = re.compile(r" ?[)\]}】](?!\w)")
NAME_BEFORE = re.compile(r"\w(?: ?[(\[]| )\Z")
INSIDE_LINK = re.compile(r"(?:://\S*|\w\.[a-z]{2,6}/\S*|@[\w.]*)\Z")
AFTER_LABEL = re.compile(r"(?: (?:are|is|sind|son|são|sont))?[^\w.!?]{1,5}")


class PronounSet(NamedTuple):
    gender: str
    subjects: frozenset[str]
    forms: frozenset[str]  # The subjects too.


class Word(NamedTuple):
    text: str
    start: int
    end: int


class Lexicon:
    def __init__(self) -> None:
        self.sets: dict[str, list[PronounSet]] = {}
        self.subjects: set[str] = set()
        for gender, lines in words.SETS.items():
            for line in lines:
                subjects, others = (frozenset(fold_words(part)) for part in line.split(":"))
                self.subjects |= subjects
                for form in subjects | others:
                    own = PronounSet(gender, subjects, subjects | others)
                    self.sets.setdefault(form, []).append(own)
        self.ambiguous = set(fold_words(words.AMBIGUOUS))
        self.clear_objects = set(fold_words(words.CLEAR_OBJECTS))
        self.stand_alone = set(fold_words(words.STAND_ALONE))
        self.bracketed = set(fold_words(words.BRACKETED))
        self.labels = set(fold_words(words.LABELS))
        self.run_together = {
            word: gender for gender, line in words.RUN_TOGETHER.items() for word in line.split()
        }
        self.alternatives = set(fold_words(words.ALTERNATIVES))
        self.single_words = {*self.alternatives, *self.bracketed, *self.run_together}
        self.known = {*self.sets, *self.labels, *self.run_together}
        any_or_none = "|".join(fold_words(words.ANY_OR_NONE))
        self.any_before = re.compile(rf"\b(?:any(?:/| or | and ))?(?:{any_or_none}) \Z")
        self.any_after = re.compile(rf" ?[:=?-]? ?(?:{any_or_none})\b(?:/all\b)?")
        self.approval = re.compile(rf" (?:{'|'.join(words.APPROVALS.split())})\b")
        relations = fold_pattern("|".join(words.OTHER_PERSON))
        self.other_person = re.compile(
            rf"\b(?:{relations}):? (@[\w.@-]*\w|[\w'-]+(?: [\w'-]+)?)(?: ?[(\[]| )\Z"
        )


@cache
def lexicon() -> Lexicon:
    return Lexicon()


def find_pronouns(folded: FoldedText) -> list[Statement]:
    """Each statement's value is "female", "male" or "other". Its span takes in its label."""
    lex, text = lexicon(), folded.text
    found = known_words(text)
    labels = {row for row, word in enumerate(found) if word.text in lex.labels}
    statements = [each for row in labels if (each := any_or_no_pronouns(text, found[row]))]
    last_end = -1
    for first, stop in runs(text, found):
        run, start, end = found[first:stop], found[first].start, found[stop - 1].end
        labelled = first - 1 in labels and AFTER_LABEL.fullmatch(text, found[first - 1].end, start)
        continued = last_end >= 0 and ALTERNATIVE.fullmatch(text, last_end, start)
        if labelled or len(run) > 1:
            gender = gender_of_run(folded, run, bool(labelled))
        else:
            gender = gender_of_word(folded, run[0], bool(continued))
        if not gender:
            continue
        if labelled:
            start = found[first - 1].start
        if stop in labels and text[end : found[stop].start] == " ":
            end = found[stop].end
        if is_own(folded, start):
            statements.append(Statement(gender, last_end if continued else start, end))
            last_end = end
    return statements


def known_words(text: str) -> list[Word]:
    known, found, position = lexicon().known, [], 0
    for piece in WORD.split(text):
        if piece in known:
            found.append(Word(piece, position, position + len(piece)))
        position += len(piece)
    return found


def runs(text: str, found: list[Word]) -> Iterator[tuple[int, int]]:
    """Ranges of pronouns that one kind of separator joins. A slash binds tightest."""
    sets, labels = lexicon().sets, lexicon().labels
    joiners = [
        joiner(text[left.end : right.start]) if left.text in sets and right.text in sets else None
        for left, right in pairwise(found)
    ] + [None]
    first = 0
    while first < len(found):
        last = first
        while joiners[last] and joiners[last] == joiners[first]:
            if joiners[last] != "/" and joiners[last + 1] == "/":
                break
            last += 1
        if found[first].text not in labels:
            yield first, last + 1
        first = last + 1


def joiner(gap: str) -> str | None:
    if SLASH.fullmatch(gap):
        return "/"
    return gap if OTHER_JOINER.fullmatch(gap) else None


def gender_of_run(folded: FoldedText, run: list[Word], labelled: bool) -> str:
    """The gender that these pronouns state, or "" if they read as prose."""
    lex, text = lexicon(), folded.text
    genders, paired = genders_in(folded, run)
    spelled = [word.text for word in run]
    opens, closes = not follows_word(text, run[0].start), not WORD_AFTER.match(text, run[-1].end)
    english = not (lex.stand_alone.isdisjoint(spelled) and lex.clear_objects.isdisjoint(spelled))
    clear = not lex.ambiguous.issuperset(spelled)
    if labelled:
        stated = clear or closes
    elif joiner(text[run[0].end : run[1].start]) != "/":
        stated = is_statement_without_slash(folded, run, paired, opens, closes)
    elif paired:
        stated = english or closes or (clear and opens)
    elif len(genders) < 2 or spelled[0] not in lex.subjects:
        stated = False
    elif {"female", "male"}.issubset(genders):  # "he/she" is also how prose speaks of anyone.
        stated = closes and (opens or "they" in spelled)
    else:
        stated = english or (lex.ambiguous.isdisjoint(spelled) and (opens or closes))
    return combined(set(genders) - {""}) if stated else ""


def is_statement_without_slash(
    folded: FoldedText, run: list[Word], paired: bool, opens: bool, closes: bool
) -> bool:
    lex, spelled = lexicon(), [word.text for word in run]
    gap = folded.text[run[0].end : run[1].start]
    if " ".join(spelled[:2]) in words.CLEAR_PAIRS:
        return closes or gap not in (", ", ". ")  # Not "she, her cat and I".
    if not (opens and closes) or len(set(spelled)) < len(spelled):
        return False
    if lex.stand_alone.issuperset(spelled):
        return True
    is_name = gap in " -" and folded.as_written(run[0].start, run[-1].end).istitle()  # "Ella La".
    return paired and not is_name and spelled[0] in lex.subjects and spelled[0] not in lex.ambiguous


def genders_in(folded: FoldedText, run: list[Word]) -> tuple[list[str], bool]:
    """The gender of each set that the words come from, and whether one set gave two of them."""
    lex = lexicon()
    spelled = [word.text for word in run]
    distinct = set(spelled)
    genders, paired = [], False
    explained: set[str] = set()
    for word in run:
        if word.text in explained:
            continue
        own = max(lex.sets[word.text], key=lambda each: fit(each, word.text, distinct))
        shared = own.forms & distinct
        written = folded.as_written(word.start, word.end)
        ambiguous = word.text in lex.ambiguous
        if len(shared) > 1 and (shared & own.subjects or shared <= lex.clear_objects):
            paired = True
            explained |= shared
        elif word.text in own.subjects and not (ambiguous and written.isupper()):
            paired |= not ambiguous and spelled.count(word.text) > 1  # "elle/elle".
        elif word.text not in lex.clear_objects:
            continue
        explained.add(word.text)
        genders.append(words.ACCENTED.get(written.lower(), own.gender))
    return genders, paired


def fit(pronouns: PronounSet, word: str, run: set[str]) -> tuple[int, bool]:
    return len(pronouns.forms & run), word in pronouns.subjects


def gender_of_word(folded: FoldedText, word: Word, continued: bool) -> str:
    """`continued`: the word is offered as an alternative to the statement before it."""
    lex, text = lexicon(), folded.text
    if word.text not in lex.single_words:
        return ""
    written = folded.as_written(word.start, word.end)
    if word.text in lex.run_together:  # "Sheher" is also Hindi for a city.
        is_prose = written.istitle() or follows_word(text, word.start)
        return "" if is_prose else lex.run_together[word.text]
    if continued and word.text in lex.alternatives:
        stated = not WORD_AFTER.match(text, word.end)
    elif word.text in lex.stand_alone:
        is_surname = written == "He" or (written == "She" == folded.source)
        stated = is_bracketed(text, word) or (not is_surname and is_between_separators(text, word))
        stated = stated and written != "HE"  # Higher education.
    else:
        stated = word.text in lex.bracketed and written.islower() and is_bracketed(text, word)
    return words.ACCENTED.get(written, lex.sets[word.text][0].gender) if stated else ""


def is_bracketed(text: str, word: Word) -> bool:
    """Within a sentence, brackets mark an edited quotation or a maiden name instead."""
    before = precedes(BRACKET_BEFORE, text, word.start, 2)
    after = BRACKET_AFTER.match(text, word.end)
    if not (before and after):
        return False
    return not (follows_word(text, before.start()) and WORD_AFTER.match(text, after.end()))


def is_between_separators(text: str, word: Word) -> bool:
    before = precedes(SEPARATOR_BEFORE, text, word.start, 3)
    return bool(before and SEPARATOR_AFTER.match(text, word.end))


def any_or_no_pronouns(text: str, label: Word) -> Statement | None:
    lex = lexicon()
    if before := precedes(lex.any_before, text, label.start, 24):
        start, end = before.start(), label.end
    elif after := lex.any_after.match(text, label.end):
        start, end = label.start, after.end()
    else:
        return None
    closed = lex.approval.match(text, end) or not WORD_AFTER.match(text, end)
    return Statement("other", start, end) if closed else None


def is_own(folded: FoldedText, start: int) -> bool:
    """Whether what starts here is neither part of a link nor said of another person."""
    text = folded.text
    if start and not text[start - 1].isspace() and precedes(INSIDE_LINK, text, start, CONTEXT):
        return False
    if not precedes(NAME_BEFORE, text, start, 3):
        return True
    other = precedes(lexicon().other_person, text, start, CONTEXT)
    return not (other and (other[1][0] == "@" or folded.as_written(*other.span(1)).istitle()))


def follows_word(text: str, start: int) -> bool:
    return bool(precedes(WORD_BEFORE, text, start, 2))


def precedes(pattern: re.Pattern[str], text: str, end: int, reach: int) -> re.Match[str] | None:
    return pattern.search(text, max(end - reach, 0), end)


def combined(genders: set[str]) -> str:
    return "other" if len(genders) > 1 else next(iter(genders), "")
