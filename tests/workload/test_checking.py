import numpy as np
import pytest

import cachebench
from cachebench import Component, InputError, hookimpl
from cachebench.workload.trace import Attributes, Trace


def test_lists_will_do():
    assert cachebench.run(trace=Trace([5, 6, 5], [0, 1, 2.5]), capacity=2, warmup=0).metrics["hits"] == 1


@pytest.mark.parametrize(
    ("trace", "says"),
    [
        (7, "must be a path, a data frame"),
        (Trace([1], deadline_s=[-1]), "deadline_s must be finite and not negative"),
        (Trace([1], cycles=[1, 2]), "cycles has shape"),
        (Trace([1], location=[0.5]), "location must be integers"),
        (Trace([1], user_names=["ann"]), "user_names must map"),
        (Trace([]), "0 requests"),
        (Trace(["a", "b"]), "integers"),
        (Trace([[1], [2, 3]]), "ragged"),
        (Trace([1, 2, 1], [1, np.nan, 2]), "finite"),
        (Trace([1, 2, 1], [1, 2]), r"time_s has shape \(2,\)"),
        (Trace([1], rating=[4]), "rating_top"),
        (Trace([1], rating=[6], rating_top=5), "rating_top"),
        (Trace([1], use_count=[-1]), "negative"),
        (Trace([1], items=Attributes([1, 1])), "twice"),
        (Trace([1], users=Attributes([1], [[np.inf]])), "finite"),
    ],
)
def test_a_bad_trace_is_refused(trace, says):
    with pytest.raises(InputError, match=says):
        cachebench.run(trace=trace, capacity=2, warmup=0)


@pytest.mark.parametrize("generate", [lambda settings, rng: None, lambda settings, rng: 1 / 0])
def test_a_faulty_generator_is_named(generate):
    class Plugin:
        @hookimpl
        def cachebench_workloads(self):
            return [Component("faulty", "", generate)]

    with pytest.raises(InputError, match="workload 'faulty'"):
        cachebench.run(workload="faulty", plugins=[Plugin()])


@pytest.mark.parametrize(
    ("column", "kind"),
    [("item", ">u8"), ("size_bytes", ">u4"), ("user", ">i2"), ("time_s", ">f8"), ("time_s", "f2"), ("time_s", "g")],
)
def test_a_column_of_any_byte_order_or_width_gives_the_same_run(column, kind):
    rng = np.random.default_rng(0)
    columns = {name: rng.integers(1, 50, 500) for name in ("item", "size_bytes", "user", "time_s")}
    usual, odd = (Trace(**columns | more) for more in ({}, {column: columns[column].astype(kind)}))
    assert cachebench.run(trace=odd, capacity="200B").metrics == cachebench.run(trace=usual, capacity="200B").metrics
