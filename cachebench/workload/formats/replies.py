"""A web log's methods and statuses: counts them, and finds the replies whose length is not the object's."""

from dataclasses import replace

import polars as pl

from cachebench.workload.formats.column import Column
from cachebench.workload.formats.numbers import whole_spelling

_MOST_COUNTS = 12


def sized(columns: dict[str, Column], notes: list[str]) -> dict[str, Column]:
    """The same columns, without the sizes that say nothing of the object."""
    columns = dict(columns)
    sizeless = []
    for role, values in (("method", ["HEAD"]), ("status", ["206", "304"])):
        if role in columns:
            text, counts = _tidy(columns[role].text)
            notes.append(f"Requests by {role}: {counts}.")
            # A column called `response` may as well hold milliseconds.
            if role == "method" or _are_statuses(text.head(1000)):
                sizeless.append(text.is_in(values))
    if "size" in columns and sizeless and (unsized := sizeless[0] | sizeless[-1]).any():
        cells = pl.select(pl.when(~unsized).then(columns["size"].cells)).to_series()
        columns["size"] = replace(columns["size"], cells=cells)
        notes.append(
            f"Replies that set no size, being to HEAD, partial (206) or not modified (304): {unsized.sum():,}."
        )
    return columns


def _are_statuses(text: pl.Series) -> bool:
    return text.str.contains(r"^([1-5][0-9][0-9]|0*|-)$").sum() > 0.9 * len(text)


def _tidy(text: pl.Series) -> tuple[pl.Series, str]:
    """The values in one spelling, and their counts as text."""
    text = text.fill_null("").alias("value")
    counts = text.value_counts()
    tidy = whole_spelling(counts["value"]).str.to_uppercase().str.replace(r"^([0-9]{3}) [A-Z].*", "$1").alias("value")
    if not tidy.equals(counts["value"]):
        text = text.replace_strict(counts["value"], tidy)
        counts = text.value_counts()
    counts = counts.sort("count", "value", descending=[True, False])
    shown = [
        f"{value if value.isalnum() and len(value) < 20 else repr(value[:20])} {count:,}"
        for value, count in counts.head(_MOST_COUNTS).rows()
    ]
    rest = counts["count"].slice(_MOST_COUNTS).sum()
    return text, ", ".join(shown) + f", others {rest:,}" * (rest > 0)
