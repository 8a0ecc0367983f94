"""Parses a column of numbers or dates as seconds, and describes how they were interpreted."""

import re

import numpy as np
import polars as pl

from cachebench.arrays import Array
from cachebench.errors import unknown
from cachebench.readers.tables.column import Column, as_array
from cachebench.readers.tables.numbers import numbers
from cachebench.readers.traces.roles import SECONDS, unit_in

UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds", "d": "days"}
_ISO = "Write times as ISO 8601, such as 2024-01-31T09:30:00, or as Unix seconds."
_NO_TIME = "is not a time. Fill in or delete the row, or ignore all times: columns.time=none."
# From 1990 to 2100 as Unix seconds, and to 2050 as a spreadsheet's days.
_UNIX_S = (631_152_000, 4_102_444_800)
_SHEET_DAYS = (32_874, 54_789)
_MAX_SECONDS = 1e11

# Each pattern of a date, with the strptime formats that it may have.
_DATES = {
    r"\d{4}([-/.])\d\d?\1\d\d?": {"year first": "%Y{0}%m{0}%d"},
    r"\d\d?([-/.])\d\d?\1\d{4}": {"day first": "%d{0}%m{0}%Y", "month first": "%m{0}%d{0}%Y"},
    r"\d\d?([-/ ])[A-Za-z]{3}\1\d{4}": {"day first": "%d{0}%b{0}%Y"},
    r"\d{8}()(?=T)": {"year first": "%Y%m%d"},
}
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p", "%H%M%S%.f")
_ZONE = r"[0-9]:?[0-9]{2}(\.[0-9]+)? ?(Z|[+-][0-9]{2}(:?[0-9]{2})?)$"


def check_time_unit(unit: str | None) -> None:
    if unit is not None and unit not in SECONDS:
        raise unknown("time_unit", unit, SECONDS)


def in_seconds(values: Array, unit: str) -> Array:
    # Dividing by 1000 gives the very float that the time has when written in seconds; multiplying by 0.001 may not.
    factor = SECONDS[unit]
    return values if factor == 1 else values * factor if factor > 1 else values / round(1 / factor)


def times(column: Column, unit: str | None, decimal: str | None, compact: bool = False) -> tuple[Array, str]:
    """Returns the times in seconds, and a phrase for the notes such as "in seconds".

    The first row decides whether the column holds dates. The result is float64, but with `compact`, uint32 seconds keep
    their type.
    """
    if column.cells.dtype in (pl.Datetime, pl.Date, pl.Duration):
        return _typed(column, unit)
    first = (column.cells.head(1).cast(pl.String)[0] or "").strip()
    if first in ("", "-"):
        raise column.error(0, _NO_TIME)
    for shape, layouts in _DATES.items():
        if match := re.match(shape + r"(?![\d.])", first):
            if unit is not None:
                raise column.error(0, f"is a date, so time_unit={unit} does not apply. Leave it out.")
            return _dates(column, {order: layout.format(match[1]) for order, layout in layouts.items()})
    if column.cells.dtype == pl.String and re.search(r"[:/]|\d-\d|[A-Za-z]{3}|^\d\d?\.\d\d?\.\d\d$", first):
        raise column.error(0, f"is neither a number nor a full date with a four-digit year. {_ISO}")

    narrow = compact and column.cells.dtype == pl.UInt32 and not column.cells.has_nulls()
    values = as_array(column.cells, np.uint32) if narrow else numbers(column, decimal)
    low, high = float(values.min()), float(values.max())
    if np.isnan(low):
        column.refuse(np.isnan(values), _NO_TIME)
    stated = unit or unit_in(column.name, "time")
    unit = stated or _unit_by_size(column, values, low, high)
    seconds = in_seconds(values, unit)
    if max(-low, high) * SECONDS[unit] > _MAX_SECONDS:
        column.refuse(
            np.abs(seconds) > _MAX_SECONDS,
            f"is over 3,000 years in {UNIT_NAMES[unit]}. Give the right unit: time_unit=ms, us or ns.",
        )
    return seconds, f"{'in' if stated else 'taken to be'} {UNIT_NAMES[unit]}"


