"""Times the parts of a run, with compiling and loading code kept apart."""

import builtins
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from numba.core import event

COMPILING = "Compiling. This happens once, after an install or an edit."


class _Compiling(event.Listener):  # type: ignore[misc]
    def __init__(self, on_start: Callable[[], None]) -> None:
        self._on_start: Callable[[], None] | None = on_start

    def on_start(self, _: Any) -> None:
        if self._on_start:
            self._on_start()
        self._on_start = None

    def on_end(self, _: Any) -> None:
        pass


def watching_compiler(on_compile: Callable[[], None]) -> AbstractContextManager[None]:
    """Calls `on_compile` when code is first compiled. Loading compiled code from disk does not count."""
    return event.install_listener("numba:compile", _Compiling(on_compile))  # type: ignore[no-any-return]


class _StartUp(event.Listener):  # type: ignore[misc]
    """Adds up the time during which any thread is compiling or loading code. Nested steps count once."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._depth, self._since, self._lock = 0, 0.0, threading.Lock()

    def on_start(self, _: Any = None) -> None:
        with self._lock:
            if not self._depth:
                self._since = time.perf_counter()
            self._depth += 1

    def on_end(self, _: Any = None) -> None:
        with self._lock:
            if self._depth == 1:
                self.seconds += time.perf_counter() - self._since
            self._depth = max(self._depth - 1, 0)


@contextmanager
def _timing_imports(start_up: _StartUp) -> Iterator[None]:
    """Python calls `builtins.__import__` for every import statement, and lets a program replace it."""
    usual = builtins.__import__

    def timed(*args: Any, **kwargs: Any) -> Any:
        start_up.on_start()
        try:
            return usual(*args, **kwargs)
        finally:
            start_up.on_end()

    builtins.__import__ = timed
    try:
        yield
    finally:
        builtins.__import__ = usual


class Clock:
    def __init__(self) -> None:
        self._seconds: dict[str, float] = defaultdict(float)
        self._start_up = _StartUp()
        self._start = self._now()

    def _now(self) -> float:
        return time.perf_counter() - self._start_up.seconds

    @contextmanager
    def excluding_start_up(self) -> Iterator[None]:
        """Stops the clock for imports, for compiling and for loading compiled code, wherever in the run they happen.

        They fall on whichever run a process does first, so they say nothing about that run's policy.
        """
        with event.install_listener("numba:compiler_lock", self._start_up), _timing_imports(self._start_up):
            yield

    @contextmanager
    def timing(self, part: str) -> Iterator[None]:
        start = self._now()
        try:
            yield
        finally:
            self._seconds[f"{part}_s"] += self._now() - start

    def report(self) -> dict[str, float]:
        """`compile_s` is all the start-up, which `total_s` leaves out."""
        return {"total_s": self._now() - self._start, **self._seconds, "compile_s": self._start_up.seconds}
