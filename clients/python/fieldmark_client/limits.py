"""The limits on one account. The client and the server check them with the same functions."""

from fieldmark_client.messages import MAX_POSTS, MAX_TEXT, MAX_TEXT_BYTES
from fieldmark_client.v1.classifier_pb2 import Account

# No account of this size can pass a limit: a post takes two bytes or more, and a character one.
SMALL_ACCOUNT_BYTES = min(2 * MAX_POSTS, MAX_TEXT, MAX_TEXT_BYTES)


def limit_exceeded(account: Account, size: int) -> str | None:
    """The error message if the account is past a limit. `size` is its serialised size."""
    if size <= SMALL_ACCOUNT_BYTES:
        return None
    if message := too_many_posts(len(account.posts)):
        return message
    text_bytes = size - len(account.avatar)
    if text_bytes > MAX_TEXT_BYTES:
        return f"{text_bytes:,} bytes without the avatar; the most is {MAX_TEXT_BYTES:,}"
    if text_bytes > MAX_TEXT:
        texts = [account.name, account.screen_name, account.description]
        longest = max(map(len, texts + [post.text for post in account.posts]))
        if longest > MAX_TEXT:
            return f"a text of {longest:,} characters; the most is {MAX_TEXT:,}"
    return None


def too_many_posts(count: int) -> str | None:
    """The error message if `count` is past the limit, for callers that count before parsing."""
    return f"{count:,} posts; the most is {MAX_POSTS:,}" if count > MAX_POSTS else None
