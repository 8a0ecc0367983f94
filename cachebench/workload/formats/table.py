"""Delimited text with a header: a request in each row."""

import math
from pathlib import Path

import numpy as np

from cachebench.arrays import Array
from cachebench.config.schema import TraceSettings
from cachebench.errors import InputError
from cachebench.workload.formats import roles
from cachebench.workload.formats.column import Column
from cachebench.workload.formats.ids import ids
from cachebench.workload.formats.numbers import amounts, check_decimal
from cachebench.workload.formats.refusals import first_bytes, refuse_other_kinds
from cachebench.workload.formats.tables import read_columns
from cachebench.workload.formats.times import UNIT_NAMES, check_time_unit, in_seconds, times
from cachebench.workload.trace import Trace

_USUAL_RATING_TOP = 5.0


def read(path: Path, settings: TraceSettings) -> Trace:
    _check(settings)
    head = first_bytes(path)
    refuse_other_kinds(path, head)
    if b"\0" in head.partition(b"\n")[0]:
        raise InputError(f"{path} is binary or UTF-16, not UTF-8 text, and is not oracleGeneral. Save it as CSV UTF-8.")
    columns, notes = read_columns(path, roles.Vocabulary(settings.columns))
    return to_trace(columns, settings, (path,), notes)


def to_trace(columns: dict[str, Column], settings: TraceSettings, files: tuple[Path, ...], notes: list[str]) -> Trace:
    for setting, role in (("time_unit", "time"), ("rating_top", "rating")):
        if getattr(settings, setting) is not None and role not in columns:
            raise InputError(
                f"{columns['item'].source}: {setting} needs a {role} column. Name it: columns.{role}=NAME."
            )
    time_s = user = None
    if "time" in columns:
        time_s, reading = times(columns["time"], settings.time_unit, settings.decimal)
        notes.append(f"Times are {reading}." + " If they are not, set time_unit." * reading.startswith("taken"))
    item = ids(columns["item"]).codes
    if "user" in columns:
        user, anonymous, _ = ids(columns["user"], optional=True)
        if anonymous == len(user):
            user = None
            notes.append(f"Column {columns['user'].name!r} has no values.")
        elif anonymous:
            notes.append(f"The rows with no user ({anonymous:,}) count as one user.")

    size_bytes, rating, use_time_s, use_count = (
        _measure(columns[role], role, settings, notes) if role in columns else None
        for role in ("size", "rating", "use_time", "use_count")
    )
    return Trace(
        item=item,
        time_s=time_s,
        size_bytes=None if size_bytes is None else np.fmax(size_bytes, 0).astype(np.int64),
        user=user,
        rating=rating,
        rating_top=None if rating is None else _rating_top(columns["rating"], rating, settings.rating_top, notes),
        use_time_s=use_time_s,
        use_count=use_count,
        files=files,
        notes=tuple(notes),
    )


def _check(settings: TraceSettings) -> None:
    check_time_unit(settings.time_unit)
    check_decimal(settings.decimal)
    if settings.rating_top is not None and not 0 < settings.rating_top < math.inf:
        raise InputError(f"rating_top must be a positive number, not {settings.rating_top:g}.")


def _measure(column: Column, role: str, settings: TraceSettings, notes: list[str]) -> Array | None:
    """Amounts in bytes, in seconds or as they are, or None for a column with no values."""
    unit = roles.unit_in(column.name, role)
    whole = role == "use_count" or (role == "size" and unit in (None, "B"))
    values = amounts(column, settings.decimal, whole)
    if np.isnan(values).all():
        notes.append(f"Column {column.name!r} has no values.")
        return None
    if role == "use_time":
        notes.append(f"Use times are {'in' if unit else 'taken to be'} {UNIT_NAMES[unit or 's']}.")
        return in_seconds(values, unit or "s")
    if unit is not None and unit != "B":
        notes.append(f"Sizes are in {unit} of {roles.BYTES[unit]:,} bytes.")
        column.refuse(values >= 2**53 / roles.BYTES[unit], "is too large: the limit is 2^53 bytes. Check the unit.")
        return np.asarray(np.rint(values * roles.BYTES[unit]))
    return values


def _rating_top(column: Column, rating: Array, given: float | None, notes: list[str]) -> float:
    top = _USUAL_RATING_TOP if given is None else given
    column.refuse(rating > top, f"is above {top:g}. Give the top of the rating scale, such as rating_top=10.")
    notes.append(
        f"Ratings are taken to be out of {top:g}. If they are not, set rating_top."
        if given is None
        else f"Ratings are out of {top:g}."
    )
    return top
