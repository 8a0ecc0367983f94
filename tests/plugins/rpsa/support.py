from dataclasses import replace
from functools import cache

import numpy as np

from cachebench.config.compose import compose
from cachebench.config.registry import Registry
from cachebench.config.schema import TraceSettings
from cachebench.readers.traces import movielens


@cache
def _predictor():
    return compose({"policy": "rpsa"}, Registry()).stages["predictor"].settings


def settings_of(model, **changes):
    """The shipped settings of `clicks` or `tensor`."""
    return replace(getattr(_predictor(), model), **changes)


def movielens_ratings(data):
    """(user, item, period, stars) in time order, with the shipped length of a period."""
    trace = movielens.read(data / "ml-latest-small", TraceSettings())
    order = np.argsort(trace.time_s, kind="stable")
    user, item = (np.unique(ids[order], return_inverse=True)[1] for ids in (trace.user, trace.item))
    return user, item, np.arange(len(order)) // settings_of("tensor").period_ratings, trace.rating[order]
