"""The quick way through delimited text that a program wrote: no quotes, no blank rows, and every row complete.

polars parses the numbers straight from the file. A count of some bytes proves that nothing was lost by that.
"""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import polars as pl

from cachebench.arrays import Array
from cachebench.background import meanwhile
from cachebench.jit import kernel
from cachebench.workload.formats.numbers import points_are_decimal
from cachebench.workload.limits import most_requests

# Below this, the careful way takes less time than loading the kernel.
WORTHWHILE_BYTES = 1 << 22
_SAMPLE_ROWS = 1000
_BLOCK = 224


def read(
    content: Path | bytes,
    above: int,
    separator: str,
    width: int,
    wanted: list[int],
    numeric: Collection[int],
    skipped: dict[str, int],
) -> pl.DataFrame | None:
    """The wanted columns below the first `above` lines, or None if the text is not that regular.

    A column comes as integers only if each is the usual spelling of its cell, or if it is among the `numeric` ones.
    """
    length = len(content) if isinstance(content, bytes) else content.stat().st_size
    if length < WORTHWHILE_BYTES or len(separator) > 1:
        return None
    codes = np.frombuffer(content, np.uint8) if isinstance(content, bytes) else np.asarray(np.memmap(content, mode="r"))
    *top, _ = codes[: 1 << 20].tobytes().split(b"\n", above)
    if len(top) < above or any(b"\r" in line[:-1] for line in top):
        return None
    tail = codes[-1024:].tobytes()
    ending = tail[len(tail.rstrip(b"\r\n")) :]
    body = codes[sum(len(line) + 1 for line in top) : len(codes) - len(ending)]
    if len(body) < 2 or b"\r" in ending.replace(b"\r\n", b""):
        return None
    blank = max(ending.count(b"\n") - 1, 0)
    # polars pads a short row, which the last column then shows.
    positions = sorted({*wanted, width - 1})

    def parse(types: dict[int, type[pl.DataType]], rows: int | None = None) -> pl.DataFrame | None:
        try:
            return pl.read_csv(
                content.absolute() if isinstance(content, Path) else content,
                has_header=False,
                skip_lines=above,
                schema={str(at): types.get(at, pl.String) for at in range(width)},
                columns=positions,
                separator=separator,
                quote_char=None,
                n_rows=rows,
                glob=False,
            )
        except pl.exceptions.PolarsError:
            return None

    sample = parse({}, _SAMPLE_ROWS)
    if sample is None or sample[:, -1].has_nulls() or any(cells.str.starts_with('"').any() for cells in sample):
        return None
    counting = meanwhile(length, _count, body, np.uint8(ord(separator)))
    if length > most_requests() and counting.result()[1] > most_requests():
        return None
    types = {at: kind for at in positions if (kind := _type(sample[str(at)], at in numeric))}
    frame = parse(types)
    separators, line_ends, irregular, padded = counting.result()
    if irregular:
        return None
    if frame is None and types:
        frame = parse({})
    elif padded and types.keys() & set(wanted) - set(numeric):
        frame = parse({at: kind for at, kind in types.items() if at in numeric})
    rows = line_ends + 1
    if frame is None or len(frame) != rows + blank or separators != rows * (width - 1):
        return None
    if frame[:rows, -1].has_nulls():
        return None
    skipped["blank lines"] = blank
    return frame.head(rows).select(map(str, wanted))


def _type(sample: pl.Series, numeric: bool) -> type[pl.DataType] | None:
    if sample.str.contains(r"^(0|[1-9][0-9]*)$").all():
        return pl.UInt64
    if numeric and sample.str.contains(r"^[0-9]+(\.[0-9]+)?$").all() and points_are_decimal(sample):
        return pl.Float64
    return None


@kernel
def _count(codes: Array, separator: int) -> tuple[int, int, bool, bool]:
    """Separators; line feeds; whether there is a quote, a lone CR or a wide gap; whether a field is like +1 or 01.

    The inner loop has no branches and counts in single bytes, so that the compiler handles dozens of bytes at once.
    """
    separators, line_ends = int(codes[0] == separator) + int(codes[-1] == separator), 0
    line_ends += int(codes[0] == 10) + int(codes[-1] == 10)
    irregular = padded = False
    for start in range(1, len(codes) - 1, _BLOCK):
        block = codes[start - 1 : start + _BLOCK + 1]
        fields = lines = odd = pads = np.uint8(0)
        for i in range(len(block) - 2):
            before, code, after = block[i], block[i + 1], block[i + 2]
            opens = (before == separator) | (before <= 32)
            fields = np.uint8(fields + np.uint8(code == separator))
            lines = np.uint8(lines + np.uint8(code == 10))
            gap = (separator == 32) & ((code == 9) | (opens & (code == 32)))
            odd = np.uint8(odd | np.uint8((opens & (code == 34)) | ((code == 13) & (after != 10)) | gap))
            pads = np.uint8(pads | np.uint8(opens & ((code == 48) | (code == 43)) & (after >= 48) & (after <= 57)))
        separators, line_ends = separators + int(fields), line_ends + int(lines)
        irregular, padded = irregular | bool(odd), padded | bool(pads)
    return separators, line_ends, irregular, padded
