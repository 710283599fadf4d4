"""Link reshares to their originals, which other authors hold."""

from collections.abc import Iterator
from typing import Protocol

from msgspec.structs import replace

from fieldmark.readers.accounts.merging import Author
from fieldmark.readers.accounts.spool import Spool
from fieldmark.readers.observations.observation import Posting

# With a post's id, each makes the key of a fact.
TEXT, RESHARED, DELETED = "text of ", "reshared ", "deleted "


class Links(Protocol):
    """What all the authors together tell of a post, by its id."""

    has_deletions: bool  # Whether a deleted post may be held under another author than its notice.

    def is_deleted(self, post_id: str) -> bool: ...

    def is_reshared(self, post_id: str) -> bool: ...

    def original_text(self, post_id: str) -> str: ...


class SpooledLinks(Spool):
    """`Links` over rows of facts. Where two facts disagree, the earlier author's stands."""

    has_deletions = False

    def is_deleted(self, post_id: str) -> bool:
        return self.first(DELETED + post_id) is not None

    def is_reshared(self, post_id: str) -> bool:
        return self.first(RESHARED + post_id) is not None

    def original_text(self, post_id: str) -> str:
        return (self.first(TEXT + post_id) or b"").decode()


def gives_text(author: Author, posting: Posting) -> bool:
    """Whether a reshare may take its text from this post, if the author is not deleted."""
    is_gone = posting.is_deleted or author.is_void(posting)
    return bool(posting.id) and not (posting.reshare_of or is_gone)


def facts_of(
    author: Author, texts: bool, reshares: bool, deletions: bool
) -> Iterator[tuple[str, bytes]]:
    """What this author tells of posts: its originals' texts, and which it reshared or deleted."""
    if deletions:
        yield from (
            (DELETED + each, b"") for each in filter(author.has_removed, author.noticed_posts())
        )
    if texts and not author.is_deleted:
        for posting in author.all_postings.values():
            if gives_text(author, posting):
                yield TEXT + posting.id, posting.text.encode()
    if reshares:
        for posting in author.postings.values():
            if posting.reshare_of:
                yield RESHARED + posting.reshare_of, b""


def questions_of(author: Author, deletions: bool) -> Iterator[str]:
    """The keys of the facts that `complete` may look up for this author."""
    context = (author.context or {}).values()
    yield from (RESHARED + each.id for each in context)
    postings = (*author.postings.values(), *context)
    yield from (TEXT + each.reshare_of for each in postings if each.needs_original)
    if deletions:
        yield from (DELETED + key for each in postings for key in (each.id, each.reshare_of) if key)


def complete(author: Author, links: Links, is_all_context: bool = False) -> bool:
    """Apply the author's deletions and what others tell. Returns whether it is then an account.

    In an input that has nothing but context, the context itself counts.
    """
    if author.is_deleted:
        return False
    for posting in author.context.values() if author.context else ():
        posting.is_embedded = not is_all_context
    is_account = author.settle(bool if is_all_context else links.is_reshared)
    if links.has_deletions:
        author.postings = {k: p for k, p in author.postings.items() if not links.is_deleted(p.id)}
        is_account = author.is_listed or bool(author.postings)
    if not (is_account or (is_all_context and author.profile.fullness > 1)):
        return False
    for key, posting in author.postings.items():
        text = posting.needs_original and links.original_text(posting.reshare_of)
        if text and not (links.has_deletions and links.is_deleted(posting.reshare_of)):
            author.postings[key] = replace(posting, text=text)
    return True
