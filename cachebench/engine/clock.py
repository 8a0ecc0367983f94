"""Times the parts of a run, with compiling kept apart."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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


class Clock:
    def __init__(self) -> None:
        self._seconds: dict[str, float] = defaultdict(float)
        self._compiler = event.TimingListener()
        self._start = time.perf_counter()

    def _compile_s(self) -> float:
        return float(self._compiler.duration) if self._compiler.done else 0.0

    @contextmanager
    def watching_compiler(self, on_compile: Callable[[], None]) -> Iterator[None]:
        """Loading compiled code from disk counts as compile time, but only real compiling calls `on_compile`."""
        with (
            event.install_listener("numba:compiler_lock", self._compiler),
            event.install_listener("numba:compile", _Compiling(on_compile)),
        ):
            yield

    @contextmanager
    def timing(self, part: str) -> Iterator[None]:
        start = time.perf_counter() - self._compile_s()
        try:
            yield
        finally:
            self._seconds[f"{part}_s"] += time.perf_counter() - self._compile_s() - start

    def report(self) -> dict[str, float]:
        """`total_s` leaves out `compile_s`."""
        compile_s = self._compile_s()
        return {"total_s": time.perf_counter() - self._start - compile_s, **self._seconds, "compile_s": compile_s}
