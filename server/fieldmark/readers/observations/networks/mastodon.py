"""Mastodon's accounts and statuses."""

import re
from html.parser import HTMLParser
from typing import Any

from fieldmark.common.unicode import normalize
from fieldmark.readers.observations.networks import values
from fieldmark.readers.observations.networks.values import Json, dig
from fieldmark.readers.observations.observation import Observation, Posting, Profile, with_original

MASTODON = "mastodon"
BLOCKS = {"p", "li", "blockquote", "pre", "h1", "h2", "h3", "h4", "h5", "h6"}
# The word for pronouns, or its stem. "Pronounced" and "pronunciation" head other fields.
PRONOUNS = re.compile(
    r"pronouns?(?![a-z])|pronom|pronume|\bprns\b|voornaamwoord|fornavn|fornöfn|zaimk|z[áa]j?men"
    r"|zamjenic|névmás|zamir|rhagenw|forainm|izenordain|kata ganti|đại từ|местоимени|займенник"
    r"|αντωνυμ|ضمائر|ضمایر|ضمير|ضمیر|לשון פני|सर्वनाम|สรรพนาม|代名[詞词]|代[詞词]|대명사"
)
FIELD_NAME_READ = 100  # Characters. A longer name is a sentence, not a heading.
# Servers add a link to a quoted post, for apps that cannot show quotes. The author did not type it.
QUOTE_CLASSES = {"quote-inline", "reference-link-inline"}
UNMARKED_QUOTE = re.compile(r"\n\nRE: https?://\S+\Z")  # Misskey's, until 2025.
LONG_REFERENCE = re.compile(r"&(?=#\d{33})")  # The parser raises on thousands of digits.


class Text(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.hidden: list[str] = []  # The open tags of a quote's link.

    def handle_data(self, data: str) -> None:
        if not self.hidden:
            self.parts.append(data)

    def handle_endtag(self, tag: str) -> None:
        if self.hidden and tag == self.hidden[-1]:
            self.hidden.pop()

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        if self.hidden or QUOTE_CLASSES.intersection((dict(attrs).get("class") or "").split()):
            self.hidden += [tag] if tag in ("p", "span") else []
        elif tag == "br":
            self.parts.append("\n")
        elif tag in BLOCKS and self.parts:
            self.parts.append("\n\n")


def plain_text(html: Any) -> str:
    text = Text()
    try:
        text.feed(LONG_REFERENCE.sub("&amp;", values.text_of(html)))
        text.close()
    except AssertionError:  # How the parser refuses a broken declaration.
        raise ValueError("its HTML is malformed") from None
    return "".join(text.parts).strip()


def post_text(warning: Any, html: Any) -> str:
    return "\n\n".join(
        filter(None, (values.text_of(warning), UNMARKED_QUOTE.sub("", plain_text(html))))
    )


def is_account(record: Json) -> bool:
    return "acct" in record


def account_observations(account: Json) -> list[Observation]:
    seen = Observation(profile_of(account), fields=values.plain_fields(account))
    return with_keys([seen], [{"account": account}])


def is_status(record: Json) -> bool:
    return dig(record, "account", "acct") is not None and "content" in record


def status_observations(status: Json) -> list[Observation]:
    if status.get("visibility") == "direct":  # A private message.
        return []
    original = profile_and_posting(status["reblog"]) if status.get("reblog") else None
    observations = with_original(*profile_and_posting(status), original)
    return with_keys(observations, [status, status.get("reblog")])


def with_keys(observations: list[Observation], statuses: list[Any]) -> list[Observation]:
    """Key authors and posts by their addresses, since each server gives them ids of its own."""
    for observation, status in zip(observations, statuses, strict=False):
        profile, address = observation.profile, values.text_of(dig(status, "account", "url"))
        observation.network = MASTODON
        observation.key = address or f"{profile.id} {profile.screen_name}"
        observation.post_key = values.text_of(status.get("uri")) or observation.post_key
    return observations


def profile_and_posting(status: Json) -> tuple[Profile, Posting]:
    posting = Posting(
        values.id_of(status.get("id")),
        post_text(status.get("spoiler_text"), status.get("content")),
        values.time_of(status.get("created_at")),
        reshares=values.count_of(status.get("reblogs_count")),
    )
    return profile_of(status.get("account") or {}), posting


def profile_of(account: Json) -> Profile:
    return Profile(
        values.id_of(account.get("id")),
        values.text_of(account.get("acct")),
        values.text_of(account.get("display_name")),
        values.with_pronouns(plain_text(account.get("note")), find_pronouns(account.get("fields"))),
        values.count_of(account.get("followers_count")),
        values.count_of(account.get("following_count")),
        values.count_of(account.get("statuses_count")),
        created_at=values.time_of(account.get("created_at")),
        declared_bot=values.flag_of(account.get("bot")),
        has_default_avatar=values.is_default_picture(
            account.get("avatar_static") or account.get("avatar")
        ),
    )


def find_pronouns(fields: Any) -> str:
    """Find the pronouns in a profile's fields, whose names may be in any language or style."""
    found = []
    for field in fields if isinstance(fields, list) else ():
        name = str(dig(field, "name"))[:FIELD_NAME_READ]
        if PRONOUNS.search(normalize("NFKC", name).casefold()):
            found.append(plain_text(field.get("value")))
    return ", ".join(filter(None, found))
