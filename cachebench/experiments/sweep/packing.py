"""Pickles a run for a worker, and digests it. The pickles pass only between a command's own processes."""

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
from cachebench.jit import is_jitted

_ALIGNMENT = 64
_REGISTRY_LOCK = threading.Lock()
_BUILTIN_TYPES = {id(value) for value in vars(types).values() if isinstance(value, type)}
"""The ids of types such as `NoneType`, which cannot be imported by their names and yet are not the user's code."""


class SharedArrays:
    """The arrays of a comparison's workloads, each stored once, for a file that all of a machine's workers map."""

    def __init__(self) -> None:
        self.size = 0
        self.blocks: list[tuple[int, Array]] = []
        """Each stored array's offset in the file, and its bytes."""
        self._starts: dict[int, int] = {}

    def add(self, array: Array) -> tuple[Any, ...] | None:
        """Stores the array's memory, and returns what rebuilds the array from the file, or None if it cannot be shared.

        Strides and flags are kept, so that a broadcast value stays one value and numba finds its compiled code.
        """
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


def pack(value: Any, local_modules: Iterable[str], shared: SharedArrays | None = None) -> bytes:
    """Pickles a value, with the code that it uses from `local_modules`. Its arrays go into `shared`, if given."""
    with _by_value(local_modules), io.BytesIO() as file:
        packer = _Packer(file, shared)
        packer.dump((value, packer.helpers))  # Pickling the value fills the list, which is pickled after it.
        return file.getvalue()


def unpack(pickled: bytes, buffer: Any = None) -> Any:
    """Reverses `pack`. `buffer` is the content of the shared arrays' file."""

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, location: Any) -> Array:
            shape, dtype, start, strides, writeable = location
            array: Array = np.ndarray(shape, dtype, buffer, start, strides)
            array.flags.writeable = writeable
            return array

    value, helpers = Unpacker(io.BytesIO(pickled)).load()
    for helper in helpers:
        helper.jitable(helper)  # numba knows a helper by its identity, so each copy is registered again.
    return value


def describe(value: Any, local_modules: Iterable[str]) -> tuple[str, set[str]]:
    """A digest of all that `pack` would send, equal in every process, and the modules that a worker would import."""
    with _by_value(local_modules), io.BytesIO() as file:
        describer = _Describer(file)
        describer.dump(value)
        return xxhash.xxh3_128_hexdigest(file.getvalue()), describer.modules


@contextmanager
def _by_value(names: Iterable[str]) -> Iterator[None]:
    """Makes cloudpickle send the code of these modules' classes and functions, and not just their names."""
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
    def __init__(self, file: IO[bytes], shared: SharedArrays | None) -> None:
        super().__init__(file)
        self._shared = shared
        self.helpers: list[types.FunctionType] = []
        """The `inline` and `checked` functions that have been pickled by value."""

    def persistent_id(self, value: Any) -> Any:
        return self._shared.add(value) if self._shared and type(value) in (np.ndarray, np.memmap) else None

    def reducer_override(self, value: Any) -> Any:
        reduced = super().reducer_override(value)
        if reduced is not NotImplemented and isinstance(value, types.FunctionType) and hasattr(value, "jitable"):
            self.helpers.append(value)
        return reduced


class _Describer(cloudpickle.Pickler):  # type: ignore[misc]
    """A pickler for digests, which omits what varies between processes: class ids, file names and the order of sets."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.modules: set[str] = set()

    def persistent_id(self, value: Any) -> Any:
        if type(value) is str:
            return value.encode(errors="surrogatepass")  # Otherwise the digest would depend on string interning.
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
            self.modules |= set(filter(None, _operands(value, "IMPORT_NAME")))
            return _as_list(value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable)
        if is_jitted(value):
            return _as_list(value.py_func, repr(value.targetoptions))
        reduced = super().reducer_override(value)
        if not isinstance(value, type | types.FunctionType) or id(value) in _BUILTIN_TYPES:
            return reduced
        if reduced is NotImplemented:
            self.modules.add(value.__module__ or "builtins")
        elif isinstance(value, type):
            members = sorted(item for item in vars(value).items() if item[0] not in ("_abc_impl", "__slotnames__"))
            return _as_list(value.__qualname__, value.__bases__, members)
        else:
            return _as_list(*_function_parts(value))
        return reduced


def _function_parts(function: types.FunctionType) -> list[Any]:
    """The parts of a function that are pickled by value, including the globals that it reads."""
    # `jit.names_in` would also give attribute names, and so drag in unrelated globals that may not even be picklable.
    names = _operands(function.__code__, "LOAD_GLOBAL", "LOAD_NAME")
    used = {name: function.__globals__[name] for name in names if name in function.__globals__}
    labels = function.__module__, function.__name__, function.__qualname__, function.__doc__, function.__annotations__
    defaults = function.__defaults__, function.__kwdefaults__
    return [labels, function.__code__, defaults, function.__closure__, vars(function), used]


def _operands(code: types.CodeType, *instructions: str) -> Iterator[str]:
    """The names that these bytecode instructions are applied to, in the code and in the functions nested in it."""
    for step in dis.get_instructions(code):
        if step.opname in instructions:
            yield step.argval
        elif isinstance(step.argval, types.CodeType):
            yield from _operands(step.argval, *instructions)


def _as_list(*parts: Any) -> Any:
    """A reduction that pickles an object as a list of its parts, which may refer back to the object itself."""
    return list, (), None, iter(parts)
