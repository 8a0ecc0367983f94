"""Checks an updater's class before it is compiled. The updater's answers are checked in `engine/caching.py`."""

import inspect
from typing import Any

from cachebench.engine.caching import CALLS
from cachebench.engine.validation.base import Illegal
from cachebench.updaters import CompiledUpdater


def check_compiled_calls(kind: Any) -> None:
    """Checks the signatures of a compiled updater's methods, since numba's own error would be pages long."""
    if not (isinstance(kind, type) and issubclass(kind, CompiledUpdater)):
        return
    names = ["cache", "rows", "row", "event", *(["table"] if kind.table_type is not None else [])]
    for call in CALLS:
        if inspect.isfunction(function := getattr(kind, call, None)):
            try:
                inspect.signature(function).bind(*names)
            except TypeError:
                raise Illegal(
                    f"has {call}{inspect.signature(function)}; make it a @staticmethod of ({', '.join(names)})."
                ) from None
