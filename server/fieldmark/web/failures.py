"""Errors as the page gets them: with a code, and with advice that names the page's controls."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from graphql import GraphQLError

from fieldmark.api.pages import LookupFailed
from fieldmark.common.errors import FieldmarkError, InvalidInput, ServerDown
from fieldmark_client import RequestError

# The readers' advice names command-line options.
CORRECTIONS = {
    r"name its encoding, as in --encoding .*": "choose its encoding {where}",
    r"give --date-order .*(?:mdy|ymd)": "choose the order of dates {where}",
    r"name its field with --column": "choose its field {where}",
    r"name its columns with --column": "say {where} what its columns hold",
    r"Name one with --column, .*": "Say {where} what its columns hold",
    r"Name other fields as in --column .*": "If it has columns, say {where} what they hold",
    r"--column takes FIELD=NAME, with a field such as": "the fields include",
    r"with --per author, its profiles are too": "to use its profiles too, choose {where} that an "
    "account is an author",
    r"--counted-at:": "the time of counting:",
}
OTHER_ADVICE = {
    r"give its folder as --avatars, .*": "to classify it, add it under “Describe a profile”",
    r"give --counted-at": "give that time {where}",
    r"\. For an earlier one, .*`": "",
    r"--column (\w+)=0": r"the column for \1 is 0",
}


class BadField(InvalidInput):
    """An error in one of a form's fields, beside which the page shows it."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


def for_the_page(message: str, where: str = "below") -> str:
    for advice, replacement in (CORRECTIONS | OTHER_ADVICE).items():
        message = re.sub(advice, replacement.format(where=where), message)
    return message


def asks_for_correction(message: str) -> bool:
    return any(re.search(advice, message) for advice in CORRECTIONS)


def code_of(error: Exception) -> str:
    if isinstance(error, LookupFailed):
        return error.code
    if isinstance(error, ServerDown | RequestError):
        return "SERVER_DOWN"
    return "BAD_INPUT" if isinstance(error, FieldmarkError) else "INTERNAL"


@contextmanager
def graphql_errors() -> Iterator[None]:
    """Turn an error that the user can put right into a GraphQL error with its code."""
    try:
        yield
    except (FieldmarkError, RequestError) as error:
        about = {"field": error.field} if isinstance(error, BadField) else {}
        extensions = {"code": code_of(error)} | about
        raise GraphQLError(for_the_page(str(error)), extensions=extensions) from None
