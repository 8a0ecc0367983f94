"""The command lines that repeat stored runs."""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from cachebench.config.keys import is_filter
from cachebench.results.result import Result

_NEEDS_NO_QUOTES = re.compile(
    r"(?!(?i:null|true|false|inf|nan)$)[A-Za-z_][\w.\-]*|\d[\d.]*(%|[A-DF-Za-df-z][A-Za-z]*)", re.ASCII
)


def override_word(key: str, *values: Any) -> str:
    """Returns `key=value`, or a sweep over several values, quoted so that Hydra parses the same values back."""
    return f"{key}={','.join(_format_value(value, is_filter(key)) for value in values)}"


def _format_value(value: Any, unquoted_is_text: bool) -> str:
    """Formats a value in Hydra's grammar. With `unquoted_is_text`, as for a filter, numbers need an explicit type."""
    if unquoted_is_text and isinstance(value, int | float | None):
        return "''" if value is None else f"{type(value).__name__}({value})"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, int | float):
        return str(value)
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{_format_value(part, unquoted_is_text)}" for key, part in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(_format_value(part, unquoted_is_text) for part in value) + "]"
    text = str(value)
    if _NEEDS_NO_QUOTES.fullmatch(text):
        return text
    # Backslashes are special only before a quote.
    return "'" + re.sub(r"(\\*)('|\Z)", lambda match: match[1] * 2 + (match[2] and "\\'"), text) + "'"


def commands(results: Sequence[Result]) -> list[str]:
    """Returns one POSIX shell command for each comparison or single run, to run where the originals were started."""
    return list(dict.fromkeys(shlex.join(["cachebench", *(one.command or _run_words(one))]) for one in results))


def _run_words(result: Result) -> list[str]:
    words = ["run", *(override_word(key, value) for key, value in result.overrides.items())]
    for name, file in result.files.items():
        path = str(file.get("path") or f"{name.upper()}_FILE")
        words += [f"--{name}={path}"] if path.startswith("-") else [f"--{name}", path]
    return words
