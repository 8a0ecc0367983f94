"""A disk cache of compiled code that is never stale."""

import hashlib
import types
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numba.core import caching
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

_digests: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


def on_disk(compiled: Any) -> Any:
    # Where no folder can be written to, as in a locked-down container, each process compiles for itself.
    with suppress(RuntimeError):
        compiled.enable_caching()
        compiled._cache.__class__, compiled._cache._cache_file.__class__ = _Cache, _CacheFile
    return compiled


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba would first import all that its compiler knows, scipy included. Loaded code needs only its symbols."""
        import numba.cpython.hashing  # noqa: F401

        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


class _CacheFile(caching.IndexDataCacheFile):  # type: ignore[misc]
    """Names each compiled version after its argument types and processor.

    numba numbers them, so two processes that compile different versions at once can leave one's code under the other's
    entry.
    """

    def save(self, key: Any, data: Any) -> None:
        name = self._data_name(int(hashlib.sha256(repr(key).encode()).hexdigest()[:12], 16))
        self._save_data(name, data)
        self._save_index(self._load_index() | {key: name})

    def load(self, key: Any) -> Any:
        """Loading imports the module of each function inside, and one made by `exec` or `runpy` cannot be."""
        with suppress(ImportError):
            return super().load(key)


def keyed(function: Any, **bound: Any) -> Any:
    """A copy of `function`, with more globals, whose name in numba's cache depends on everything that it uses.

    numba notices edits only to the function's own file, so a changed helper or constant elsewhere would run stale.
    """
    copy = types.FunctionType(function.__code__, function.__globals__ | bound, function.__name__)
    copy.__qualname__ = f"{function.__name__}_{_digest(copy, set())}"
    return copy


def refresh(function: Any) -> None:
    """Makes numba forget each helper of `function` that has changed since this was last called for it.

    Within one process it keeps a compiled helper, with the values that its globals had then.
    """
    reached: set[Any] = set()
    _digest(function, reached)
    for helper in reached:
        outside = getattr(helper, "__module__", "").partition(".")[0] != "cachebench"
        if outside and isinstance(helper, types.FunctionType | Dispatcher):
            digest = _digest(helper, set())
            if _digests.get(helper, digest) != digest:
                _forget(helper)
            _digests[helper] = digest


def _forget(helper: Any) -> None:
    if isinstance(helper, Dispatcher):
        helper._reset_overloads()
    elif hasattr(helper, "jitable"):
        for template in cpu_target.typing_context.resolve_value_type(helper).templates:
            template._impl_cache.clear()


def _digest(function: Any, seen: set[Any]) -> str:
    return hashlib.sha256("\n".join(_contents(function, (), seen)).encode()).hexdigest()[:16]


def _contents(value: Any, names: tuple[str, ...], seen: set[Any]) -> Iterator[str]:
    """Text that changes whenever compiled code that reads `value`, or its attributes `names`, would change."""
    if isinstance(value, Dispatcher):
        seen.add(value)
        yield repr(value.targetoptions)
        value = value.py_func
    value = getattr(value, "_defn", value) if type(value).__name__ == "_Intrinsic" else value
    if isinstance(value, types.FunctionType):
        yield f"{value.__module__} {value.__name__}"
        if value not in seen and not _is_library(value.__module__):
            seen.add(value)
            names = tuple(names_in(value.__code__))
            used = [value.__globals__[name] for name in names if name in value.__globals__]
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            yield from _contents((value.__code__, value.__defaults__, *used, *cells), names, seen)
    elif isinstance(value, types.CodeType):
        yield f"{value.co_code.hex()} {value.co_names} {value.co_varnames}"
        yield from _contents(value.co_consts, names, seen)
    elif isinstance(value, types.ModuleType | type):
        yield f"{value.__name__} {getattr(value, '_fields', '')}"
        if (value, names) not in seen and not _is_library(getattr(value, "__module__", value.__name__)):
            seen.add((value, names))
            yield from _contents(tuple(vars(value)[name] for name in names if name in vars(value)), names, seen)
    elif isinstance(value, tuple):
        yield f"{len(value)} {getattr(value, '_fields', '')}"
        for part in value:
            yield from _contents(part, names, seen)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
    else:
        yield repr(value)


def names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from names_in(constant)


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in {"builtins", "llvmlite", "math", "numba", "numpy"}
