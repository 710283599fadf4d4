"""Statements in an account's name or bio: its pronouns, and that it is automated."""

from collections.abc import Callable, Iterable, Iterator

from fieldmark.features.alphabet import LATEST
from fieldmark.features.batch import MAX_NAME_LENGTH, AccountBatch, field_tokens
from fieldmark.features.entities import unescape
from fieldmark.features.statements.automation import declarations_in_bio, find_automation_in_name
from fieldmark.features.statements.folding import FoldedText, Statement
from fieldmark.features.statements.prefilter import (
    texts_with_automation_cues,
    texts_with_pronoun_cues,
)
from fieldmark.features.statements.pronouns import combined, find_pronouns
from fieldmark.features.tokens import Tokens, tokenise

Prefilter = Callable[[Tokens], list[int]]
Finder = Callable[[FoldedText], Iterable[Statement]]

MAX_BIO_LENGTH = 5_000  # Characters within which a statement must start.
MARGIN = 100  # Read past a limit, so that "a botanist" is not cut to "a bot".


def stated_pronouns(batch: AccountBatch) -> dict[int, str]:
    """By row: "female", "male" or "other". Accounts that state none are absent."""
    genders: dict[int, set[str]] = {}
    for search in (search_names, search_bios):
        for row, statements in search(batch, texts_with_pronoun_cues, find_pronouns):
            for statement in statements:
                genders.setdefault(row, set()).add(statement.value)
    return {row: combined(own) for row, own in genders.items()}


def declared_automation(batch: AccountBatch) -> dict[int, str]:
    """By row: "bot". Accounts that declare nothing are absent."""
    declared = {row: "bot" for row, account in enumerate(batch.accounts) if account.declared_bot}
    for search, find in (
        (search_names, find_automation_in_name),
        (search_bios, declarations_in_bio),
    ):
        for row, statements in search(batch, texts_with_automation_cues, find):
            if row not in declared and any(statements):
                declared[row] = "bot"
    return declared


def search_names(
    batch: AccountBatch, prefilter: Prefilter, find: Finder
) -> Iterator[tuple[int, Iterator[Statement]]]:
    for row in prefilter(batch.cached(raw_name_tokens)):
        yield row, statements_within(MAX_NAME_LENGTH, batch.accounts[row].name, find)


def raw_name_tokens(batch: AccountBatch) -> Tokens:
    """The models' tokens of a name leave out emoji codes, such as `:she_her:` and `:bot:`."""
    return tokenise([account.name[: MAX_NAME_LENGTH + MARGIN] for account in batch.accounts])


def search_bios(
    batch: AccountBatch, prefilter: Prefilter, find: Finder
) -> Iterator[tuple[int, Iterator[Statement]]]:
    for row in prefilter(batch.with_alphabet(LATEST).cached(field_tokens, "description").tokens):
        bio = unescape(batch.accounts[row].description)
        yield row, statements_within(MAX_BIO_LENGTH, bio, find)


def statements_within(limit: int, text: str, find: Finder) -> Iterator[Statement]:
    folded = FoldedText(text[: limit + MARGIN])
    for statement in find(folded):
        if len(text) <= limit or folded.source_span(statement.start, statement.end)[0] < limit:
            yield statement


STATEMENTS: dict[str, Callable[[AccountBatch], dict[int, str]]] = {
    "pronouns": stated_pronouns,
    "automation": declared_automation,
}
