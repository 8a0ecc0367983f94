"""A second process, kept between checks, whose hashes of text differ from this one's."""

import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cache
from typing import Any, TypeVar

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

T = TypeVar("T")


@cache
def _pool() -> Any:
    return ProcessPoolExecutor(1, env={"PYTHONHASHSEED": "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"})


def elsewhere(function: Callable[..., T], *args: Any, **named: Any) -> T:
    try:
        answer: T = _pool().submit(_call, function, args, named).result()
    except BrokenProcessPool:
        dismiss()
        raise
    return answer


def _call(function: Callable[..., T], args: Any, named: Any) -> T:
    with redirect_stdout(sys.stderr):
        return function(*args, **named)


def dismiss() -> None:
    """The next call gets a new process, which imports any edited plugin afresh."""
    if _pool.cache_info().currsize:
        _pool().shutdown()
        _pool.cache_clear()
