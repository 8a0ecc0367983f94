"""Builds the cache key of a web log from its URL, host and query columns. The key becomes the item id."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from cachebench.config.schema import TraceSettings
from cachebench.errors import InputError, unknown
from cachebench.readers.files import rotation
from cachebench.readers.logs import hosts
from cachebench.readers.tables.column import Column, quoted
from cachebench.readers.tables.opening import listed
from cachebench.readers.traces import roles

_PARTS = {"host", "query"}
_KEY_PARTS = ("file", "host", "path", "query")
_ADDRESSES = ("url", "uri", "path", "stem")
_ORIGIN = r"^[A-Za-z]+://[^/?]*"
_REQUEST_LINE = r"^([A-Z]+) (.+) HTTP/[0-9.]+$"
_PATH = r"^\s*([A-Z]+ )?/"


def _holds_addresses(item: Column) -> bool:
    return roles.plain(item.name).endswith(_ADDRESSES) or _mostly(item, rf"^\s*/|{_ORIGIN}")


def _mostly(column: Column, pattern: str) -> bool:
    """Whether most of the column's first 100 cells match the pattern."""
    first = column.cells.head(100)
    return first.dtype == pl.String and 2 * first.str.contains(pattern).sum() > len(first)


def _key_parts(key: str) -> list[str]:
    parts = [part.strip() for part in key.lower().split("+")]
    for part in parts:
        if part not in _KEY_PARTS:
            raise unknown("part of the key", part, _KEY_PARTS)
    return parts


def positions(source: str, header: Sequence[str], settings: TraceSettings) -> dict[str, int]:
    """Returns the position of each role's column, and of the columns that may name the web site."""
    named = dict(settings.columns)
    # A column called `host` may be the client or the web site, so the other columns are assigned first.
    chosen = {roles.plain(str(name)) for name in named.values()}
    bare = [] if "host" in chosen else roles.find_by_name(header, "host")
    found = roles.Vocabulary(named).assign(source, ["" if at in bare else name for at, name in enumerate(header)])
    if bare and "user" not in named:
        found.setdefault("user", bare[0])
    return hosts.find_host_columns(
        header, found, named, settings.key is not None and "host" in _key_parts(settings.key)
    )


def file_column(items: Sequence[Column], settings: TraceSettings) -> dict[str, Column]:
    """Returns a `file` column that names the log that each row came from, if that may stand for the web site.

    Otherwise the result is empty. `items` holds the item column of each file.
    """
    names = [rotation.series(Path(item.source)) for item in items]
    if settings.key is not None:
        wanted = "file" in _key_parts(settings.key)
    else:
        wanted = len(set(names)) > 1 and "host" not in settings.columns and any(_mostly(item, _PATH) for item in items)
    if not wanted:
        return {}
    rows = np.repeat(np.arange(len(items), dtype=np.uint32), [len(item.cells) for item in items])
    cells = pl.Series(names, dtype=pl.Enum(sorted(set(names)))).gather(rows)
    return {"file": Column(items[0].source, "file", cells, lambda row: items[rows[row]].source)}


def resolve_url_columns(columns: dict[str, Column], settings: TraceSettings) -> dict[str, Column]:
    """Returns the columns with the parts of the URL resolved.

    A request line such as `GET /a HTTP/1.1` is split into its method and URL. The host and query columns are dropped if
    the items are not URLs, unless the user asked for them. A candidate host column becomes the host if it names web
    sites.
    """
    columns = dict(columns)
    candidates, item = (
        [columns.pop(candidate) for candidate in hosts.CANDIDATE_ROLES if candidate in columns],
        columns["item"],
    )
    if _mostly(item, _REQUEST_LINE):
        columns["item"] = replace(item, cells=item.cells.str.replace(_REQUEST_LINE, "$2"))
        columns.setdefault("method", replace(item, cells=item.cells.str.extract(_REQUEST_LINE)))
    if "host" in columns and roles.plain(columns["host"].name).startswith("bucket") and not _holds_addresses(item):
        columns["item"] = replace(item, cells="/" + item.text.replace("", None))
    if settings.key is None and not _holds_addresses(columns["item"]):
        return {role: one for role, one in columns.items() if role not in _PARTS or role in settings.columns}
    for column in candidates:
        if hosts.are_sites(column, columns, ask=settings.key is None):
            return {role: one for role, one in columns.items() if one.name != column.name} | {"host": column}
    return columns


