"""Decides whether a column called `host`, `hostname` or `site` names web sites or clients.

Web sites belong in the cache key, and clients do not.
"""

from collections.abc import Mapping, Sequence

import polars as pl

from cachebench.errors import InputError
from cachebench.readers.tables.column import Column, quoted
from cachebench.readers.traces import roles

IP = r"([0-9]{1,3}(\.[0-9]{1,3}){3}|[0-9A-Fa-f]*(:[0-9A-Fa-f.]*){2,})"
_DOMAIN = r"(?i)\.[a-z]{2,}(:[0-9]+)?$"
_SITE = r"(?i)^(www|cdn|static|assets|img|images|media|video|api)[0-9]*\..+\."
HOSTNAMES = ("hostname", "hostname2", "hostname3")
"""The column names for an access log's extra fields that hold domain names, counted from the end of the line."""
CANDIDATE_ROLES = {f"maybe_{name}": name for name in ("host", *HOSTNAMES, "site")}
_CLIENTS = ("client", "client_ip", "remote_addr", "remote_ip", "ip", "c_ip")
# Fields that follow the client in Common Log Format.
_AFTER_CLIENT = ("logname", "ident", "identd", "rfc931", "rfc1413", "authuser")
_SAMPLE, _MANY_ADDRESSES, _MANY_CLIENTS = 200_000, 10, 100


def find_host_columns(
    header: Sequence[str], positions: Mapping[str, int], named: Mapping[str, str], host_in_key: bool
) -> dict[str, int]:
    """Returns `positions` with the columns that may name the web site added.

    A column gets the role `host` if the header or the `key` setting decides the matter. Otherwise it gets one of
    `CANDIDATE_ROLES`, and `are_sites` judges it by its values.
    """
    # A `domain` may be only the end of the host's name.
    if "host" in named or ("host" in positions and roles.plain(header[positions["host"]]) != "domain"):
        return dict(positions)
    chosen = {positions.get(role) for role in named}
    found = {
        candidate: at
        for candidate, name in CANDIDATE_ROLES.items()
        for at in roles.find_by_name(header, name)
        if at not in chosen
    }
    if (at := found.get("maybe_host")) is not None:
        if not host_in_key and any(roles.find_by_name(header, name) for name in _AFTER_CLIENT):
            del found["maybe_host"]
        elif host_in_key or any(roles.find_by_name(header, name) for name in _CLIENTS):
            return {role: other for role, other in positions.items() if other != at} | {"host": at}
    return {**positions, **found}


def are_sites(column: Column, columns: Mapping[str, Column], ask: bool) -> bool:
    """Judges from a sample of its values whether a column names web sites.

    With `ask`, it raises `InputError` if the values are ambiguous and the answer would change which requests are for
    the same item.
    """
    cells = {"host": column} | {role: columns[role] for role in ("item", "size") if role in columns}
    step, name = -(-len(column.cells) // _SAMPLE), roles.plain(column.name)
    rows = pl.DataFrame({role: one.cells.gather_every(step).cast(pl.String) for role, one in cells.items()})
    hosts = rows["host"].drop_nulls().unique().str.strip_chars()
    addresses = hosts.str.contains(rf"^({IP}|(?i)(client|user)[-_]?[0-9]+)$").sum()
    if addresses == len(hosts) or addresses >= max(_MANY_ADDRESSES, len(hosts) / 10):
        return False
    if rows["item"].str.contains("^[A-Za-z]+://").all():
        return False
    # A log that splits the query out of the URL has split the host out of it too.
    if 2 * hosts.str.contains(_SITE).sum() > len(hosts) or (name == "host" and "query" in columns):
        return True
    shared = rows.drop_nulls(["host", "item"]).filter(pl.col("host").n_unique().over("item") > 1)
    if shared.is_empty() or (name == "site" and not hosts.str.contains(_DOMAIN).any()):
        return False
    # The values are clients if there are many, and they request the same paths and get replies of the same sizes.
    alike = shared.filter(pl.col("host").n_unique().over(rows.columns[1:]) > 1)
    if not ask or (len(hosts) >= _MANY_CLIENTS and 2 * len(alike) > len(rows)):
        return False
    other = f"columns.user={column.name}" if name == "host" else "columns.host=none"
    raise InputError(
        f"{column.source}: column {column.name!r}, with values such as {quoted(shared['host'][0])}, could name web "
        f"sites, each with its own {quoted(shared['item'][0])}, or machines that ask for the same one. "
        f"Say which: columns.host={column.name} or {other}."
    )
