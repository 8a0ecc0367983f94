"""Wraps an updater, whether in Python or compiled, in the one C function that the kernels call.

That function takes the method's number, a row, and the address of the call frame, and returns the method's answer.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from cachebench.arrays import Array, grown, record
from cachebench.config.registry import load
from cachebench.config.schema import Stage
from cachebench.engine.caching import CALLS, EVICT, EXPIRE, HIT, INSERT, MISS, REMOVE, RESCORE, UpdaterFault
from cachebench.engine.callback import callback
from cachebench.engine.state import CALL_FRAME, FAULT
from cachebench.errors import PolicyError, blaming
from cachebench.jit import array_at, as_index, c_function, checked_copy, forget_edited_helpers, keyed
from cachebench.stages import Setup
from cachebench.updaters import CompiledUpdater, Event, Updater

_REQUIRED = ("evict", "insert", "remove")
_TABLE = record(address=np.int64, length=np.int64)
_RULES = {
    MISS: "return ADMIT, DECLINE or REMEMBER",
    EVICT: "return a row that is resident in this cache, or the newcomer's, or else the cache would be overfilled",
    EXPIRE: "return the row of a ghost of this cache, or NO_ROW",
}


class Adapter:
    """Owns an updater's call frame, and reports the updater's exceptions and illegal answers as `PolicyError`."""

    address: int
    calls: int
    compiled: Any = None
    """The numba function at `address`, if the updater is compiled."""
    states: Array | None = None
    """A compiled updater's record for each cache."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.frame, self.fault = np.zeros(1, CALL_FRAME), np.zeros(1, FAULT)
        self.built: dict[int, Any] = {}
        """The updater objects: one for each cache, or one for all."""
        self._error: BaseException | None = None

    def reserve(self, rows: int) -> None:
        """Grows the updater's own rows, if it has any, to match the engine's."""

    def restart(self, caches: Array) -> None:
        """Resets the updater for these caches, which the engine has emptied."""
        with blaming(str(self.stage)):
            for number in caches.tolist():
                self._start(number)

    def _start(self, number: int) -> None:
        raise NotImplementedError

    def _is_from_updater(self, unraisable: Any) -> bool:
        return True

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """A context for any kernel that calls the updater. It turns an `UpdaterFault` into a `PolicyError`."""
        usual = sys.unraisablehook

        # An exception that leaves a C callback is handed to this hook, and the caller carries on.
        def catch(unraisable: Any) -> None:
            if self._is_from_updater(unraisable):
                self._error, self.fault["raised"] = unraisable.exc_value, 1
            else:
                usual(unraisable)

        sys.unraisablehook = catch
        try:
            yield
        except UpdaterFault:
            _, call, answer, number, request = self.fault.item()
            where = f"{CALLS[call]}() for cache {number}, at request {request + 1:,}"
            if self._error is None:
                raise PolicyError(f"{self.stage} returned {answer} from {where}; {_RULES[call]}.") from None
            with blaming(f"{self.stage}, in {where},"):
                raise self._error from None
        finally:
            sys.unraisablehook = usual


class _PythonAdapter(Adapter):
    def __init__(self, stage: Stage, kind: type[Updater], setup: Setup) -> None:
        super().__init__(stage)
        self._build = partial(kind, stage.settings, setup)
        # A numpy array of objects stores their addresses, which `callback.py` reads.
        self._methods = np.empty((setup.caches, len(CALLS)), object)
        for number in range(setup.caches):
            self._start(number)
        self._event = Event.from_buffer(self.frame.data)
        self.frame["tables"], self.frame["caches"] = self._methods.ctypes.data, id(self._event)
        self.address = callback().address
        self.calls = sum(
            1 << call for call, name in enumerate(CALLS) if getattr(kind, name) is not getattr(Updater, name)
        )

    def _start(self, number: int) -> None:
        updater = self.built[number] = self._build(number)
        for call, name in enumerate(CALLS):
            self._methods[number, call] = getattr(updater, name)

    def _is_from_updater(self, unraisable: Any) -> bool:
        return unraisable.object is self._event


