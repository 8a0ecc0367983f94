"""Stages that the checks put beside a policy's own, or around them."""

import dis
import inspect
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from cachebench.engine.caching import CALLS
from cachebench.stages import Copies, Forecast, Observation, Placer, Plan, Scores
from cachebench.toolkit.room import affordable
from cachebench.updaters import Event, Updater


class Idle(Placer):
    """Makes the engine stop at each slot and show the caches, for a policy that has only an updater."""

    def place(self, seen: Observation, forecast: Forecast, scores: Scores) -> Plan:
        return Plan()


class Churn(Placer):
    """Drops and prefetches at random, as any placer that an updater is paired with may."""

    def place(self, seen: Observation, forecast: Forecast, scores: Scores) -> Plan:
        rng, held = self.setup.rng, seen.contents
        dropped = rng.random(len(held.item)) < 0.2
        ready = np.flatnonzero(seen.items.available_s <= seen.time_s)
        item = rng.permutation(ready)[: 2 * self.setup.caches]
        cache = rng.integers(self.setup.caches, size=len(item))
        fits = affordable(cache, seen.items.size_bytes[item], seen.allowance_bytes, self.setup.capacity_bytes)
        return Plan(Copies(held.cache[dropped], held.item[dropped]), Copies(cache[fits], item[fits]))


def watching_events(kind: type[Updater], changed: Callable[[str], None]) -> type[Updater]:
    """Stands before an updater and reports any event that it writes to. A subclass would hide its class's state."""

    class Watcher(Updater):
        __wrapped__ = kind

        def __init__(self, *args: Any) -> None:
            self.inner = kind(*args)

        def __getattr__(self, name: str) -> Any:
            return getattr(self.inner, name)

    def watched(name: str) -> Callable[..., Any]:
        def call(self: Any, row: int, event: Event) -> Any:
            before = bytes(event)
            answer = getattr(self.inner, name)(row, event)
            if bytes(event) != before:
                was = Event.from_buffer_copy(before)
                fields = [field[0] for field in Event._fields_]
                field = next((one for one in fields if repr(getattr(was, one)) != repr(getattr(event, one))), "")
                changed(f"event.{field} in {name}()")
            return answer

        return call

    own = [name for name in CALLS if getattr(kind, name) is not getattr(Updater, name)]
    # Missing calls are the inner class's to refuse.
    return type(kind.__name__, (Watcher,), {name: watched(name) for name in {*own, *Updater.__abstractmethods__}})


def compiled_event_write(kind: type) -> str | None:
    """Where a compiled updater's own calls assign to their event. Compiled code cannot be watched, so this reads it."""
    for name in CALLS:
        function = getattr(kind, name, None)
        if not inspect.isfunction(function) or function.__code__.co_argcount < 4:
            continue
        event = function.__code__.co_varnames[3]
        # `event.x += 1` has a COPY between the two.
        for (load, first), (_, second) in pairwise(pairwise(dis.get_instructions(function))):
            last = load.argval[-1] if isinstance(load.argval, tuple) and "FAST" in load.opname else load.argval
            store = first if first.opname == "STORE_ATTR" else second if first.opname == "COPY" else None
            if "LOAD_FAST" in load.opname and last == event and store and store.opname.endswith("_ATTR"):
                return f"event.{store.argval} in {name}()"
    return None
