"""The cost of a whole process."""

import json
import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple


class Spent(NamedTuple):
    seconds: float
    peak_bytes: int
    """With the pages of mapped files."""
    output: str


def python(*words, **variables):
    start, environment = time.perf_counter(), os.environ | variables
    with subprocess.Popen([sys.executable, *map(str, words)], stdout=subprocess.PIPE, env=environment) as process:
        output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return Spent(time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), output)


def cachebench_run(*words, **variables):
    """What `cachebench run` spent, and its entry in results.json."""
    with tempfile.TemporaryDirectory() as out:
        spent = python("-m", "cachebench", "run", *words, "--json", "--out", out, **variables)
    return spent, json.loads(spent.output)["runs"][0]
