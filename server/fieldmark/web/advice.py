"""The readers' advice names command-line options. This gives it in terms of the page's controls."""

import re

ON_THE_PAGE = {
    r"name its encoding, as in --encoding .*": "choose its encoding below",
    r"give --date-order dmy or mdy": "choose the order of dates below",
    r"name its field with --column": "choose its field below",
    r"name its columns with --column": "say below what its columns hold",
    r"Name one with --column, .*": "Say below what its columns hold",
    r"Name other fields as in --column .*": "If it has columns, say below what they hold",
    r"--column takes FIELD=NAME, with a field such as": "the fields include",
    r"with --per author, its profiles are too": "to use its profiles too, choose below that an "
    "account is an author",
    r"give its folder as --avatars, .*": "to classify it, add it under “Describe a profile”",
}


def for_the_page(message: str) -> str:
    for advice, replacement in ON_THE_PAGE.items():
        message = re.sub(advice, replacement, message)
    return message