def _typed(column: Column, unit: str | None) -> tuple[Array, str]:
    if unit is not None:
        raise column.error(0, f"has a unit already, so time_unit={unit} does not apply. Leave it out.")
    column.refuse(column.cells.is_null(), _NO_TIME)
    ticks, tick = column.cells.to_physical().to_numpy().astype(np.int64), getattr(column.cells.dtype, "time_unit", "d")
    if tick == "ns" and not (ticks % 1000).any():
        ticks, tick = ticks // 1000, "us"
    return in_seconds(ticks.astype(np.float64), tick), "durations" if column.cells.dtype == pl.Duration else "dates"


def _unit_by_size(column: Column, values: Array, low: float, high: float) -> str:
    """Infers the unit of numeric times from their magnitude, and refuses them if that is ambiguous."""
    for unit in ("ms", "us", "ns"):
        if _UNIX_S[0] <= low * SECONDS[unit] and high * SECONDS[unit] <= _UNIX_S[1]:
            return unit
    if high > _MAX_SECONDS:
        raise column.error(
            int(values.argmax()),
            "is too large for seconds, and not all rows are Unix times in one unit. Give it: time_unit=ms, us or ns.",
        )
    if _SHEET_DAYS[0] <= low and high <= _SHEET_DAYS[1]:
        raise column.error(0, "could be seconds or a spreadsheet's date. Say which: time_unit=s or time_unit=d.")
    if low >= 1990_01_01 and high <= 2100_01_01 and _look_like_dates(values):
        raise column.error(0, f"could be seconds or a date. If it is seconds, say time_unit=s. If not: {_ISO}")
    return "s"


def _look_like_dates(values: Array) -> bool:
    text = pl.Series(values).unique().cast(pl.String).str.strip_suffix(".0")
    return not text.str.to_date("%Y%m%d", strict=False).has_nulls()


def _dates(column: Column, layouts: dict[str, str]) -> tuple[Array, str]:
    text = column.text.str.strip_chars().fill_null("")
    if re.search(r"(UTC|GMT)$|\d\d,\d+", text[0]):
        text = text.str.replace(r" ?(UTC|GMT)$", "Z").str.replace(r"(:[0-9]{2}),", "$1.")
    zoned = re.search(_ZONE, text[0]) is not None and len(text[0]) > len("2024-01-31")
    readings = {order: _microseconds(text, layout, zoned) for order, layout in layouts.items()}
    fitting = {order: values for order, values in readings.items() if not values.has_nulls()}
    if not fitting:
        nearest = min(readings.values(), key=pl.Series.null_count)
        like = f", written like the first row's with{'' if zoned else 'out'} a zone" * (nearest[0] is not None)
        column.refuse(nearest.is_null(), f"is not a valid time{like}. {_ISO}")
    (order, values), *others = fitting.items()
    for _, other in others:
        column.refuse(values != other, f"could be day first or month first. {_ISO}")
    zones = "with their zones" if zoned else "with no zone, and are taken as UTC"
    return in_seconds(values.to_numpy(), "us"), f"dates, {order}, {zones}"


def _microseconds(text: pl.Series, date: str, zoned: bool) -> pl.Series:
    """Parses dates as Unix microseconds, with null where no format fits.

    Some writers omit zero seconds or a time of midnight, so the format of the time of day may vary from row to row.
    """
    layouts = [date + joint + clock + "%#z" * zoned for clock in _CLOCKS for joint in "T :"] + [date] * (not zoned)
    values = pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
    while values.has_nulls():
        rows = values.is_null().arg_true()
        rest = text if len(rows) == len(text) else text.gather(rows)
        layout = next((one for one in layouts if _parse(rest.head(1), one)[0] is not None), None)
        if layout is None:
            break
        layouts.remove(layout)
        values = _parse(rest, layout) if rest is text else values.scatter(rows, _parse(rest, layout))
    return values


def _parse(text: pl.Series, layout: str) -> pl.Series:
    values = text.str.to_datetime(layout, time_unit="us", strict=False).to_physical()
    # %Y also accepts two digits, as a year of the first century.
    return values.to_frame().select(pl.when(pl.first() > -_MAX_SECONDS * 1e6 / 4).then(pl.first())).to_series()
