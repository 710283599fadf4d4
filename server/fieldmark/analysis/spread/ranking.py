"""Rank accounts by total influence, and say what each total is made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isclose

from fieldmark.analysis.spread.cascades import owner_of
from fieldmark.diffusion import Cascade, account_influence
from fieldmark.diffusion.sampled import known_size


@dataclass(slots=True)
class Reach:
    """An account's influence. What the total holds beyond the counts comes from its reshares."""

    total: float
    mean: float
    events: int
    originals: int = 0
    reshares: int = 0  # Of its originals, in the data.
    unseen: int = 0  # Those that the network states besides.

    @property
    def adds_up(self) -> bool:
        """Whether the total is the mean over all events, with the unseen reshares."""
        return isclose(self.mean * self.events + self.unseen, self.total)


def reach_by_user(cascades: Sequence[Cascade]) -> dict[str, Reach]:
    """Each account that has an event, the highest total first."""
    found = {
        each.user_id: Reach(each.total_influence, each.influence, each.events)
        for each in account_influence(cascades)
    }
    for cascade in cascades:
        if reach := found.get(owner_of(cascade)):
            reach.originals += 1
            reach.reshares += len(cascade) - 1
            reach.unseen += round(known_size(cascade)) - len(cascade)
    return found
