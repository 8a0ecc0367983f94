"""Runs work that releases the GIL on background threads. No result depends on whether a thread is used."""

import operator
import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
# Below this many requests, waking a thread costs more than it saves.
_WORTHWHILE = 20_000
_QUEUE_DEPTH = 4


@cache
def _workers(process: int) -> ThreadPoolExecutor:
    """The thread pool for this process id. A forked process inherits no threads, so it needs a pool of its own."""
    return ThreadPoolExecutor(2, "cachebench")


def meanwhile(requests: int, function: Callable[..., T], *args: Any) -> Future[T]:
    """Starts `function(*args)` on a background thread, or calls it at once if it covers only a few `requests`."""
    if requests >= _WORTHWHILE:
        return _workers(os.getpid()).submit(function, *args)
    future: Future[T] = Future()
    future.set_result(function(*args))
    return future


@contextmanager
def read_ahead(requests: int, steps: Iterator[T]) -> Iterator[Iterator[T]]:
    """Gives an iterator over `steps` that a background thread keeps a few steps ahead. No step may be None."""

    def follow(thread: ThreadPoolExecutor) -> Iterator[T]:
        coming = deque(thread.submit(next, steps, None) for _ in range(_QUEUE_DEPTH))
        while (step := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, steps, None))
            yield step

    with ThreadPoolExecutor(1, "cachebench") as thread:
        yield follow(thread) if requests >= _WORTHWHILE else steps


@contextmanager
def run_behind(requests: int) -> Iterator[Callable[..., None]]:
    """Gives a function that queues calls for a background thread, which makes them in order.

    The caller waits if more than a few calls are queued, and waits for all of them on leaving the context.
    """
    waiting: deque[Future[object]] = deque()

    def submit(function: Callable[..., object], *args: Any) -> None:
        waiting.append(thread.submit(function, *args))
        if len(waiting) > _QUEUE_DEPTH:
            waiting.popleft().result()

    with ThreadPoolExecutor(1, "cachebench") as thread:
        yield submit if requests >= _WORTHWHILE else operator.call
        for call in waiting:
            call.result()
