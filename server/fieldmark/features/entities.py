"""Decode the HTML character references that networks leave in text, such as `&amp;`."""

import html
import re
from functools import lru_cache

# Longer numbers stay as text: `html.unescape` raises on one of thousands of digits.
REFERENCE = re.compile(
    r"(&(?:#[0-9]{1,32}+(?![0-9])|#[xX][0-9a-fA-F]{1,32}+(?![0-9a-fA-F])|[A-Za-z][A-Za-z0-9]{1,31});?)"
)
decode_reference = lru_cache(maxsize=4096)(html.unescape)


def unescape(text: str) -> str:
    """`html.unescape`, without a Python call for each `&`."""
    if "&" not in text:
        return text
    parts = REFERENCE.split(text)
    parts[1::2] = map(decode_reference, parts[1::2])
    return "".join(parts)
