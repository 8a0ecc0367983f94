"""Corrects the sizes in a web log, using HTTP methods and statuses.

A reply's length is not always the object's size.
"""

from dataclasses import replace

import polars as pl

from cachebench.readers.tables.column import Column
from cachebench.readers.tables.numbers import normalise_integers

_MAX_COUNTS_SHOWN = 12
# Only a successful reply with a whole body carries the object. The body of a redirect or an error is another page.
_WITHOUT_OBJECT = {"method": "^HEAD$", "status": "^([1345][0-9][0-9]|20[456])$"}


def drop_non_object_sizes(columns: dict[str, Column], notes: list[str]) -> dict[str, Column]:
    """Returns the columns with the size blanked for each reply that does not carry the whole object."""
    columns = dict(columns)
    sizeless = []
    for role, pattern in _WITHOUT_OBJECT.items():
        if role in columns:
            text, counts = _normalise(columns[role].text)
            notes.append(f"Requests by {role}: {counts}.")
            # A column called `response` may as well hold milliseconds.
            if role == "method" or _are_statuses(text.head(1000)):
                sizeless.append(text.str.contains(pattern))
    if "size" in columns and sizeless and (unsized := sizeless[0] | sizeless[-1]).any():
        cells = pl.select(pl.when(~unsized).then(columns["size"].cells)).to_series()
        columns["size"] = replace(columns["size"], cells=cells)
        notes.append(
            f"Replies that set no size, being to HEAD, partial, empty, redirects or errors: {unsized.sum():,}."
        )
    return columns


def _are_statuses(text: pl.Series) -> bool:
    return text.str.contains(r"^([1-5][0-9][0-9]|0*|-)$").sum() > 0.9 * len(text)


def _normalise(text: pl.Series) -> tuple[pl.Series, str]:
    """Returns the methods or statuses in a standard form, and a summary of their counts for the notes."""
    text = text.fill_null("").alias("value")
    counts = text.value_counts()
    normalised = (
        normalise_integers(counts["value"]).str.to_uppercase().str.replace(r"^([0-9]{3}) [A-Z].*", "$1").alias("value")
    )
    if not normalised.equals(counts["value"]):
        text = text.replace_strict(counts["value"], normalised)
        counts = text.value_counts()
    counts = counts.sort("count", "value", descending=[True, False])
    shown = [
        f"{value if value.isalnum() and len(value) < 20 else repr(value[:20])} {count:,}"
        for value, count in counts.head(_MAX_COUNTS_SHOWN).rows()
    ]
    rest = counts["count"].slice(_MAX_COUNTS_SHOWN).sum()
    return text, ", ".join(shown) + f", others {rest:,}" * (rest > 0)