def with_cache_key(columns: dict[str, Column], key: str | None, notes: list[str]) -> dict[str, Column]:
    """Returns the columns with the item replaced by the cache key."""
    columns = dict(columns)
    if key is None and "file" in columns and "host" not in columns:
        _refuse_shared_paths(columns["item"], columns["file"])
    if key is not None or _holds_addresses(columns["item"]) or columns.keys() & _PARTS:
        columns["item"] = _key(columns, key, notes)
        if "user" in columns and roles.plain(columns["user"].name) == "host" and "host" not in columns:
            notes.append(f"Column {columns['user'].name!r} is taken for the client. For a site, set columns.host=host.")
    return columns


def refuse_cut_queries(item: Column, key: str | None) -> None:
    if key is None or "query" in _key_parts(key):
        item.refuse(
            item.text.str.ends_with("?"),
            "has had its query cut off by Squid, so different objects may have that URL. "
            "Leave such requests out with \"drop.url='*?'\", or count each path as one object: key=host+path.",
        )


def _refuse_shared_paths(item: Column, file: Column) -> None:
    """Refuses two logs that share a path and name no hosts, since they may be of one web site or of two."""
    rows = pl.DataFrame({"item": item.text, "file": file.cells}).with_row_index()
    firsts = rows.unique(["item", "file"], keep="first", maintain_order=True).filter(pl.col("item").is_duplicated())
    if len(firsts):
        one, other = firsts.filter(pl.col("item").eq_missing(firsts["item"][0]))["index"].head(2)
        raise InputError(
            f"{file.place(one)} and {file.place(other)} both have {quoted(item.text[one] or '')}, and name no hosts. "
            "Say whether they are of different sites, key=file+path+query, or of one, key=path+query."
        )


def _key(columns: dict[str, Column], key: str | None, notes: list[str]) -> Column:
    item = columns["item"]
    if key is None and not columns.keys() & _PARTS:
        notes.append(f"The cache key is the whole of {item.name!r}, with any host and query in it.")
        return item
    target = item.text.str.strip_chars()
    item.refuse(target.fill_null("") == "", "is empty. Fill it in, or delete the row.")
    host = _filled(columns["host"]) if "host" in columns else None
    if target.str.contains(_ORIGIN).any():
        own = target.str.extract(r"^[A-Za-z]+://([^/?]*)")
        host = own.fill_null("" if host is None else host)
        target = target.str.replace(_ORIGIN + "/?", "/")
    parts = _key_parts(key) if key is not None else [*["host"] * (host is not None), "path", "query"]
    if "host" in parts and host is None:
        raise InputError(
            f"{item.source} names no hosts, which key={key} needs. Leave it out, or set columns.host=NAME."
        )
    path, query = target.str.splitn("?", 2).struct.unnest()
    if "query" in columns:
        query = query.fill_null(_filled(columns["query"]).str.strip_prefix("?"))
    pieces = {
        "file": pl.lit(columns["file"].text + " " if "file" in parts else ""),
        "host": pl.lit(host).str.to_lowercase() if host is not None else pl.lit(""),
        "path": pl.lit(path),
        "query": pl.when(query != "").then("?" + query).otherwise(pl.lit("" if "path" in parts else "?")),
    }
    if "file" in parts:
        notes.append(f"Sites, by the files' names: {listed(columns['file'].text.unique().sort().to_list())}.")
    notes.append(f"The cache key is {'+'.join(part for part in _KEY_PARTS if part in parts)}.")
    text = pl.select(pl.concat_str(pieces[part] for part in _KEY_PARTS if part in parts)).to_series()
    return replace(item, cells=text)


def _filled(column: Column) -> pl.Series:
    return column.text.str.strip_chars().fill_null("").replace("-", "")
