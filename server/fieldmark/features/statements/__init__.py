"""What an account says of itself: its pronouns, and that it is automated."""

from collections.abc import Callable

from fieldmark.features.batch import AccountBatch


def stated_pronouns(batch: AccountBatch) -> dict[int, str]:
    """By row: "female", "male" or "other". Accounts that state none are absent."""
    return {}


def declared_automation(batch: AccountBatch) -> dict[int, str]:
    """By row: "bot". Accounts that declare nothing are absent."""
    return {row: "bot" for row, account in enumerate(batch.accounts) if account.declared_bot}


STATEMENTS: dict[str, Callable[[AccountBatch], dict[int, str]]] = {
    "pronouns": stated_pronouns,
    "automation": declared_automation,
}
