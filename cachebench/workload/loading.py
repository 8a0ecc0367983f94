"""Gets a trace from where the run says: a file through its format, or a generator."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from cachebench.config.schema import Stage, TraceSettings
from cachebench.dice import stream
from cachebench.errors import InputError, blaming
from cachebench.hookspecs import TraceFormat
from cachebench.registry import Registry, load
from cachebench.workload.checking import checked_trace
from cachebench.workload.formats.refusals import refuse_settings
from cachebench.workload.trace import Trace


def generate_trace(workload: Stage, seed: int) -> Trace:
    with blaming(str(workload), InputError, input_errors_pass=True):
        trace = load(workload.component)(workload.settings, stream(seed, "workload"))
    return checked_trace(trace, f"the result of {workload}")


def read_trace(given: Any, settings: TraceSettings, registry: Registry, features: Any = None) -> Trace:
    """`given` is a path, a `Trace`, a data frame, a dict of arrays or an array of ids. `features` is any table."""
    if isinstance(given, Path):
        with blaming(f"reading {given}", InputError, input_errors_pass=True):
            if not given.exists():
                raise InputError(f"{given}: no such file or folder.")
            trace = checked_trace(_format(given, settings, registry).read(given, settings), str(given))
    else:
        with blaming("reading the trace", InputError, input_errors_pass=True):
            trace = _from_memory(given, settings)
    if features is None:
        if settings.feature_columns:
            raise InputError("feature_columns needs a table of features: --features PATH.")
        return trace
    from cachebench.workload.formats.features import with_features

    with blaming("reading the features", InputError, input_errors_pass=True):
        return with_features(trace, features, settings)


def _from_memory(given: Any, settings: TraceSettings) -> Trace:
    if settings.format is not None:
        raise InputError("format applies to files, and this trace is in memory. Leave it out.")
    if isinstance(given, Trace):
        refuse_settings("trace", settings, "a Trace")
        # It may have been changed since its files were read.
        return checked_trace(replace(given, files=()), "trace")
    from cachebench.workload.formats.requests import read_memory

    return checked_trace(read_memory(given, settings), "trace")


def _format(path: Path, settings: TraceSettings, registry: Registry) -> TraceFormat:
    if settings.format is not None:
        named: TraceFormat = registry.find("trace_format", settings.format)
        return named
    formats: list[TraceFormat] = [offer for _, offer in registry.offers("trace_format")]
    for fallback in (False, True):
        claimants = [one for one in formats if one.fallback == fallback and one.claims(path)]
        if len(claimants) > 1:
            raise InputError(f"{path} could be {' or '.join(one.name for one in claimants)}. Say which: format=NAME.")
        if claimants:
            return claimants[0]
    raise InputError(f"{path} is in no known format. The formats are {', '.join(one.name for one in formats)}.")


def hash_input(read: object, files: Sequence[Path] = ()) -> str:
    """Of the bytes of the files that an input was read from, or without any, of all that it holds."""
    digest, files = xxhash.xxh3_128(), read.files if isinstance(read, Trace) else files
    for file in files:
        with file.open("rb", buffering=0) as handle:
            hashlib.file_digest(handle, lambda: digest)
    for piece in () if files else _content_of(read):
        digest.update(piece)
    return f"xxh3:{digest.hexdigest()}"


def _content_of(value: Any) -> Iterator[bytes]:
    if is_dataclass(value):
        for name, part in vars(value).items():
            if part is not None and name not in ("true_rates", "files", "notes"):
                yield name.encode()
                yield from _content_of(part)
    elif isinstance(value, np.ndarray) and value.dtype == object:
        yield json.dumps(value.tolist()).encode()
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype.str}{value.shape}".encode()
        yield from (value[start : start + (1 << 16)].tobytes() for start in range(0, len(value), 1 << 16))
    elif isinstance(value, Mapping):
        yield json.dumps(sorted((int(code), str(text)) for code, text in value.items())).encode()
    else:
        yield repr(float(value)).encode()
