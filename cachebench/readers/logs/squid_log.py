"""Squid's native access log: time, elapsed, client, result/status, bytes, method, URL, login, route/peer and type."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from cachebench.config.schema import TraceSettings
from cachebench.readers.detection import SQUID_LINE
from cachebench.readers.files import compression
from cachebench.readers.logs.log_lines import LOG_SETTINGS, good_lines
from cachebench.readers.refusals import refuse_settings
from cachebench.readers.tables import delimited
from cachebench.readers.tables.column import Column
from cachebench.readers.traces.requests import read_files
from cachebench.workload.trace import Trace

_FIELDS = ("time", "elapsed", "client", "result", "status", "bytes", "method", "url", "login", "route", "peer", "type")
_LINE = SQUID_LINE + r" (.+?) ([^ ]+) ([A-Z_-]+)/([^ ]*) ([^ ]+)"


def read(path: Path, settings: TraceSettings) -> Trace:
    refuse_settings(path, settings, "squid_log", but=LOG_SETTINGS)
    open_file = partial(_Log, skip_bad_lines=settings.skip_bad_lines)
    settings = replace(settings, time_unit="s")
    return read_files(path, settings, "squid_log", "Squid's native log", open_file, cacheable_only=True, by_squid=True)


class _Log:
    """A Squid log that is presented as a `Table`."""

    names = _FIELDS

    def __init__(self, path: Path, skip_bad_lines: bool) -> None:
        self.source = str(path)
        lines = delimited.lines(
            self.source, delimited.clean(self.source, compression.read_bytes(path), "backslashreplace")
        )
        self.lines, self.skipped = good_lines(
            lines, lines.text.str.contains(_LINE), "Squid's native format", skip_bad_lines
        )

    def columns(self, positions: Collection[int], numeric: Collection[int] = ()) -> dict[int, Column]:
        frame = self.lines.text.to_frame().lazy().select(pl.first().str.extract_groups(_LINE).struct.unnest())
        cells = frame.collect(engine="streaming")
        return {at: Column(self.source, self.names[at], cells.to_series(at), self.lines.place) for at in positions}
