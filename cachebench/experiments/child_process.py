"""Starts a Python process that calls one function.

`multiprocessing` is not used, because it either forks, which is unsafe in a process with threads, or imports the user's
script again, which would need a `__main__` guard. It also cannot give each child its own environment variables.
"""

import os
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from cachebench.experiments import IMPORTED_IN


def start_python(
    function: Callable[..., object], *args: int, env: dict[str, str], **options: Any
) -> subprocess.Popen[bytes]:
    """Calls an importable function in a new process, which has this one's import path and command line.

    `env` is added to this process's environment, and `options` are those of `subprocess.Popen`.
    """
    # An empty entry means the current folder, which a notebook may have changed since it imported its modules.
    path = [str(entry) or IMPORTED_IN for entry in sys.path] + [""] * ("" in sys.path)
    code = (
        f"import sys; sys.path[:] = {path!a}; del sys.argv[0]; "
        f"from {function.__module__} import {function.__name__} as main; main(*{args})"
    )
    return subprocess.Popen([sys.executable, "-c", code, *map(str, sys.argv)], env=os.environ | env, **options)
