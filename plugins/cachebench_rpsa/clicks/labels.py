"""Negative sampling for the click model. A trace has only clicks, so each is paired with random non-clicks."""

from typing import NamedTuple

import numpy as np

from cachebench.arrays import Array


class Pairs(NamedTuple):
    """(user, item) pairs with a row for each request: the request itself, and then its negatives.

    `column` is an item's position in the caller's list of items.
    """

    user: Array
    column: Array


def against_other_users(user: Array, column: Array, present: Array, negatives: int, rng: np.random.Generator) -> Pairs:
    """Draws negatives from the users who are present.

    With nobody present, each negative is the requester, and the caller drops it.
    """
    others = rng.choice(present, (len(user), negatives)) if len(present) else np.repeat(user[:, None], negatives, 1)
    return Pairs(np.column_stack([user, others]), np.repeat(column[:, None], 1 + negatives, 1))


def against_other_items(user: Array, column: Array, share: Array, negatives: int, rng: np.random.Generator) -> Pairs:
    """Draws negatives from the items by their recent `share`, so that the learned odds are a factor on that share."""
    others = np.searchsorted(share.cumsum()[:-1], rng.random((len(user), negatives)))
    return Pairs(np.repeat(user[:, None], 1 + negatives, 1), np.column_stack([column, others]))
