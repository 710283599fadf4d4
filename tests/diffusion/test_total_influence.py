"""An account's total influence counts each event once, however many of its own lie above it."""

from itertools import product

import numpy as np
import pytest

from fieldmark.diffusion import Cascade, account_influence


def test_a_total_is_the_mean_over_every_tree_of_the_events_below_an_account():
    users, followers = "ababcb", np.array([5, 40, 9, 3, 20, 7])
    expected = dict.fromkeys(users, 0)
    for parents in product(*(range(event) for event in range(1, len(users)))):
        chance, above = 1, [{users[0]}]
        for event, parent in enumerate(parents, start=1):
            chance *= followers[parent] / followers[:event].sum()
            above.append(above[parent] | {users[event]})
        for user in expected:
            expected[user] += chance * sum(user in each for each in above)
    cascade = Cascade(range(len(users)), followers, users=list(users))
    found = {each.user_id: each.total_influence for each in account_influence([cascade], theta=0)}
    assert found == pytest.approx(expected)
    assert found["a"] == len(users)
