"""Influence (Rizoiu, Graham, Zhang, Zhang, Ackland and Xie, ICWSM 2018), exact in linear time.

An event reshares an earlier one with a chance proportional to m^β exp(-θ lag). The later event's
own time cancels out of that, so each event has a fixed weight. When event i arrives, its share q of
all the weight so far is the chance that the next event descends from it. That event then joins
i's subtree with chance q, which leaves the subtree's expected share at q, and so on for all later.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from fieldmark.common.errors import InvalidInput
from fieldmark.diffusion.cascade import Cascade, Floats, Stack, per_cascade
from fieldmark.diffusion.sampled import is_sample, known_size

THETA, BETA = 6.8e-5, 1.0


class AccountInfluence(NamedTuple):
    user_id: str
    influence: float  # The mean over its events.
    events: int
    total_influence: float  # All that descends from any of them, with samples at their stated size.


def descent_probabilities(stack: Stack, theta: float, beta: float) -> Floats:
    if not (0 <= theta <= 1e3 and 0 <= beta <= 1e3):
        raise InvalidInput("theta and beta must be from 0 to 1,000")
    weights = beta * np.log(np.maximum(stack.marks, 1)) + theta * stack.times
    probabilities: Floats = np.exp(weights - np.logaddexp.accumulate(weights, axis=1))
    return probabilities


def subtree_sizes(stack: Stack, theta: float, beta: float) -> Floats:
    later_events = np.arange(stack.times.shape[1] - 1, -1, -1)
    return 1 + descent_probabilities(stack, theta, beta) * later_events


def event_influence(cascade: Cascade, theta: float = THETA, beta: float = BETA) -> Floats:
    """The expected size of each event's subtree, itself included."""
    return subtree_sizes(Stack.of([cascade]), theta, beta).ravel()


def pairwise_influence(
    cascade: Cascade, event: int, theta: float = THETA, beta: float = BETA
) -> Floats:
    """The chance that each event is this one, or descends from it. The root is event 0."""
    if not 0 <= event < len(cascade):
        raise InvalidInput(f"there is no event {event}: they are 0 to {len(cascade) - 1:,}")
    probabilities = np.zeros(len(cascade))
    probabilities[event] = 1
    probabilities[event + 1 :] = descent_probabilities(Stack.of([cascade]), theta, beta)[0, event]
    return probabilities


def without_overlap(users: Iterable[str], sizes: list[float]) -> Iterator[float]:
    """What each event's subtree adds to those of its user's earlier events, which may hold it."""
    held: dict[str, float] = {}  # By user: the chance that the next event descends from it.
    for event, (user, size) in enumerate(zip(users, sizes, strict=False)):
        outside, later = 1 - held.get(user, 0), len(sizes) - 1 - event
        own = (size - 1) / later if event and later else 1
        held[user] = 1 - outside * (1 - own)
        yield outside * size


def account_influence(
    cascades: Iterable[Cascade], theta: float = THETA, beta: float = BETA
) -> list[AccountInfluence]:
    """Rank accounts by their total influence, highest first. Events with no user are left out.

    In the total, a root has its cascade's known size. A sample does not show whom its resharers
    reached, so each of them counts only itself.
    """
    sums: dict[str, list[float]] = defaultdict(lambda: [0, 0, 0])  # Influence, events and total.
    cascades = list(cascades)
    scores = per_cascade(partial(subtree_sizes, theta=theta, beta=beta), cascades)
    for cascade, own in zip(cascades, scores, strict=True):
        influences = own.tolist()
        resharers = [1.0] * len(own) if is_sample(cascade) else influences
        totals = without_overlap(cascade.users, [known_size(cascade), *resharers[1:]])
        for user, influence, total in zip(cascade.users, influences, totals, strict=False):
            summed = sums[user]
            summed[0] += influence
            summed[1] += 1
            summed[2] += total
    accounts = (
        AccountInfluence(user, influence / events, int(events), float(total))
        for user, (influence, events, total) in sums.items()
        if user
    )
    return sorted(accounts, key=lambda account: (-account.total_influence, -account.influence))
