"""The single-cache pipeline gives the same results as the network loop, which reads whole columns."""

import pickle
import threading

import numpy as np
import pytest

import cachebench
from cachebench.config.compose import compose
from cachebench.config.inputs import Inputs
from cachebench.config.registry import Registry
from cachebench.engine.collectors import MetricsCollector
from cachebench.experiments.runner import perform
from cachebench.experiments.world import Source
from cachebench.stages import Plan
from cachebench.workload.numbering import Numbering
from cachebench.workload.trace import Trace
from tests.engine.support import placer_of, plugin

REQUESTS = 200_000


def trace(timed=True):
    rng = np.random.default_rng(0)
    item = rng.zipf(1.1, REQUESTS) % 50_000 * (2**40 + 1)
    time_s = np.sort(rng.integers(5000, size=REQUESTS, dtype=np.uint32)) if timed else None
    return Trace(item=item, time_s=time_s, size_bytes=rng.integers(1, 2_000_000, REQUESTS, dtype=np.uint32))


@pytest.mark.parametrize("warmup", [0, 70_001])
@pytest.mark.parametrize(("capacity", "timed"), [(500, True), ("300MB", True), ("2%", True), (500, False)])
def test_it_equals_the_loop_that_a_placer_gets(capacity, timed, warmup):
    settings = {"trace": trace(timed), "capacity": capacity, "warmup": warmup, "slot": "600s"}
    streamed = cachebench.run("lru", **settings)
    idle = plugin(placer=placer_of(lambda seen: Plan()))
    whole = cachebench.run("lru", placer="probe", plugins=[idle], **settings)
    assert 0 < streamed.metrics["deadline_miss_ratio"] < 1
    assert streamed.metrics == whole.metrics
    for name, column in streamed.columns.items():
        assert column == pytest.approx(whole.columns[name], rel=1e-10)


def test_no_whole_column_is_built_until_a_pickle_needs_them():
    registry, source = Registry(), Source(Inputs(trace()))
    config = compose({"policy": "lru", "capacity": "300MB"}, registry, traced=True)
    streamed = perform(config, source, registry)[0]
    assert not vars(source.world(config, registry).workload.demand).keys() & {"numbered", "time_s", "size_bytes"}
    sent = pickle.loads(pickle.dumps(source.prepared()))
    assert "item" in vars(sent.world(config, registry).workload.demand)
    assert perform(config, sent, registry)[0].metrics == streamed.metrics


@pytest.mark.parametrize(("owner", "step"), [(Numbering, "take"), (MetricsCollector, "add")])
def test_a_failure_on_another_thread_stops_the_run(owner, step, monkeypatch):
    def fail(*args):
        assert threading.current_thread() is not threading.main_thread()
        raise MemoryError

    monkeypatch.setattr(owner, step, fail)
    with pytest.raises(MemoryError):
        cachebench.run("lru", trace=trace(), capacity=500)
