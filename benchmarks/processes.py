"""Measures the time and the peak memory of a whole process."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple


class ProcessCost(NamedTuple):
    seconds: float
    peak_bytes: int
    """The peak resident memory, including the pages of memory-mapped files."""
    output: str


def python(*words, **variables):
    """Runs Python with these arguments and environment variables, and returns the cost.

    A small intermediate process starts it, because a process inherits its parent's peak memory as its starting value.
    """
    command = [sys.executable, "-P", __file__, *map(str, words)]
    return ProcessCost(*json.loads(subprocess.check_output(command, env=os.environ | variables)))


def cachebench_run(*words, **variables):
    """Returns the cost of `cachebench run` with these arguments, and the run's entry in results.json."""
    with tempfile.TemporaryDirectory() as out:
        cost = python("-m", "cachebench", "run", *words, "--json", "--out", out, **variables)
    return cost, json.loads(cost.output)["runs"][0]


if __name__ == "__main__":
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, *sys.argv[1:]], text=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps(ProcessCost(time.perf_counter() - start, peak, output)))
