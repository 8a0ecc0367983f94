"""Runs a workload generator, and checks the trace that it returns."""

from cachebench.config.registry import load
from cachebench.config.schema import Stage
from cachebench.errors import InputError, blaming
from cachebench.rng import stream
from cachebench.workload.checking import checked_trace
from cachebench.workload.trace import Trace


def generate_trace(workload: Stage, seed: int) -> Trace:
    with blaming(str(workload), InputError, input_errors_pass=True):
        trace = load(workload.component)(workload.settings, stream(seed, "workload"))
    return checked_trace(trace, f"the result of {workload}")
