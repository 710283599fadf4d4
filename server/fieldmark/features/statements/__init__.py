"""What an account says of itself: its pronouns, and that it is automated."""

import html
from collections.abc import Callable, Iterator

from fieldmark.features.alphabet import LATEST
from fieldmark.features.batch import AccountBatch, field_tokens
from fieldmark.features.statements.automation import declarations_in_bio, find_automation_in_name
from fieldmark.features.statements.folding import FoldedText
from fieldmark.features.statements.prefilter import (
    texts_with_automation_cues,
    texts_with_pronoun_cues,
)
from fieldmark.features.statements.pronouns import combined, find_pronouns
from fieldmark.features.tokens import Tokens, tokenise

Prefilter = Callable[[Tokens], list[int]]


def stated_pronouns(batch: AccountBatch) -> dict[int, str]:
    """By row: "female", "male" or "other". Accounts that state none are absent."""
    genders: dict[int, set[str]] = {}
    for texts in (candidate_names, candidate_bios):
        for row, text in texts(batch, texts_with_pronoun_cues):
            for statement in find_pronouns(text):
                genders.setdefault(row, set()).add(statement.value)
    return {row: combined(own) for row, own in genders.items()}


def declared_automation(batch: AccountBatch) -> dict[int, str]:
    """By row: "bot". Accounts that declare nothing are absent."""
    declared = {row: "bot" for row, account in enumerate(batch.accounts) if account.declared_bot}
    for texts, find in (
        (candidate_names, find_automation_in_name),
        (candidate_bios, declarations_in_bio),
    ):
        for row, text in texts(batch, texts_with_automation_cues):
            if row not in declared and any(find(text)):
                declared[row] = "bot"
    return declared


def candidate_names(batch: AccountBatch, prefilter: Prefilter) -> Iterator[tuple[int, FoldedText]]:
    for row in prefilter(batch.once(whole_name_tokens)):
        yield row, FoldedText(batch.accounts[row].name)


def whole_name_tokens(batch: AccountBatch) -> Tokens:
    """The models' tokens of a name leave out emoji codes, such as `:she_her:` and `:bot:`."""
    return tokenise([account.name for account in batch.accounts])


def candidate_bios(batch: AccountBatch, prefilter: Prefilter) -> Iterator[tuple[int, FoldedText]]:
    for row in prefilter(batch.with_alphabet(LATEST).once(field_tokens, "description").tokens):
        yield row, FoldedText(html.unescape(batch.accounts[row].description))


STATEMENTS: dict[str, Callable[[AccountBatch], dict[int, str]]] = {
    "pronouns": stated_pronouns,
    "automation": declared_automation,
}
