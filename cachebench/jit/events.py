"""Tells a caller when numba compiles code or loads it from disk."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from numba.core import event


class _Listener(event.Listener):  # type: ignore[misc]
    def __init__(self, start: Callable[[], None], end: Callable[[], None]) -> None:
        self._start, self._end = start, end

    def on_start(self, _: Any) -> None:
        self._start()

    def on_end(self, _: Any) -> None:
        self._end()


def on_compiling(start: Callable[[], None]) -> AbstractContextManager[None]:
    """A context in which `start` is called before each function is compiled. Loading from disk does not count."""
    return event.install_listener("numba:compile", _Listener(start, lambda: None))  # type: ignore[no-any-return]


def on_compiling_or_loading(start: Callable[[], None], end: Callable[[], None]) -> AbstractContextManager[None]:
    """A context in which `start` and `end` are called around each use of numba's compiler lock. The calls can nest."""
    return event.install_listener("numba:compiler_lock", _Listener(start, end))  # type: ignore[no-any-return]
