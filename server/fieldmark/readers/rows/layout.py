"""Which column is which field, by the columns' names and a sample of their values."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import regex

from fieldmark.readers.gathering.observations import NETWORK_ID_LENGTH, bare_id
from fieldmark.readers.rows import names
from fieldmark.readers.rows.names import Columns, by_name, compact_name, matching, part_of
from fieldmark.readers.rows.sample import Sample
from fieldmark.readers.tables.cells import (
    FLAGS,
    PRINTED_OBJECT,
    PROFILE_LINK,
    is_rounded,
    parse_id,
)

NOT_IN_HANDLES = regex.compile(r"[\s\p{So}\p{Ps}\p{Pe}&,!|]")
HANDLE_SIGNS = regex.compile(r"^[@a-z]|[\d_]")
CLOCK = regex.compile(r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:\s?[AaPp][Mm])?(?: [A-Z]{3,4})?")
ZONE = regex.compile(r"(?:UTC|GMT)?[+-]\d\d:?\d\d|[A-Z]{3,4}")
KINDS = regex.compile(r"(?i)tweet|post|blog|boost|share|quote|repl|original|mention")


@dataclass
class Layout:
    """A field's value comes from the first of its columns that is not blank."""

    own: Columns
    parts: dict[str, Columns]  # By the keys of `names.PARTS`.
    is_mastodon: bool


def find_layout(columns: Collection[str], given: Mapping[str, str], sample: Sample) -> Layout:
    """`given` has the column for each name that the user set, or "" to leave that field out."""
    chosen = {column for column in given.values() if column in columns}
    present = by_name(column for column in columns if column not in chosen)
    for name, column in given.items():
        if column in chosen:
            present[compact_name(name)] = [column]
    is_mastodon = any(
        acct in present and not others.isdisjoint(present) for acct, others in names.MASTODON_SIGNS
    )
    search = ColumnSearch(sample, chosen, is_mastodon)
    own = search.fields(present)
    if unset := by_name(name for name, column in given.items() if not column):
        for name in search.by_names(unset, "text" in own):
            own.pop(name, None)
    parts = {}
    for part in names.PARTS if "text" in own else ():
        if not (inner := part_of(present, part)):
            continue
        bare = inner.pop("", None)
        if part == "resharer":
            found = search.fields({"user": bare} | inner if bare else inner)
            found = found if "screen_name" in found else {}
        else:
            found = search.fields(inner, is_part=True)
        if found:
            parts[part] = found
    return Layout(own, parts, is_mastodon)


