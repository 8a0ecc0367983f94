"""The W3C's Extended Log Format, as CloudFront and IIS write it: a table whose header is a `#Fields:` comment."""

import re
from collections.abc import Collection
from pathlib import Path

from cachebench.config.schema import TraceSettings
from cachebench.errors import InputError
from cachebench.readers.files import compression
from cachebench.readers.refusals import refuse_settings
from cachebench.readers.tables import delimited
from cachebench.readers.tables.column import Column
from cachebench.readers.traces.requests import TABLE_SETTINGS, read_files
from cachebench.workload.trace import Trace


def read(path: Path, settings: TraceSettings) -> Trace:
    refuse_settings(path, settings, "extended_log", but=TABLE_SETTINGS)
    return read_files(path, settings, "extended_log", "a log in the W3C's Extended Log Format", _Log)


class _Log:
    def __init__(self, path: Path) -> None:
        self.source = str(path)
        data = delimited.clean(self.source, compression.read_bytes(path), "backslashreplace")
        # A server writes the #Fields line again each time that it restarts.
        headers = {tuple(line.decode().split()) for line in re.findall(rb"(?m)^#Fields:(.*)", data)}
        if len(headers) != 1:
            raise InputError(f"{path} has {len(headers)} different #Fields lines. Give a log with one.")
        self.names = headers.pop()
        # Comment lines are emptied and not removed, so that error messages give the right line numbers.
        self._data, comments = re.subn(rb"(?m)^#.*", b"", data)
        self.skipped = {"comments": comments}

    def columns(self, positions: Collection[int], numeric: Collection[int] = ()) -> dict[int, Column]:
        separator = "\t" if b"\t" in self._data else " "
        return delimited.split(self.source, self._data, separator, self.names, positions, quoting=False)
