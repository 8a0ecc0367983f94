"""The cost of a whole process."""

import json
import os
import resource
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
    """Started by a small go-between, because a process's peak memory begins at its parent's."""
    command = [sys.executable, "-P", __file__, *map(str, words)]
    return Spent(*json.loads(subprocess.check_output(command, env=os.environ | variables)))


def cachebench_run(*words, **variables):
    """What `cachebench run` spent, and its entry in results.json."""
    with tempfile.TemporaryDirectory() as out:
        spent = python("-m", "cachebench", "run", *words, "--json", "--out", out, **variables)
    return spent, json.loads(spent.output)["runs"][0]


if __name__ == "__main__":
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, *sys.argv[1:]], text=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps(Spent(time.perf_counter() - start, peak, output)))
