"""Registers the built-in trace formats. Each reader is imported only when needed, since polars is slow to import."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from cachebench.config.schema import TraceSettings
from cachebench.hookspecs import TraceFormat, hookimpl
from cachebench.workload.trace import Trace

_BY_CONTENT = {
    "table": ("Delimited text with a header", "traces.requests:read_delimited"),
    "json_lines": ("A JSON object on each line", "traces.requests:read_json_lines"),
    "parquet": ("A Parquet table", "traces.requests:read_parquet"),
    "access_log": ("A web server's Common or Combined Log Format", "logs.access_log:read"),
    "squid_log": ("Squid's native access log", "logs.squid_log:read"),
    "extended_log": ("The W3C's Extended Log Format, as of CloudFront and IIS", "logs.extended_log:read"),
    "id_list": ("One id on each line", "traces.lists:read_ids"),
    "webcachesim": (
        "Time, id and size with spaces between, as for webcachesim and LRB",
        "traces.lists:read_webcachesim",
    ),
    "arc": ("ARC's lists of blocks: first block, count and two unused fields", "traces.lists:read_arc"),
}


@hookimpl
def cachebench_trace_formats() -> Iterable[TraceFormat]:
    yield TraceFormat(
        "movielens",
        "A MovieLens folder or zip: latest, 100K, 1M or 10M",
        partial(_claims, "traces.movielens_files"),
        partial(_read, "traces.movielens:read"),
    )
    yield TraceFormat(
        "oracle_general",
        "libCacheSim's binary records of 24 bytes",
        partial(_claims, "traces.oracle_general"),
        partial(_read, "traces.oracle_general:read"),
    )
    # These formats are detected by content, and exactly one matches any file. They are fallbacks, so that a plugin's
    # format takes precedence.
    for name, (description, reader) in _BY_CONTENT.items():
        yield TraceFormat(name, description, partial(_is, name), partial(_read, reader), fallback=True)


def _claims(module: str, path: Path) -> bool:
    return bool(resolve_name(f"{__package__}.{module}:claims")(path))


def _is(name: str, path: Path) -> bool:
    return bool(resolve_name(f"{__package__}.detection:format_of")(path) == name)


def _read(reader: str, path: Path, settings: TraceSettings) -> Trace:
    trace: Trace = resolve_name(f"{__package__}.{reader}")(path, settings)
    return trace
