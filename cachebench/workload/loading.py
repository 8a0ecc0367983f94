"""Gets a trace from where the run says: a file through its format, or a generator."""

from pathlib import Path

import xxhash

from cachebench.config.schema import Stage, TraceSettings
from cachebench.dice import stream
from cachebench.errors import InputError, blaming
from cachebench.hookspecs import TraceFormat
from cachebench.registry import Registry, load
from cachebench.workload.checking import checked_trace
from cachebench.workload.trace import Trace


def generate_trace(workload: Stage, seed: int) -> Trace:
    with blaming(str(workload), InputError, input_errors_pass=True):
        trace = load(workload.component)(workload.settings, stream(seed, "workload"))
    return checked_trace(trace, f"the result of {workload}")


def read_trace(path: Path | Trace, settings: TraceSettings, registry: Registry, features: object = None) -> Trace:
    if not isinstance(path, Path):
        return checked_trace(path, "trace")
    with blaming(f"reading {path}", InputError, input_errors_pass=True):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder.")
        return checked_trace(_format(path, settings, registry).read(path, settings), str(path))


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


def hash_input(trace: Trace) -> str:
    """Of the bytes of a trace's files, or of a generated trace's requests."""
    digest = xxhash.xxh3_128()
    for file in trace.files:
        with file.open("rb", buffering=0) as handle:
            while chunk := handle.read(1 << 22):
                digest.update(chunk)
    if not trace.files:
        for column in (trace.item, trace.time_s, trace.size_bytes, trace.user):
            digest.update(b"" if column is None else column.tobytes())
    return f"xxh3:{digest.hexdigest()}"
