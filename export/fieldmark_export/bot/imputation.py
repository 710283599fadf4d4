"""Impute ordinary people's missing fields, from accounts of about the same size.

The bot sets' humans are famous or unusual, and no set has an ordinary person's whole profile.
Without imputation, a model would learn that a whole profile is never an ordinary person's.
"""

from bisect import bisect
from collections.abc import Callable, Sequence
from random import Random

from fieldmark_client import Account
from fieldmark_export.examples import Example

NEIGHBOURS = 25


class NearestAccounts:
    def __init__(self, examples: Sequence[Example], size: Callable[[Account], int]) -> None:
        self._size = size
        self._accounts = sorted((example.account for example in examples), key=size)

    def sample_near(self, account: Account, random: Random) -> Account:
        place = bisect(self._accounts, self._size(account), key=self._size)
        return random.choice(self._accounts[max(place - NEIGHBOURS, 0) : place + NEIGHBOURS])


def impute_profiles(
    people: Sequence[Example], humans: Sequence[Example], random: Random
) -> list[Example]:
    """Imputes Humanizr's dates, CrowdFlower's names and followers, and every `listed_count`."""
    humanizr = [person for person in people if person.source == "humanizr"]
    crowdflower = [person for person in people if person.source == "crowdflower"]
    with_dates = NearestAccounts(crowdflower, lambda account: account.post_count)
    with_followers = NearestAccounts(humanizr, lambda account: account.post_count)
    with_lists = NearestAccounts(humans, lambda account: account.followers)

    def impute(person: Example, neighbours: NearestAccounts, *fields: str) -> Example:
        neighbour = neighbours.sample_near(person.account, random)
        return person.edited(**{field: getattr(neighbour, field) for field in fields})

    imputed = [impute(person, with_dates, "created_at", "observed_at") for person in humanizr]
    imputed += [
        impute(each, with_followers, "name", "followers", "following") for each in crowdflower
    ]
    return [impute(person, with_lists, "listed_count") for person in imputed]
