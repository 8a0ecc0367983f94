"""Corrects the sizes in a web log, using HTTP methods and statuses.

A reply's length is not always the object's size.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from cachebench.arrays import Array, pair_keys, split_keys
from cachebench.jit import kernel
from cachebench.readers.tables.column import Column
from cachebench.readers.tables.numbers import normalise_integers
from cachebench.readers.traces import roles
from cachebench.workload.numbering import number_ids
from cachebench.workload.trace import Trace

_MAX_COUNTS_SHOWN = 12
# Only a successful reply with a whole body carries the object. The body of a redirect or an error is another page.
_WITHOUT_OBJECT = {"method": "^HEAD$", "status": "^([1345][0-9][0-9]|20[456])$"}
_WITHOUT_BODY = {"method": "HEAD", "status": "304"}
# The W3C's, nginx's, Cloudflare's, Google Cloud's and the AWS load balancers' names for all the bytes of a reply.
_WITH_HEADERS = ("sc_bytes", "bytes_sent", "edge_response_bytes", "http_request_response_size", "sent_bytes")
_HEADER_BYTES = (50, 2000)
_JITTER_BYTES = 1000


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


def include_headers(columns: dict[str, Column]) -> bool:
    """Whether the sizes count a reply's headers: the column's name says so, or replies with no body have a length."""
    if "size" not in columns:
        return False
    if roles.plain(columns["size"].name) in map(roles.plain, _WITH_HEADERS):
        return True
    bodiless = [columns[role].text == value for role, value in _WITHOUT_BODY.items() if role in columns]
    if not bodiless:
        return False
    lengths = columns["size"].cells.filter(bodiless[0] | bodiless[-1]).cast(pl.String).cast(pl.Float64, strict=False)
    return 2 * lengths.is_between(*_HEADER_BYTES).sum() > len(lengths)


def without_header_jitter(trace: Trace) -> Trace:
    """Undoes the variation that headers cause: a size within 1 kB of its item's earlier size becomes that size."""
    if trace.size_bytes is None:
        return trace
    size_bytes = trace.size_bytes.astype(np.int64)
    band = np.minimum(size_bytes // _JITTER_BYTES, 2**31 - 1)
    number, keys, _ = number_ids(pair_keys(number_ids(trace.item)[0], band))
    by_key = np.argsort(keys)
    order = np.arange(len(band)) if trace.time_s is None else np.argsort(trace.time_s, kind="stable")
    item_of_band = split_keys(keys[by_key])[0].astype(np.int64)
    changed = _snap_sizes(size_bytes, order, np.argsort(by_key)[number], item_of_band, np.zeros(len(keys), np.int64))
    if not changed:
        return trace
    note = f"Sizes include headers. Those within 1 kB of an earlier size of their item take that size: {changed:,}."
    return replace(trace, size_bytes=size_bytes, notes=(*trace.notes, note))


@kernel
def _snap_sizes(size_bytes: Array, order: Array, band: Array, item_of_band: Array, size_of_band: Array) -> int:
    """Replaces each size, in place, by its item's nearest earlier size within 1 kB. Returns how many changed.

    Each item's sizes are grouped into bands that are 1 kB wide, numbered by item and then by size. The sizes that are
    kept are at least 1 kB apart, so a band holds at most one, and only a size's own band and the two beside it matter.
    """
    changed = 0
    for i in order:
        given, own, nearest = size_bytes[i], band[i], _JITTER_BYTES
        if not given:
            continue
        for other in range(max(own - 1, 0), min(own + 2, len(size_of_band))):
            earlier = size_of_band[other]
            if earlier and item_of_band[other] == item_of_band[own] and abs(earlier - given) < nearest:
                size_bytes[i], nearest = earlier, abs(earlier - given)
        if nearest == _JITTER_BYTES:
            size_of_band[own] = given
        changed += size_bytes[i] != given
    return changed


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
