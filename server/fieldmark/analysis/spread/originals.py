"""What a reshare tells of its original, for dumps that do not hold the original itself."""

import re
from html import unescape
from typing import NamedTuple

from fieldmark.readers.observations.observation import UNLINKED, Posting

QUOTED = re.compile(r"RT (@[\w.@-]*\w):? ?(.*)", re.DOTALL)
BLUESKY_AUTHOR = re.compile(r"at://(did:[^/]+)/")
EXCERPT = 140
MIN_TEXT_COMPARED, TEXT_COMPARED = 30, 80  # Characters. X cuts the rest of a reshare's text.
# X's ids have started with their time, in milliseconds since this one, since November 2010.
X_EPOCH, X_TIME_SHIFT = 1_288_834_974.657, 22
DAY = 86_400


class Original(NamedTuple):
    key: str  # Its id, or else its `text_key`, or "".
    authors: tuple[str, ...]  # Those of its author's id and "@handle" that are known.
    text: str


def original_of(reshare: Posting) -> Original:
    authors, text = list(reshare.original_author), reshare.text
    if found := BLUESKY_AUTHOR.match(reshare.reshare_of):
        authors.append(found[1])
    if found := QUOTED.match(text):
        authors.append(found[1].casefold())
        text = found[2]
    key = "" if reshare.reshare_of == UNLINKED else reshare.reshare_of
    if not key and authors and text:
        key = text_key(authors[-1], text)
    return Original(key, tuple(authors), text)


def text_key(author: str, text: str) -> str:
    """What a post and its reshares share, however a tool wrote their spaces and entities."""
    return f"{author}: {' '.join(unescape(text[:EXCERPT]).split())[:TEXT_COMPARED].strip()}"


def before_link(key: str) -> str:
    """A `text_key` up to its link, if that tells the post. A typed reshare gets a new link."""
    start = key.partition(" http")[0]
    return start if len(start.partition(": ")[2]) >= MIN_TEXT_COMPARED else key


def time_of_original(reshare: Posting) -> float | None:
    """The original's time, from its id, if the reshare's own id and time show that they are X's."""
    own, original = x_time(reshare.id), x_time(reshare.reshare_of)
    if not (own and original and reshare.created_at and original <= own):
        return None
    # A table's times may be in any zone, so the result is relative to the reshare's.
    is_x = abs(own - reshare.created_at) < DAY
    return reshare.created_at - (own - original) if is_x else None


def x_time(post_id: str) -> float | None:
    is_recent = post_id.isascii() and post_id.isdecimal() and 15 < len(post_id) < 20
    return X_EPOCH + (int(post_id) >> X_TIME_SHIFT) / 1000 if is_recent else None
