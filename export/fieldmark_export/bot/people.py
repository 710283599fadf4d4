"""Ordinary people, whom the bot sets lack: their humans are famous or unusual.

No set has an ordinary person's whole profile. Left so, a whole profile would never look
ordinary, so each borrows its missing fields from an account of about its own size.
"""

from bisect import bisect
from collections.abc import Callable, Sequence
from random import Random

from fieldmark_client import Account
from fieldmark_export.examples import Example

NEIGHBOURS = 25


class Donors:
    def __init__(self, examples: Sequence[Example], size: Callable[[Account], int]) -> None:
        self._size = size
        self._accounts = sorted((example.account for example in examples), key=size)

    def near(self, account: Account, random: Random) -> Account:
        place = bisect(self._accounts, self._size(account), key=self._size)
        return random.choice(self._accounts[max(place - NEIGHBOURS, 0) : place + NEIGHBOURS])


def completed_people(
    people: Sequence[Example], humans: Sequence[Example], random: Random
) -> list[Example]:
    """Humanizr's people gain an age, CrowdFlower's a name and followers, and all gain lists."""
    humanizr = [person for person in people if person.source == "humanizr"]
    crowdflower = [person for person in people if person.source == "crowdflower"]
    dated = Donors(crowdflower, lambda account: account.post_count)
    followed = Donors(humanizr, lambda account: account.post_count)
    listed = Donors(humans, lambda account: account.followers)

    def borrow(person: Example, donors: Donors, *fields: str) -> Example:
        donor = donors.near(person.account, random)
        return person.edited(**{field: getattr(donor, field) for field in fields})

    completed = [borrow(person, dated, "created_at", "observed_at") for person in humanizr]
    completed += [borrow(each, followed, "name", "followers", "following") for each in crowdflower]
    return [borrow(person, listed, "listed_count") for person in completed]
