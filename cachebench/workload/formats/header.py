"""Finds a table's separator and its header, which may lie below titles."""

import csv
import io
import re
from dataclasses import dataclass

from cachebench.errors import InputError
from cachebench.workload.formats.column import quoted
from cachebench.workload.formats.roles import Vocabulary, plain

_SEPARATORS = ",\t;|"
_NUMBER = re.compile(r"[-+]?[\d.]+")
_LINES = 50
_LINE_BYTES = 1 << 16


@dataclass(frozen=True)
class Line:
    """One line near the top of a file, split in one way."""

    number: int
    offset: int
    text: str
    separator: str
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def find_header(source: str, data: bytes, vocabulary: Vocabulary) -> Line:
    """The line that names the most roles. `data` is clean text, as `delimited.clean` returns it."""
    lines, key, setting = _top_lines(data), vocabulary.key, f"{vocabulary.setting}.{vocabulary.key}"
    if not any(line.filled for line in lines):
        raise InputError(
            f"{source} is empty, or has only blank lines. A table starts with a header such as {vocabulary.example}."
        )
    header = max(lines, key=lambda line: (len(vocabulary.roles(line.cells)), -line.number, len(line.cells)))
    its_roles = vocabulary.roles(header.cells)
    above = [line for line in lines if line.separator == header.separator and line.number < header.number]
    # A value such as "video" can pass for a column name, and then the rows above it would be lost as titles.
    certain = len(its_roles) > 1 or key in map(plain, header.cells)
    if rows := [line for line in above if line.filled >= max(header.filled, 3 if certain else 1)]:
        if certain:
            raise InputError(
                f"{source}: line {header.number} looks like the header, but line {rows[0].number} above it looks like "
                f"a row: {quoted(rows[0].text)}. Make the header the first line."
            )
        its_roles = []
    if not its_roles:
        header = max(lines, key=lambda line: (line.filled, -line.number))
    example = vocabulary.example + " with commas between columns" * (header.filled == 1)
    if not certain and any(_NUMBER.fullmatch(cell) for cell in header.cells):
        raise InputError(
            f"{source} has no header: line {header.number} is {quoted(header.text, 120)}. Add a first line that names "
            f"the columns, such as {example}. Other names are set with {setting}=NAME."
        )
    if key not in its_roles and key not in vocabulary.named:
        raise InputError(
            f"{source}: no column name for the {key} in line {header.number}: {quoted(header.text, 120)}. "
            f"If that is the header, name the column: {setting}=NAME. If not, add a first line such as {example}."
        )
    return header


def _top_lines(data: bytes) -> list[Line]:
    lines: list[Line] = []
    stream, number = io.BytesIO(data), 0
    while len(lines) < _LINES * len(_SEPARATORS) and (raw := stream.readline(_LINE_BYTES)):
        number += 1
        if text := raw.decode(errors="replace").strip("\n"):
            for separator in _SEPARATORS:
                cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
                lines.append(Line(number, stream.tell() - len(raw), text, separator, [cell.strip() for cell in cells]))
        if len(raw) == _LINE_BYTES:
            break
    return lines