@dataclass
class ColumnSearch:
    sample: Sample
    chosen: set[str]  # By the user, and so not checked.
    is_mastodon: bool

    def fields(self, present: Columns, is_part: bool = False) -> Columns:
        unsure = matching(present, names.OF_UNSURE)
        words = unsure.get("words", [])
        if present.keys() & names.BARE["description"].keys():
            words = [c for c in words if compact_name(c) not in names.VAGUE or c in self.chosen]
        text = matching(present, names.OF_POST).get("text") or self._passing(words, is_wordy)[:1]
        found = self.by_names(present, is_part or bool(text))
        if text:
            found = {name: [c for c in each if c not in text] for name, each in found.items()}
            found = {name: each for name, each in found.items() if each} | {"text": text}
        self._add_authors(found, unsure, is_post=bool(text) and not is_part)
        if text or is_part:
            self._check_post(found, unsure.get("retweet", []))
        return {
            name: [column for column in columns if column in self.chosen] or columns
            for name, columns in found.items()
            if columns
        }

    def by_names(self, present: Columns, is_post: bool) -> Columns:
        owned = matching(present, names.OWNED)
        found = matching(present, names.BARE_BESIDE_POST if is_post else names.BARE)
        if is_post and "followers" in owned:  # The profile has a prefix, so these are the post's.
            found["like_count"] = [c for c in found.get("like_count", ()) if c in self.chosen]
        for name, columns in owned.items():
            found[name] = columns + [each for each in found.get(name, ()) if each in self.chosen]
        if self.is_mastodon:
            found = matching(present, names.OF_MASTODON) | found
            if "declared_bot" in found:
                found.pop("bot", None)
        return found | matching(present, names.OF_POST) if is_post else found

    def _passing(
        self, columns: Sequence[str], test: Callable[[str], object], least: float = 0.5
    ) -> list[str]:
        return [c for c in columns if c in self.chosen or self.sample.share(c, test) > least]

    def _add_authors(self, found: Columns, unsure: Columns, is_post: bool) -> None:
        """A column such as `user_name` may hold ids, handles or display names."""
        has_handle = any(map(self.sample.is_filled, found.get("screen_name", ())))
        for column in unsure.get("author", ()):
            is_username = compact_name(column).endswith("username")
            if column in self.chosen:
                name = "screen_name"
            elif self.sample.share(column, is_network_id) > 0.9 and "id" not in found:
                name = "id"
            elif has_handle and (self.is_mastodon or not is_username):
                continue
            elif has_handle or self.sample.share(column, is_display_name) > 0.1:
                name = "name"
            else:
                name, has_handle = "screen_name", self.sample.is_filled(column)
            found.setdefault(name, []).append(column)
        if "screen_name" in found or "id" in found:
            return
        if links := self._passing(unsure.get("link", []), PROFILE_LINK.match, 0.9):
            found["screen_name"] = links
        elif is_post and (column := found.get("name", [""])[0]) not in ("", *self.chosen):
            has_spaces = self.sample.share(column, is_display_name) > 0.02
            if not has_spaces and self.sample.share(column, HANDLE_SIGNS.search) > 0.25:
                found["screen_name"] = [found["name"].pop(0)]

    def _check_post(self, found: Columns, retweets: Sequence[str]) -> None:
        times = found.get("posted_at", [])
        clocks = [each for each in self._passing(times, CLOCK.fullmatch) if each not in self.chosen]
        found["posted_at"] = [column for column in times if column not in clocks]
        found["clock"] = clocks[:1] if found["posted_at"] else []
        found["zone"] = self._passing(found.get("zone", []), ZONE.fullmatch, 0.9)
        found["kind"] = self._passing(found.get("kind", []), KINDS.search, 0)
        for column in retweets:
            is_count = self.sample.share(column, is_not_flag)
            found.setdefault("reshares" if is_count else "is_reshare", []).append(column)
        ids = [each for each in found.get("post_id", ()) if compact_name(each) in ("id", "idstr")]
        if ids and "id" not in found and self._is_authors_id(ids[0], found):
            found["id"] = ids
            found["post_id"] = [each for each in found["post_id"] if each not in ids]

    def _is_authors_id(self, column: str, found: Columns) -> bool:
        """Whether a plain `id` repeats with other texts, and always with the same author."""
        authors = [found[name][0] for name in ("screen_name", "name") if found.get(name)][:1]
        if not found.get("text") or not (authors or column in self.chosen):
            return False
        return (
            not self.sample.decides(column, found["text"][-1])
            and not self.sample.share(column, is_rounded_id)
            and all(
                self.sample.decides(column, c) and self.sample.decides(c, column) for c in authors
            )
        )


def is_not_flag(cell: str) -> bool:
    return cell.casefold() not in FLAGS


def is_rounded_id(cell: str) -> bool:
    return is_rounded(parse_id(cell))


def is_display_name(cell: str) -> bool:
    return bool(NOT_IN_HANDLES.search(cell)) and not PRINTED_OBJECT.match(cell)


def is_wordy(cell: str) -> bool:
    return (
        not cell.startswith(("{", "["))
        and any(map(str.isalpha, cell))
        and (" " in cell or not cell.isascii())
    )


def is_network_id(cell: str) -> bool:
    found = bare_id(parse_id(cell))
    return found.startswith("did:") or (found.isdecimal() and len(found) >= NETWORK_ID_LENGTH)
