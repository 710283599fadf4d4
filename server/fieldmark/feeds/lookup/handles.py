"""Tell a handle's network from its form."""

import re
from typing import Literal, NamedTuple

from fieldmark.feeds.lookup.errors import BadHandle

HOST = r"(?P<host>(?:[a-z0-9][a-z0-9-]{0,62}\.){1,10}[a-z][a-z0-9-]{1,62})"
WEB = r"(?:https?://)?"
BLUESKY = rf"(?:@|{WEB}bsky\.app/profile/)?"
NAME = r"(?P<name>\w[\w.-]{0,99})"
SERVER = HOST.replace("?P<host>", "?:")
Network = Literal["bluesky", "mastodon", "x"]
FORMS: tuple[tuple[Network, str], ...] = (
    ("bluesky", rf"{BLUESKY}(?P<name>did:(?:plc|web):[a-z0-9.-]{{1,250}})"),
    ("bluesky", rf"{BLUESKY}(?P<name>{HOST})"),
    ("mastodon", rf"(?:@|{WEB}{SERVER}/(?:web/|deck/)?@)?{NAME}@{HOST}"),  # As any server shows it.
    ("mastodon", rf"{WEB}{HOST}/(?:(?:web/|deck/)?@|users/){NAME}"),
    ("x", rf"(?:@|{WEB}(?:www\.|mobile\.)?(?:x|twitter)\.com/@?(?!i$))?(?P<name>\w{{1,15}})"),
)
# A page under a profile's: one of its posts, or a tab.
INNER_PAGE = re.compile(
    r"(/[^/]+)/(?:(?:status|statuses|post)/.+|\d+|with_replies|media|followers|following)$"
)
# On another site, the name is the part that starts with @, or else the last.
LINK = re.compile(rf"{WEB}{HOST}/(?:@(?P<marked>[^/\s]+)\S*|(?:\S*/)?(?P<last>[^/\s]+))", re.I)
KNOWN_SITE = re.compile(r"(?:\w+\.)?(?:x\.com|twitter\.com|t\.co|bsky\.app)", re.IGNORECASE)
NOT_PROFILES = ("home", "explore", "search", "watch", "profile.php")
OLD_X_LINK = re.compile(r"/#!/|/intent/\w+\?screen_name=(?=\w+$)")
DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202e\u2066-\u2069]")  # Copied with a handle.


class Handle(NamedTuple):
    network: Network
    name: str
    host: str

    @property
    def address(self) -> str:
        """The name and host, as Mastodon writes them."""
        return f"{self.name}@{self.host}"


def parse_handle(text: str) -> Handle:
    """Read a handle, or the address of a profile's page."""
    if not (handle := as_written(text)):
        raise BadHandle(
            "that is not a handle. Write name.bsky.social, @name@mastodon.example, or @name for X"
        )
    return Handle(handle.network, handle.name.lower(), handle.host.lower())


def handle_in(text: str) -> str | None:
    """The handle in a link to a profile, with its capitals, or None. Other text is kept."""
    plain, handle = without_extras(text), as_written(text)
    if not (link := LINK.fullmatch(plain)):
        return None if "://" in plain else text
    if link["last"] in NOT_PROFILES:
        return None
    if handle and not handle.host.startswith("www."):
        is_id = handle.name.startswith("did:")
        return None if is_id else handle.address if handle.network == "mastodon" else handle.name
    return None if KNOWN_SITE.fullmatch(link["host"]) else link["marked"] or link["last"]


def as_written(text: str) -> Handle | None:
    plain = without_extras(text)
    for network, form in FORMS:
        if found := re.fullmatch(form, plain, re.ASCII | re.IGNORECASE):
            return Handle(network, found["name"], found.groupdict().get("host", ""))
    return None


def without_extras(text: str) -> str:
    plain = DIRECTION_MARKS.sub("", text[:600]).strip().strip("<>").lstrip("'")
    plain = OLD_X_LINK.sub("/", plain)
    plain = re.split("[?#]", plain)[0].rstrip("/")
    scheme, _, address = plain.rpartition("://")
    return f"{scheme}://" * bool(scheme) + INNER_PAGE.sub(r"\1", address)
