"""Turns a run into bytes for a worker, and into a digest. These pickles go only between a command's own processes."""

import dis
import io
import pickle
import sys
import threading
import types
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import cloudpickle
import numpy as np
import xxhash

from cachebench.arrays import Array
from cachebench.jit import Dispatcher

_ALIGNMENT = 64
_REGISTRY_LOCK = threading.Lock()


class SharedArrays:
    """The arrays of a comparison's workloads, each kept once, as a file that all of a machine's workers map."""

    def __init__(self) -> None:
        self.size = 0
        self.blocks: list[tuple[int, Array]] = []
        """Where each stands in the file, and its bytes."""
        self._starts: dict[int, int] = {}

    def place(self, array: Array) -> tuple[Any, ...] | None:
        """Keeps the strides and the flags: a broadcast value stays one value, and numba finds its compiled code."""
        root = array
        while isinstance(root.base, np.ndarray):
            root = root.base
        if root.dtype.hasobject or not root.flags.c_contiguous or not array.size:
            return None
        if id(root) not in self._starts:
            self._starts[id(root)] = self.size
            self.blocks.append((self.size, root.reshape(-1).view(np.uint8, np.ndarray)))
            self.size += -(-root.nbytes // _ALIGNMENT) * _ALIGNMENT
        start = self._starts[id(root)] + array.ctypes.data - root.ctypes.data
        return array.shape, array.dtype, start, array.strides, bool(array.flags.writeable)


def write_blocks(blocks: Iterable[tuple[int, Array]], file: IO[bytes]) -> None:
    for start, block in blocks:
        file.seek(start)
        file.write(block.data)
    file.write(b"\0")  # An empty file cannot be mapped.
    file.flush()


def pack(value: Any, loose: Iterable[str], hold: SharedArrays | None = None) -> bytes:
    """The code of the `loose` modules travels with it. With a hold, its arrays stay behind in there."""
    with _by_value(loose), io.BytesIO() as file:
        _Packer(file, hold).dump(value)
        return file.getvalue()


def unpack(parcel: bytes, held: Any) -> Any:
    """`held` is the memory of the hold's file."""

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, place: Any) -> Array:
            shape, dtype, start, strides, writeable = place
            array: Array = np.ndarray(shape, dtype, held, start, strides)
            array.flags.writeable = writeable
            return array

    return Unpacker(io.BytesIO(parcel)).load()


def describe(value: Any, loose: Iterable[str]) -> tuple[str, set[str]]:
    """A digest of all that `pack` would send, the same in every process, and the modules that a worker would import."""
    with _by_value(loose), io.BytesIO() as file:
        describer = _Describer(file)
        describer.dump(value)
        return xxhash.xxh3_128_hexdigest(file.getvalue()), describer.modules


@contextmanager
def _by_value(names: Iterable[str]) -> Iterator[None]:
    with _REGISTRY_LOCK:
        added = [sys.modules[name] for name in set(names) - cloudpickle.list_registry_pickle_by_value()]
        for module in added:
            cloudpickle.register_pickle_by_value(module)
        try:
            yield
        finally:
            for module in added:
                cloudpickle.unregister_pickle_by_value(module)


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: IO[bytes], hold: SharedArrays | None) -> None:
        super().__init__(file)
        self._hold = hold

    def persistent_id(self, value: Any) -> Any:
        return self._hold.place(value) if self._hold and type(value) in (np.ndarray, np.memmap) else None

    def reducer_override(self, value: Any) -> Any:
        reduced = super().reducer_override(value)
        if reduced is not NotImplemented and isinstance(value, types.FunctionType) and hasattr(value, "jitable"):
            # numba knows a helper by its identity, so the copy is registered again.
            *head, state, items, pairs, fill = reduced
            return *head, (fill, state), items, pairs, _fill_helper
        return reduced


def _fill_helper(function: Any, state: Any) -> None:
    fill, content = state
    fill(function, content)
    function.jitable(function)


class _Describer(cloudpickle.Pickler):  # type: ignore[misc]
    """Leaves out what differs from one process to the next: class tracking ids, file names and the order of sets."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.modules: set[str] = set()

    def persistent_id(self, value: Any) -> Any:
        if type(value) is str:
            return value.encode(errors="surrogatepass")  # Or else the pickle would show which strings are shared.
        if type(value) in (set, frozenset):
            return [type(value).__name__, *sorted(value, key=repr)]
        if type(value) in (np.ndarray, np.memmap) and not value.dtype.hasobject:
            distinct = np.ascontiguousarray(value[tuple(slice(None if step else 1) for step in value.strides)])
            return f"{value.dtype} {value.shape} {xxhash.xxh3_128_hexdigest(distinct.reshape(-1).view(np.uint8).data)}"
        return None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.ModuleType):
            self.modules.add(value.__name__)
        if isinstance(value, types.CodeType):
            self.modules |= {step.argval for step in dis.get_instructions(value) if step.opname == "IMPORT_NAME"}
            return _listing(value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable)
        if isinstance(value, Dispatcher):
            return _listing(value.py_func, repr(value.targetoptions))
        reduced = super().reducer_override(value)
        if not isinstance(value, type | types.FunctionType):
            return reduced
        if reduced is NotImplemented:
            self.modules.add(value.__module__ or "builtins")
        elif isinstance(value, type):
            members = sorted(item for item in vars(value).items() if item[0] not in ("_abc_impl", "__slotnames__"))
            return _listing(value.__qualname__, value.__bases__, members)
        else:
            return _listing(reduced[2])
        return reduced


def _listing(*parts: Any) -> Any:
    """A reduction whose parts may lead back to the object itself."""
    return list, (), None, iter(parts)
