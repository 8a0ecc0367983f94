"""The transfers under way, which later requests can join.

They are logged in order, and chained newest first. A download has one chain. A task has one for each cache, since a
result is of no use elsewhere, and one that waits for an overloaded CPU can be under way to every cache for hours.
"""

import numpy as np

from cachebench.arrays import Array, Record
from cachebench.engine import rows
from cachebench.engine.state import CHAIN, TRANSFER, State
from cachebench.jit import inline, kernel, natural

NONE = -1


@inline
def chain_of(s: State, cache: int, item: int, is_task: bool) -> Record:
    """Tasks' chains are found by hash, so one can hold transfers of other items or to other caches."""
    return s.task_chains[rows.hashed(cache, item, len(s.task_chains))] if is_task else s.items[natural(item)].chain


@inline
def first_of(s: State, chain: Record, now_s: float) -> int:
    """The place in the log of the chain's newest transfer that is under way, or NONE. Finished ones leave the chain.

    The rest of it is that transfer's `earlier`.
    """
    while chain.all_ready_s > now_s and chain.newest >= s.run[0].first_transfer:
        at = natural(chain.newest - s.run[0].first_transfer)
        if s.transfers[at].ready_s > now_s:
            return at
        chain.newest, chain.all_ready_s = s.transfers[at].earlier.newest, s.transfers[at].earlier.all_ready_s
    return NONE


@inline
def start(s: State, cache: int, item: int, is_task: bool, size_bytes: int, ready_s: float) -> None:
    """It goes on whether or not the cache keeps the item."""
    run, chain = s.run[0], chain_of(s, cache, item, is_task)
    transfer = s.transfers[natural(run.next_transfer - run.first_transfer)]
    transfer.cache, transfer.item, transfer.is_task = cache, item, is_task
    transfer.size_bytes, transfer.ready_s = size_bytes, ready_s
    transfer.earlier.newest, transfer.earlier.all_ready_s = chain.newest, chain.all_ready_s
    chain.newest, chain.all_ready_s = run.next_transfer, max(chain.all_ready_s, ready_s)
    run.next_transfer += 1


def logged(s: State) -> Array:
    log: Array = s.transfers[: s.run["next_transfer"][0] - s.run["first_transfer"][0]]
    return log


def with_room(s: State, now_s: float, count: int) -> State:
    """Makes room for this many more, by starting a new log with only those that are still under way."""
    log = logged(s)
    if s.run["instant_fetch"][0] or len(log) + count <= len(s.transfers):
        return s
    kept, tasks = _keep_unfinished(log, now_s)
    if 2 * (kept + count) > len(s.transfers):
        s = s._replace(transfers=np.zeros(4 * kept + 2 * count, TRANSFER))
    if 2 * tasks + count // 2 > len(s.task_chains):
        s = s._replace(task_chains=np.zeros(1 << (2 * tasks + count // 2).bit_length(), CHAIN))
    _start_again(s, log[:kept])
    return s


@kernel
def _keep_unfinished(log: Array, now_s: float) -> tuple[int, int]:
    """Moves them to the front. Returns how many there are, and how many of those are tasks'."""
    kept = tasks = 0
    for at in range(len(log)):
        unfinished = log[at].ready_s > now_s
        tasks += unfinished & log[at].is_task
        log[natural(kept)] = log[at]
        kept += unfinished
    return kept, tasks


@kernel
def _start_again(s: State, log: Array) -> None:
    """Numbers are never reused, so the old chains end by themselves."""
    s.run[0].first_transfer = s.run[0].next_transfer
    for at in range(len(log)):
        old = log[at]
        start(s, old.cache, old.item, old.is_task, old.size_bytes, old.ready_s)
