"""Times the parts of a run. Start-up (importing, compiling and loading code) is counted separately."""

import builtins
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from cachebench.jit import on_compiling, on_compiling_or_loading

COMPILING = "Compiling. This happens once, after an install or an edit."


def watching_compiler(on_compile: Callable[[], None]) -> AbstractContextManager[None]:
    """Calls `on_compile` when code is first compiled. Loading compiled code from disk does not count."""
    called = False

    def call_once() -> None:
        nonlocal called
        if not called:
            on_compile()
        called = True

    return on_compiling(call_once)


class _StartUp:
    """Adds up the time during which any thread is compiling or loading code. Nested steps count once."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._depth, self._since, self._lock = 0, 0.0, threading.Lock()

    def on_start(self) -> None:
        with self._lock:
            if not self._depth:
                self._since = time.perf_counter()
            self._depth += 1

    def on_end(self) -> None:
        with self._lock:
            if self._depth == 1:
                self.seconds += time.perf_counter() - self._since
            self._depth = max(self._depth - 1, 0)


@contextmanager
def _timing_imports(start_up: _StartUp) -> Iterator[None]:
    """Counts imports as start-up, by replacing `builtins.__import__`, which every import statement calls."""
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

        These costs fall on whichever run a process does first, so they say nothing about that run's policy.
        """
        start_up = self._start_up
        with on_compiling_or_loading(start_up.on_start, start_up.on_end), _timing_imports(start_up):
            yield

    @contextmanager
    def timing(self, part: str) -> Iterator[None]:
        start = self._now()
        try:
            yield
        finally:
            self._seconds[f"{part}_s"] += self._now() - start

    def report(self) -> dict[str, float]:
        """The seconds spent in each part. `compile_s` is all the start-up time, which `total_s` leaves out."""
        return {"total_s": self._now() - self._start, **self._seconds, "compile_s": self._start_up.seconds}
