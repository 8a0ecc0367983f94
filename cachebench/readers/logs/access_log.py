"""Common and Combined Log Format, as Apache and nginx write them, with or without a virtual host."""

import re
from collections.abc import Collection
from functools import partial
from pathlib import Path

import polars as pl

from cachebench.config.schema import TraceSettings
from cachebench.readers import detection
from cachebench.readers.files import compression, rotation
from cachebench.readers.logs.hosts import HOSTNAMES, IP
from cachebench.readers.logs.log_lines import LOG_SETTINGS, good_lines
from cachebench.readers.refusals import refuse_settings
from cachebench.readers.tables import delimited
from cachebench.readers.tables.column import Column
from cachebench.readers.traces.requests import read_files
from cachebench.workload.trace import Trace

_LINE = (
    r'^[^ ]+ +[^ ]+ [^\[]+ \[[0-9]{1,2}/[A-Za-z]{3}/[0-9]{4}:[^\]"]+\] "([^"]|"[^ ])*"?" ([0-9]{3}|-) ([0-9]+|-)( |$)'
)
# Lines with extra fields in front, as in Apache's vhost_combined. A login may contain a space, so counting the fields
# is not enough.
_MORE_IN_FRONT = r"^[^ ]+ +[^ -][^\[]* - [^ ]+ \["
_VIRTUAL_HOST = r"^([\w.-]*[A-Za-z_][\w.-]*(:[0-9]+)?|[^ ]+[0-9\]]:(80|443|8[0-9]{3})) [^ (-][^ ]* - [^ ]+ \["
# A field that holds only a domain name, perhaps with a label, quotes, brackets or a port.
_HOSTNAME = r'^["\[]?(?:\w+=)?((?:[\w-]+\.)+[A-Za-z]{2,}(?::[0-9]+)??)(?::80|:443)?["\],;]?$'
# Squid's `common` and `combined` formats add its result and its route, as in TCP_MISS:HIER_DIRECT.
_SQUID_RESULT = re.compile(r" (TCP|UDP|NONE|TAG)[A-Z_]*:[A-Z_]+( |$)")
_SAMPLE = 1000


def read(path: Path, settings: TraceSettings) -> Trace:
    refuse_settings(path, settings, "access_log", but=LOG_SETTINGS)
    open_file = partial(_Log, settings=settings)
    by_squid = any(map(_is_by_squid, rotation.parts(path)))
    title = "Squid's log in the Common or Combined Log Format" if by_squid else "a web server's access log"
    return read_files(path, settings, "access_log", title, open_file, cacheable_only=True, by_squid=by_squid)


def _is_by_squid(file: Path) -> bool:
    lines = detection.top_lines(compression.head(file))
    return 2 * sum(bool(_SQUID_RESULT.search(line)) for line in lines) > len(lines)


def _piece(text: pl.Expr, separator: str, at: int, pieces: int = 2) -> pl.Expr:
    return text.str.splitn(separator, pieces).struct[at]


def _parts(lines: pl.Series) -> pl.LazyFrame:
    rest = pl.col("rest").str.splitn
    return (
        lines.alias("rest")
        .to_frame()
        .lazy()
        .select(rest(" [", 2).struct.rename_fields(["who", "rest"]).struct.unnest())
        .select("who", rest('] "', 2).struct.rename_fields(["time", "rest"]).struct.unnest())
        .select("who", "time", rest('" ', 2).struct.rename_fields(["request", "reply"]).struct.unnest())
    )


class _Log:
    """An access log that is presented as a `Table`."""

    def __init__(self, path: Path, settings: TraceSettings) -> None:
        self.source = str(path)
        # Servers log a request's raw bytes, which need not be UTF-8, and escape a quote as either \" or \x22.
        data = delimited.clean(self.source, compression.read_bytes(path), "backslashreplace")
        if b"\\" in data:
            data = data.replace(b"\\\\", b"\\x5C").replace(b'\\"', b"\\x22")
        lines = delimited.lines(self.source, data)
        good = lines.text.str.contains(_LINE)
        prefixed = good & lines.text.str.contains(_MORE_IN_FRONT)
        named = lines.text.filter(prefixed).str.contains(_VIRTUAL_HOST)
        # Some clients send an IP address as the host, so not every line has to show a host name.
        self.hosted = named.any() and 2 * prefixed.sum() > good.sum()
        if self.hosted:
            good = prefixed
        elif named.any():
            good &= ~lines.text.str.contains(_VIRTUAL_HOST)
        self.prefixed = prefixed.any()
        kind = f" with{'' if self.hosted else 'out'} a virtual host, as most lines are" * named.any()
        self.lines, self.skipped = good_lines(
            lines, good, f"Common or Combined Log Format{kind}", settings.skip_bad_lines
        )
        self.fields = self._fields() | ({} if self.hosted else self._hostnames(settings.columns.get("host")))
        self.names = list(self.fields)

    def _fields(self) -> dict[str, pl.Expr]:
        who, request, reply = pl.col("who"), pl.col("request"), pl.col("reply")
        first = int(self.hosted)
        client, login = _piece(who, " ", first, first + 2), _piece(who, " ", first + 2, first + 3)
        if self.prefixed and not self.hosted:
            # Proxies' addresses may follow the client's, and a log collector's prefix may precede it.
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

    def _hostnames(self, chosen: str | None) -> dict[str, pl.Expr]:
        """Returns columns for the extra fields that hold domain names, which custom log formats add.

        The module `hosts` decides later whether one of them names the web site.
        """
        sample = _parts(self.lines.text.gather_every(len(self.lines.text) // _SAMPLE + 1))
        # Search only after the client's IP address and leave out the login, because a client's name, a collector's name
        # or a login may also look like a domain.
        who = pl.col("who").str.extract(rf"^{IP}[, ](.*)", 4).fill_null("").str.replace(r"(^| )- [^ ]+", "")
        reply = pl.col("reply")
        # Some clients send a bare domain as the referer or the agent. Those fields are skipped unless nearly every line
        # has a domain in the referer's place.
        bare = _piece(reply, '"', 1, 3).str.contains(_HOSTNAME).fill_null(False)
        if sample.select(bare.mean()).collect().item() < 0.9:
            reply = reply.str.replace(r'^[^ ]+ [^ ]+ "[^"]*" "[^"]*"', "")
        fields = pl.concat_str(who, reply, separator=" ").str.extract_all(r'"[^"]*"|[^ "]+')
        name = pl.element().str.extract(_HOSTNAME).drop_nulls()
        counts = sample.select(fields.list.eval(name).list.len()).collect().to_series()
        return {
            column: fields.list.eval(name).list.get(-at, null_on_oob=True)
            for at, column in enumerate(HOSTNAMES, 1)
            if column == chosen or (counts >= at).sum() > len(counts) / 10
        }

    def columns(self, positions: Collection[int], numeric: Collection[int] = ()) -> dict[int, Column]:
        wanted = sorted(set(positions))
        frame = (
            _parts(self.lines.text).select(self.fields[self.names[at]].alias(self.names[at]) for at in wanted).collect()
        )
        return {at: Column(self.source, self.names[at], frame[self.names[at]], self.lines.place) for at in wanted}
