"""Shared code of the server log readers, which refuses or skips the lines that are not in the log's format."""

import polars as pl

from cachebench.errors import InputError
from cachebench.readers.tables.column import Column, quoted

LOG_SETTINGS = ("columns", "keep", "drop", "key", "skip_bad_lines")


def good_lines(lines: Column, good: pl.Series, format_title: str, skip: bool) -> tuple[Column, dict[str, int]]:
    """Returns the lines marked `good`, and the counts of the others by kind.

    Bad lines are refused unless `skip` is set.
    """
    filled = lines.text != ""
    bad = filled & ~good
    if bad.any() and not (skip and good.any()):
        row = int(bad.arg_true()[0])
        raise InputError(
            f"{lines.place(row)}: {quoted(lines.text[row], 100)} is not in {format_title}. "
            f"To leave out such lines ({bad.sum():,} of {filled.sum():,}), set skip_bad_lines=true."
        )
    return lines.only(good), {"blank lines": int((~filled).sum()), "lines that are not in the format": int(bad.sum())}
