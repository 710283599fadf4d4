"""The archive that X gives an account's owner. Its private parts are never opened."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from fieldmark.readers.formats import twitter_v1
from fieldmark.readers.formats.profile_flags import is_default_picture
from fieldmark.readers.formats.values import Json, dig, id_of, text_of, time_of
from fieldmark.readers.gathering.observations import Observation, Profile
from fieldmark.readers.sources import Location, read_picture

POSTS_FILE = re.compile(r"(?:community-)?tweets?(?:-part\d+)?\.js")

ReadPart = Callable[[Location], Iterator[Json]]


def data_folder(folder: Location) -> Location | None:
    return next(
        (each for each in (folder / "data", folder) if (each / "account.js").is_file()), None
    )


def owner_of(data: Location | None, read_part: ReadPart) -> Profile:
    """Without the archive's other files, a file of posts has an owner with no profile."""
    if data is None:
        return Profile()

    def part(name: str) -> Iterator[Any]:
        if (file := data / f"{name}.js").is_file():
            yield from (record.get(name) for record in read_part(file))

    account, profile = (next(part(name), None) for name in ("account", "profile"))
    owner = id_of(dig(account, "accountId"))
    picture = text_of(dig(profile, "avatarMediaUrl")).rpartition("/")[2]
    avatar = data / "profile_media" / f"{owner}-{picture}"
    is_default = is_default_picture(picture)
    return Profile(
        owner,
        text_of(dig(account, "username")),
        text_of(dig(account, "accountDisplayName")),
        text_of(dig(profile, "description", "bio")),
        # Empty files stand for parts that were left out, as well as for none.
        followers=sum(1 for _ in part("follower")) or None,
        following=sum(1 for _ in part("following")) or None,
        created_at=time_of(dig(account, "createdAt")),
        avatar=read_picture(avatar)
        if owner.isdigit() and avatar.is_file() and not is_default
        else b"",
        has_default_avatar=is_default,
    )


def post_observations(owner: Profile, record: Json) -> list[Observation]:
    tweet = record.get("tweet", record)
    if "full_text" not in tweet:
        raise ValueError("not a post; give the archive's folder or zip")
    observations = twitter_v1.observations_by(owner, tweet)
    observations[0].key = owner.id or "the archive's owner"
    return observations
