"""Mastodon's accounts and statuses."""

from html.parser import HTMLParser
from typing import Any

from fieldmark.readers.sightings import Posting, Profile, Sighting, with_original
from fieldmark.readers.values import Json, count_of, dig, id_of, plain_fields, text_of, time_of

MASTODON = "mastodon"
BLOCKS = {"p", "li", "blockquote", "pre", "h1", "h2", "h3", "h4", "h5", "h6"}


class Text(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []

    def handle_data(self, data: str) -> None:
        self.parts.append(data)

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        if tag == "br":
            self.parts.append("\n")
        elif tag in BLOCKS and self.parts:
            self.parts.append("\n\n")


def plain_text(html: Any) -> str:
    text = Text()
    try:
        text.feed(text_of(html))
        text.close()
    except AssertionError:  # How the parser refuses a broken declaration.
        raise ValueError("its HTML is malformed") from None
    return "".join(text.parts).strip()


def is_account(record: Json) -> bool:
    return "acct" in record


def account_sightings(account: Json) -> list[Sighting]:
    return keyed([Sighting(MASTODON, profile_of(account), fields=plain_fields(account))])


def is_status(record: Json) -> bool:
    return dig(record, "account", "acct") is not None and "content" in record


def status_sightings(status: Json) -> list[Sighting]:
    original = authored(status["reblog"]) if status.get("reblog") else None
    return keyed(with_original(MASTODON, *authored(status), original))


def keyed(sightings: list[Sighting]) -> list[Sighting]:
    """An id is unique only on the server that gave it."""
    for sighting in sightings:
        sighting.key = f"{sighting.profile.id} {sighting.profile.screen_name}"
    return sightings


def authored(status: Json) -> tuple[Profile, Posting]:
    parts = text_of(status.get("spoiler_text")), plain_text(status.get("content"))
    posting = Posting(
        id_of(status.get("id")),
        "\n\n".join(filter(None, parts)),
        time_of(status.get("created_at")),
        reshares=count_of(status.get("reblogs_count")),
    )
    return profile_of(status.get("account") or {}), posting


def profile_of(account: Json) -> Profile:
    return Profile(
        id_of(account.get("id")),
        text_of(account.get("acct")),
        text_of(account.get("display_name")),
        plain_text(account.get("note")),
        count_of(account.get("followers_count")),
        count_of(account.get("following_count")),
        count_of(account.get("statuses_count")),
        created_at=time_of(account.get("created_at")),
    )
