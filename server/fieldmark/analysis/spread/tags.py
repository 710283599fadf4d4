"""Find the hashtags in a post."""

from functools import lru_cache

import regex

from fieldmark.common.unicode import normalize
from fieldmark.readers.observations.observation import Posting

# Not within a link or an HTML entity, and not digits alone. `regex` counts accents as \w.
TAGS = regex.compile(r"https?://\S+|(?<![\w&])(?:@\w|#(?=\d*+\w)\w+(?:[·・׳״־]\w+)*)")


def tags_of(posting: Posting) -> tuple[tuple[str, ...], int, int]:
    return find_tags(f"{posting.text} {posting.cut_words}" if posting.cut_words else posting.text)


@lru_cache(maxsize=4096)  # Reshares repeat their originals.
def find_tags(text: str) -> tuple[tuple[str, ...], int, int]:
    """A text's distinct hashtags in lower case, and how many links and mentions it has."""
    if "#" not in text and "＃" not in text:
        return (), 0, 0
    # The pattern is slow, so it sees only likely words. It would take an emoji's mark for a letter.
    words = normalize("NFKC", text).replace("\ufe0f", " ").split()
    if text.endswith("…") and text.startswith("RT @"):
        words.pop()  # X cuts a reshare's text in the middle of a word.
    likely = " ".join([word for word in words if "#" in word or "@" in word or "://" in word])
    found = TAGS.findall(likely, concurrent=False)  # Or each call waits to get the GIL back.
    starts = [tag[0] for tag in found]
    hashtags = dict.fromkeys(tag[1:].replace("İ", "i").lower() for tag in found if tag[0] == "#")
    return tuple(hashtags), starts.count("h"), starts.count("@")
