"""Find the phrases in one text that declare its account automated."""

import re
from functools import cache
from typing import NamedTuple

from fieldmark.features.statements import automation_phrases as phrases
from fieldmark.features.statements.folding import FoldedText, Statement, fold_pattern, fold_words

CONTEXT = 40  # Characters that are read before a phrase.
# Words and what may stand between them. Other punctuation, emoji and line breaks end a clause.
CLAUSE = re.compile(
    r"[\w@#](?:[\w@#'\",:&+/%?\u0900-\u0963]++|[.-](?=\w)|(?<=\w)-|(?<=\bя) -| (?!- ))*+"
)
# "@oak - a bot that posts trees" and "Bot for trees: @oak" describe another account.
ACCOUNT_BEFORE = re.compile(r"(?:@[\w.@-]{0,60}\w|://\S{1,60}|:)[ (\[-]{1,3}\Z")
ACCOUNT_AFTER = re.compile(r"[^@:\n.]{0,30}(?::| at| ->| →) ?@|[)\]]? ?[-:]? ?@")


class Patterns(NamedTuple):
    cue: re.Pattern[str]
    anywhere: re.Pattern[str]
    opening: re.Pattern[str]
    in_name: re.Pattern[str]
    denial_before: re.Pattern[str]
    denial_after: re.Pattern[str]


@cache
def patterns() -> Patterns:
    cues = [cue.replace("$", "(?![a-z])") for cue in fold_words(phrases.CUES)]
    groups = (
        cues,
        phrases.ANYWHERE,
        phrases.OPENINGS,
        phrases.IN_NAMES,
        [phrases.DENIAL_BEFORE],
        [phrases.DENIAL_AFTER],
    )
    return Patterns(*(re.compile(fold_pattern("|".join(group))) for group in groups))


def find_automation_in_name(folded: FoldedText) -> list[Statement]:
    matches = patterns().in_name.finditer(folded.text)
    return [Statement("bot", *match.span(match.lastindex or 0)) for match in matches]


def find_automation_in_bio(folded: FoldedText) -> list[Statement]:
    text, found = folded.text, []
    cue, anywhere, opening, *_ = patterns()
    next_cue = cue.search(text)
    for clause in CLAUSE.finditer(text):
        start, end = clause.span()
        if next_cue and next_cue.start() < start:
            next_cue = cue.search(text, start)
        if not next_cue:
            break
        if next_cue.start() >= end or "?" in clause[0][-2:]:
            continue
        if (match := opening.match(text, start, end)) and not names_another(text, match):
            found.append(match)
        found += anywhere.finditer(text, start, end)
    return [Statement("bot", *match.span()) for match in found if not is_denied(text, match)]


def names_another(text: str, match: re.Match[str]) -> bool:
    before = ACCOUNT_BEFORE.search(text, max(match.start() - 2 * CONTEXT, 0), match.start())
    return bool(before or ACCOUNT_AFTER.match(text, match.end()))


def is_denied(text: str, match: re.Match[str]) -> bool:
    """`match.pos` and `match.endpos` are the bounds of the clause."""
    reach = max(match.pos, match.start() - CONTEXT)
    reach = max(reach, text.rfind(",", reach, match.start()))
    return bool(
        patterns().denial_before.search(text, reach, match.start())
        or patterns().denial_after.match(text, match.end(), match.endpos)
    )
