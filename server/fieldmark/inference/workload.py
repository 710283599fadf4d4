"""What accounts cost to classify."""

from collections.abc import Iterable, Iterator

from fieldmark_client.v1.classifier_pb2 import Account

# Costs are rough microseconds of one core. Only their ratios matter.
ACCOUNT_COST, POST_COST, PICTURE_COST = 100, 8, 3_000
PICTURE_BYTES_PER_COST = 64
BATCH_COST = 25_000


def cost_of(account: Account) -> int:
    cost = ACCOUNT_COST + POST_COST * len(account.posts)
    if size := len(account.avatar):
        cost += PICTURE_COST + size // PICTURE_BYTES_PER_COST
    return cost


def split_by_cost(accounts: Iterable[Account]) -> Iterator[tuple[list[Account], int]]:
    """Runs of accounts, each with its cost, which passes `BATCH_COST` only for a lone account."""
    run: list[Account] = []
    total = 0
    for account in accounts:
        cost = cost_of(account)
        if run and total + cost > BATCH_COST:
            yield run, total
            run, total = [], 0
        run.append(account)
        total += cost
    if run:
        yield run, total
