"""Tell tables of accounts and posts from others in the same workbook, database or folder."""

import re
from collections.abc import Collection

from fieldmark.readers.log import ReadLog
from fieldmark.readers.observations.rows import names
from fieldmark.readers.records.header import IsKnown
from fieldmark.readers.records.table import Table

OF_OTHERS = re.compile(
    r"(?i)mention|hashtag|^(?:places?|search(?:es)?|urls?|media|quer(?:y|ies)|logs?)$"
)
OF_PEOPLE = re.compile(r"(?i)user|account|author|profile|people")
OF_POSTS = re.compile(r"(?i)post|tweet|status|toot|message|comment")
RESULT_COLUMNS = {"id", "screen_name", "notes", "posts", "key", "deleted", "no_profile"}


def main_tables(
    tables: list[Table], is_known: IsKnown, is_named: IsKnown, log: ReadLog
) -> list[Table]:
    """The tables that plainly hold accounts or posts, or else all that have a known column."""

    def is_main(table: Table) -> bool:
        signs = names.IDENTIFYING if OF_PEOPLE.search(title_of(table)) else names.TELLING
        if not OF_POSTS.search(title_of(table)):
            signs = signs - names.VAGUE_WORDS
        has_sign = any(is_named(c) or names.compact_name(c) in signs for c in table.columns)
        return has_sign and not OF_OTHERS.search(title_of(table))

    known = [each for each in tables if any(is_known(c) or is_named(c) for c in each.columns)]
    main = list(filter(is_main, known)) or known
    read = {table.name for table in main}
    if main and (others := [title_of(table) for table in tables if table.name not in read]):
        file = main[0].name.rpartition("[")[0]
        log.note(f"{file}: these seem to hold no accounts or posts: {', '.join(others)[:500]}")
        log.passed_over += [table.name for table in tables if not any(table is k for k in known)]
    return main


def are_results(columns: Collection[str]) -> bool:
    """Whether these are the columns of `classify` or `stream`, with none of the user's own."""
    models = tuple(f"{name}_" for name in columns if f"{name}_reason" in columns)
    others = {name for name in columns if not f"{name}_".startswith(models)}
    has_scores = len(columns) - len(others) > 2 * len(models)  # More than labels and reasons.
    return has_scores and "notes" in others and others <= RESULT_COLUMNS


def title_of(table: Table) -> str:
    return table.name.rpartition("[")[2].removesuffix("]")