class _CompiledAdapter(Adapter):
    states: Array

    def __init__(self, stage: Stage, kind: type[CompiledUpdater], setup: Setup) -> None:
        super().__init__(stage)
        if missing := [name for name in _REQUIRED if not hasattr(kind, name)]:
            raise TypeError(f"it lacks {', '.join(missing)}")
        self._updater = self.built[0] = kind(stage.settings, setup)
        self._rows = np.zeros(1, kind.row_type)
        self.states = np.zeros(setup.caches, kind.cache_type).view(np.recarray)
        self._tables: dict[int, Array] = {}
        self._addresses = np.zeros(setup.caches, _TABLE)
        for number in range(setup.caches):
            self._start(number)
        self.frame["caches"], self.frame["tables"] = self.states.ctypes.data, self._addresses.ctypes.data
        self.compiled = _compile(kind)
        self.address = self.compiled.address
        self.calls = sum(1 << call for call, name in enumerate(CALLS) if hasattr(kind, name))

    def restart(self, caches: Array) -> None:
        self.states[caches] = np.zeros((), self.states.dtype)
        if type(self._updater).start is not CompiledUpdater.start:
            super().restart(caches)

    def _start(self, number: int) -> None:
        started = self._updater.start(self.states[number], number)
        table = self._tables[number] = np.ascontiguousarray(
            () if started is None else started, self._updater.table_type
        )
        self._addresses[number] = table.ctypes.data, table.size

    def reserve(self, rows: int) -> None:
        self._rows = grown(self._rows, rows)
        self.frame["rows"], self.frame["row_bytes"] = self._rows.ctypes.data, self._rows.itemsize


def connect(stage: Stage, setup: Setup) -> Adapter:
    """Builds the stage's updater, and returns its adapter."""
    with blaming(str(stage), input_errors_pass=True):
        kind = load(stage.component)
        if issubclass(kind, CompiledUpdater):
            return _CompiledAdapter(stage, kind, setup)
        if issubclass(kind, Updater):
            return _PythonAdapter(stage, kind, setup)
        raise TypeError("it must be a subclass of Updater or of CompiledUpdater")


# `_compile` gives `_dispatch` its own values of these globals. A closure would never be found in numba's disk cache.
_hit = _miss = _evict = _insert = _remove = _rescore = _expire = None  # type: Any
_ROW = _CACHE = _TABLE_ENTRY = _ARITY = _FIRST_CALL = None  # type: Any


def _dispatch(call: int, row: int, address: int) -> int:
    """The C function for a compiled updater. It unpacks the call frame and calls one of the static methods."""
    frame = array_at(address, 1, CALL_FRAME)[0]
    event, number = frame.event, as_index(frame.asked_cache)
    row = as_index(row)
    rows = array_at(frame.rows, frame.last_row + 1, _ROW)
    state = array_at(frame.caches, number + 1, _CACHE)[number]
    where = array_at(frame.tables, number + 1, _TABLE)[number]
    args = (state, rows, row, event, array_at(where.address, where.length, _TABLE_ENTRY))[:_ARITY]
    if call == _FIRST_CALL and not event.ghost:
        rows[row] = rows[0]  # Row 0 is never used, so this zeroes a new row.
    if call == HIT:
        _hit(*args)
    elif call == MISS:
        return _miss(*args)  # type: ignore[no-any-return]
    elif call == EVICT:
        return _evict(*args)  # type: ignore[no-any-return]
    elif call == INSERT:
        _insert(*args)
    elif call == REMOVE:
        _remove(*args)
    elif call == RESCORE:
        _rescore(*args)
    else:
        return _expire(*args)  # type: ignore[no-any-return]
    return 0


def _absent(cache: Any, rows: Array, row: int, event: Any, table: Any = None) -> int:
    """Stands in for a method that the updater does not define, so that `_dispatch` compiles."""
    return 0


_compiled: dict[str, Any] = {}


def _compile(kind: Any) -> Any:
    """Compiles `_dispatch` for an updater class.

    The result is cached by a hash of the code, because a notebook can change a helper or a constant under one class.
    """
    function = keyed(
        _dispatch,
        **{f"_{name}": checked_copy(getattr(kind, name, _absent)) for name in CALLS},
        _ROW=kind.row_type,
        _CACHE=kind.cache_type,
        _TABLE_ENTRY=np.dtype(kind.table_type),
        _ARITY=4 if kind.table_type is None else 5,
        _FIRST_CALL=MISS if hasattr(kind, "miss") else INSERT,
    )
    if function.__qualname__ not in _compiled:
        forget_edited_helpers(function)
        _compiled[function.__qualname__] = c_function(function)
    return _compiled[function.__qualname__]
