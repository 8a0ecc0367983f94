"""Reads SUMO's floating-car XML into the columns of a table, as a stream."""

from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.parsers import expat

import numpy as np
import polars as pl

from cachebench.errors import InputError
from cachebench.readers.files import compression
from cachebench.readers.tables.column import Column, at_lines

_ROOT = "fcd-export"
_ATTRIBUTES = ("id", "x", "y", "speed")
# expat buffers an unfinished tag or comment, and may rescan it for each chunk, so its length is limited.
_LONGEST_TAG, _DEEPEST = 1 << 24, 16


def read_xml(path: Path) -> dict[str, Column]:
    """Reads the columns id, x, y, speed, time and kind, with a row for each vehicle or person at each time step."""
    reader = _Reader(str(path))
    frame = pl.concat(list(reader.frames(compression.chunks(path))))
    if frame.is_empty():
        raise InputError(f"{path} has no vehicle and no person. Run SUMO for longer, or check its fcd filters.")
    place = at_lines(str(path), np.frombuffer(reader.lines, np.int64))
    return {cells.name: Column(str(path), cells.name, cells, place) for cells in frame}


class _Reader:
    def __init__(self, source: str) -> None:
        self.lines = array("q")
        self._source, self._depth = source, 0
        self._time: str | None = None
        self._cells: list[str | None] = []
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._start, self._end
        # Without a document type there are no entities to expand, and nothing outside the file to fetch.
        self._parser.StartDoctypeDeclHandler = self._refuse_doctype

    def frames(self, chunks: Iterator[bytes]) -> Iterator[pl.DataFrame]:
        fed = 0
        for chunk in chunks:
            yield self._feed(chunk)
            if (fed := fed + len(chunk)) - self._parser.CurrentByteIndex > _LONGEST_TAG:
                raise self._error("a tag or comment is longer than 16 MiB, which SUMO never writes.")
        yield self._feed(b"")

    def _feed(self, chunk: bytes) -> pl.DataFrame:
        try:
            self._parser.Parse(chunk, not chunk)
        except expat.ExpatError as error:
            if not chunk:
                raise InputError(
                    f"{self._source} is cut off at line {error.lineno}. Let SUMO finish, or copy it again."
                ) from None
            raise self._error(f"this is not well-formed XML: {expat.ErrorString(error.code)}.") from None
        except InputError:
            raise
        except (LookupError, ValueError) as error:
            raise self._error(f"its encoding cannot be read ({error}). Save it as UTF-8.") from None
        names, cells, self._cells = (*_ATTRIBUTES, "time", "kind"), self._cells, []
        return pl.DataFrame([pl.Series(name, cells[at :: len(names)], pl.String) for at, name in enumerate(names)])

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise self._error("elements are nested far deeper than SUMO nests them.")
        if self._depth == 1 and tag != _ROOT:
            raise self._error(f"this is <{tag[:40]}>, not SUMO's <{_ROOT}>. Write that with sumo --fcd-output FILE.")
        if tag in ("vehicle", "person"):
            self._cells += *map(attributes.get, _ATTRIBUTES), self._time, tag
            self.lines.append(self._parser.CurrentLineNumber)
        elif tag == "timestep":
            self._time = attributes.get("time")

    def _end(self, tag: str) -> None:
        self._depth -= 1

    def _refuse_doctype(self, *_: Any) -> None:
        raise self._error("it has a DOCTYPE, which SUMO never writes. Delete it.")

    def _error(self, problem: str) -> InputError:
        return InputError(f"{self._source}, line {self._parser.CurrentLineNumber}: {problem}")
