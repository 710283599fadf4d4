"""The form that every network's records are put into, before posts are gathered by author."""

from collections.abc import Iterable
from math import floor, inf
from typing import Any

from msgspec import Struct

from fieldmark_client import Account

# For X, Bluesky and rows. The two networks' ids cannot clash, and a row does not name its network.
DEFAULT_NETWORK = "default"
UNLINKED = "unknown"  # The `reshare_of` of a reshare whose original's id was lost.
NETWORK_ID_LENGTH = 7  # A shorter id may be a row number, which other files reuse.
COPY = "copy"  # Starts the key of an original without an id, which every reshare of it repeats.
NUMBERED = " numbered"  # Ends the key of an author whose id is not its own, such as a row's number.
DROPPED = "dropped "  # With a post's id, the cause of a `Removal` of only that post.

Removal = tuple[str, float, bool]  # Its cause, its time, and False if it undoes an earlier one.
Groups = tuple[tuple[str, str], ...]  # Each is a column that the user groups by, and a value in it.


class Profile(Struct, array_like=True, gc=False):
    id: str = ""
    screen_name: str = ""
    name: str = ""
    description: str = ""
    followers: int | None = None
    following: int | None = None
    post_count: int | None = None
    like_count: int | None = None
    listed_count: int | None = None
    created_at: float | None = None  # Times are seconds since 1970.
    avatar: bytes = b""
    declared_bot: bool | None = None
    has_default_avatar: bool = False  # As its network says.

    @property
    def fullness(self) -> int:
        """Rank the profile, from 0 for an id alone to 3 for one with counts."""
        if self.followers is not None:
            return 3
        return 2 if self.name or self.description else 1 if self.screen_name else 0

    @property
    def handle_key(self) -> str:
        return self.screen_name and f"@{self.screen_name.casefold()}"


class Posting(Struct, array_like=True, gc=False):
    """A post, with more detail than the contract's `Post` holds."""

    id: str
    text: str
    created_at: float | None = None
    reshare_of: str = ""
    reshares: int | None = None  # As the network counted them.
    followers: int | None = None  # Its author's, when it was seen.
    needs_original: bool = False  # A reshare that came without the original's text.
    revised_at: float = 0  # When it was edited or deleted. The latest revision of a post is used.
    is_deleted: bool = False
    original_reshares: int | None = None  # The count on the copy of the original that it carried.
    original_author: tuple[str, ...] = ()  # Its id and "@handle", as far as a row gives them.
    counted_at: float | None = None  # When it was collected, if its record says.
    groups: Groups = ()
    is_embedded: bool = False  # It came only with reshares of it, so it was not itself collected.
    cut_words: str = ""  # Of its original's text, which may hold hashtags that `text` lacks.
    other_ids: tuple[str, ...] = ()  # Those that other servers gave it.

    @property
    def is_reshare(self) -> bool:
        return bool(self.reshare_of) or (self.text.startswith("RT @") and not self.is_embedded)


class Observation(Struct, gc=False):
    """A profile, and perhaps one post, as one input record shows them."""

    profile: Profile
    posting: Posting | None = None
    seen_at: float | None = None
    fields: dict[str, Any] | None = None  # What else a stand-alone record had, such as a label.
    key: str = ""  # Identifies the author, where the id and the handle do not.
    post_key: str = ""  # What copies of the post share, where its id does not tell.
    network: str = DEFAULT_NETWORK  # Ids are unique only within a network.
    is_user_record: bool = False  # Any posting is only the latest status, which came with it.
    is_context: bool = False  # It adds to what others show, and makes no account or post itself.
    is_deleted: bool = False  # The account was deleted at `seen_at`.
    groups: Groups = ()
    erases_profile: bool = False  # Its name and bio were removed at `seen_at`.
    voids_records: bool = False  # Its posts and its profile's record until `seen_at` were removed.
    removal: Removal | None = None  # Of the account or a post, by a notice that can be undone.

    @property
    def is_post(self) -> bool:
        return self.posting is not None and not self.is_user_record

    @property
    def noticed_post(self) -> str:
        """The id of the post that it deletes for good, drops or brings back, if any."""
        if self.removal and self.removal[0].startswith(DROPPED):
            return self.removal[0].removeprefix(DROPPED)
        return self.posting.id if self.posting and self.posting.revised_at == inf else ""

    @property
    def author_key(self) -> str:
        """What an author's observations share, or "" if this one names no author."""
        name = self.key or self.profile.id or self.profile.handle_key
        return name and f"{self.network} {name}"


def bare_id(given: str, least: int = NETWORK_ID_LENGTH) -> str:
    """Strip the letter that keeps an id as text: rtweet's x, or TwiBot's u and t."""
    return (
        given[1:] if given[:1] in "xut" and len(given) > least and given[1:].isdecimal() else given
    )


def content_key(posting: Posting) -> str:
    return f"{posting.id} {posting.created_at} {posting.text}"


def deleted_post(post_id: str, author_id: str = "") -> Observation:
    """A deletion, which outranks every copy of the post, whether it comes before or after.

    If the author is not known, the post's own id stands in for the author's.
    """
    posting = Posting(post_id, "", revised_at=inf, is_deleted=True)
    return Observation(Profile(author_id or post_id), posting)


def with_original(
    author: Profile,
    posting: Posting,
    original: tuple[Profile, Posting] | None = None,
    seen_at: float | None = None,
) -> list[Observation]:
    """Observations of a post. A reshare takes its original's text, and adds that one's author."""
    posting.counted_at, seen_at = seen_at, seen_at or posting.created_at
    observations = [Observation(author, posting, seen_at)]
    if original:
        first_author, first = original
        posting.text = first.text or posting.text
        posting.reshare_of = first.id or UNLINKED
        posting.needs_original = False
        posting.original_reshares, first.counted_at = first.reshares, posting.counted_at
        first.is_embedded = True
        if first_author.id or first_author.screen_name:
            post_key = "" if first.id else COPY + content_key(first)
            observations.append(Observation(first_author, first, seen_at, post_key=post_key))
    return observations


def profile_of(account: Account) -> tuple[Profile, float | None]:
    """An account's profile, and when it was seen."""
    fields = {field.name: value for field, value in account.ListFields()}
    created_at, seen_at = (fields.pop(name, None) for name in ("created_at", "observed_at"))
    profile = Profile(**fields, created_at=created_at and created_at.seconds)
    return profile, seen_at and seen_at.seconds


def account_of(profile: Profile, seen_at: float | None, postings: Iterable[Posting]) -> Account:
    account = Account(
        id=profile.id or profile.screen_name,
        screen_name=profile.screen_name,
        name=profile.name,
        description=profile.description,
        followers=profile.followers,
        following=profile.following,
        post_count=profile.post_count,
        like_count=profile.like_count,
        listed_count=profile.listed_count,
        avatar=profile.avatar,
        declared_bot=profile.declared_bot,
    )
    if profile.created_at is not None:
        account.created_at.seconds = floor(profile.created_at)
    if seen_at is not None:
        account.observed_at.seconds = floor(seen_at)
    add_post = account.posts.add
    for posting in postings:
        post = add_post()  # Keywords would take longer.
        post.id, post.text = posting.id, posting.text
        if posting.reshare_of:
            post.reshare_of = posting.reshare_of
        if posting.created_at is not None:
            post.created_at.seconds = floor(posting.created_at)
    return account
