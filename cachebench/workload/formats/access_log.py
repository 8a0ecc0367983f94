"""Common and Combined Log Format, as Apache and nginx write them, with or without a virtual host in front."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

import polars as pl

from cachebench.config.schema import TraceSettings
from cachebench.errors import InputError
from cachebench.workload.formats import compression, delimited
from cachebench.workload.formats.column import Column, quoted
from cachebench.workload.formats.hosts import IP
from cachebench.workload.formats.refusals import refuse_settings
from cachebench.workload.formats.requests import read_files
from cachebench.workload.trace import Trace

_LINE = (
    r'^[^ ]+ +[^ ]+ [^\[]+ \[[0-9]{1,2}/[A-Za-z]{3}/[0-9]{4}:[^\]"]+\] "([^"]|"[^ ])*"?" ([0-9]{3}|-) ([0-9]+|-)( |$)'
)
# Apache's vhost_combined. A user's name may hold a space, so the number of fields alone says nothing.
_MORE_IN_FRONT = r"^[^ ]+ +[^ -][^\[]* - [^ ]+ \["
_VIRTUAL_HOST = r"^([\w.-]*[A-Za-z_][\w.-]*(:[0-9]+)?|[^ ]+[0-9\]]:(80|443|8[0-9]{3})) [^ (-][^ ]* - [^ ]+ \["


def read(path: Path, settings: TraceSettings) -> Trace:
    refuse_settings(path, settings, "access_log", but=("columns", "keep", "drop", "key", "skip_bad_lines"))
    open_file = partial(_Log, skip_bad_lines=settings.skip_bad_lines)
    return read_files(path, settings, "access_log", "a web server's access log", open_file)


def _piece(text: pl.Expr, separator: str, at: int, pieces: int = 2) -> pl.Expr:
    return text.str.splitn(separator, pieces).struct[at]


class _Log:
    """A log as a table."""

    def __init__(self, path: Path, skip_bad_lines: bool) -> None:
        self.source = str(path)
        # Servers copy a request's bytes as they come, and escape a quote among them in one of two ways.
        data = delimited.clean(self.source, compression.read_bytes(path), "backslashreplace")
        if b"\\" in data:
            data = data.replace(b"\\\\", b"\\x5C").replace(b'\\"', b"\\x22")
        lines = delimited.lines(self.source, data)
        filled = lines.text != ""
        good = lines.text.str.contains(_LINE)
        prefixed = good & lines.text.str.contains(_MORE_IN_FRONT)
        named = lines.text.filter(prefixed).str.contains(_VIRTUAL_HOST)
        # Some clients ask for an address in place of the host's name.
        self.hosted = named.any() and 2 * prefixed.sum() > good.sum()
        if self.hosted:
            good = prefixed
        elif named.any():
            good &= ~lines.text.str.contains(_VIRTUAL_HOST)
        self.prefixed = prefixed.any()
        bad = filled & ~good
        if bad.any() and not (skip_bad_lines and good.any()):
            row = int(bad.arg_true()[0])
            kind = f" with{'' if self.hosted else 'out'} a virtual host, as most lines are" * named.any()
            raise InputError(
                f"{lines.place(row)}: {quoted(lines.text[row], 100)} is not in Common or Combined Log Format{kind}. "
                f"To leave out such lines ({bad.sum():,} of {filled.sum():,}), set skip_bad_lines=true."
            )
        self.skipped = {"blank lines": int((~filled).sum()), "lines that are not in the format": int(bad.sum())}
        self.lines = lines.only(good)
        self.fields = self._fields()
        self.names = list(self.fields)

    def _fields(self) -> dict[str, pl.Expr]:
        who, request, reply = pl.col("who"), pl.col("request"), pl.col("reply")
        first = int(self.hosted)
        client, login = _piece(who, " ", first, first + 2), _piece(who, " ", first + 2, first + 3)
        if self.prefixed and not self.hosted:
            # Proxies follow the client's address, and a collector's stamp precedes it.
            client = pl.coalesce(who.str.extract(rf"^{IP}[, ]"), who.str.extract(r"([^ ]+) - [^ ]+$"), client)
            login = who.str.extract(r"([^ ]+)$")
        # HTTP/0.9 has no protocol, and some clients leave spaces in the URL.
        url = _piece(request, " ", 1).str.replace(r" HTTP/[0-9.]+$", "").fill_null(request)
        return {
            **({"host": _piece(who, " ", 0).str.replace(r":(80|443)$", "")} if self.hosted else {}),
            "client": client,
            "login": login,
            "time": pl.col("time"),
            "method": _piece(request, " ", 0),
            "url": url,
            "protocol": request.str.extract(r" (HTTP/[0-9.]+)$"),
            "status": _piece(reply, " ", 0),
            "bytes": _piece(reply, " ", 1, 3),
            "referer": _piece(reply, '"', 1, 3),
            "agent": _piece(reply, '"', 3, 5),
        }

    def columns(self, positions: Collection[int], numeric: Collection[int] = ()) -> dict[int, Column]:
        wanted = sorted(set(positions))
        rest = pl.col("rest").str.splitn
        frame = (
            self.lines.text.alias("rest")
            .to_frame()
            .lazy()
            .select(rest(" [", 2).struct.rename_fields(["who", "rest"]).struct.unnest())
            .select("who", rest('] "', 2).struct.rename_fields(["time", "rest"]).struct.unnest())
            .select("who", "time", rest('" ', 2).struct.rename_fields(["request", "reply"]).struct.unnest())
            .select(self.fields[self.names[at]].alias(self.names[at]) for at in wanted)
            .collect()
        )
        return {at: Column(self.source, self.names[at], frame[self.names[at]], self.lines.place) for at in wanted}
