"""Times an LRU plugin, plain and compiled, from file to result, beside the same LRU as a libCacheSim Python plugin."""

import runpy
import time
from collections import OrderedDict
from pathlib import Path

import libcachesim
import pytest

import cachebench
from benchmarks import peer

EXAMPLE = runpy.run_path(str(Path(__file__).parent.parent / "docs/examples/my_lru.py"))
CAPACITIES = [1000, 100_000]


def plugin_miss_ratio(path, capacity, hashpower, requests=-1):
    def hit(order, request):
        order.move_to_end(request.obj_id)

    def miss(order, request):
        order[request.obj_id] = None

    def evict(order, request):
        return order.popitem(last=False)[0]

    def remove(order, item):
        order.pop(item, None)

    hooks = lambda parameters: OrderedDict(), hit, miss, evict, remove, OrderedDict.clear
    cache = libcachesim.PluginCache(capacity, *hooks, hashpower=hashpower)
    return cache.process_trace(peer.reader(path), max_req=requests)[0]


def best_hashpower(path, capacity):
    def seconds(hashpower):
        start = time.process_time()
        plugin_miss_ratio(path, capacity, hashpower, requests=500_000)
        return time.process_time() - start

    return min(range(12, 23, 2), key=seconds)


def true_miss_ratio(path, capacity):
    return 1 - peer.run(path, "lru", capacity, 18)[1]


@pytest.mark.parametrize("capacity", CAPACITIES)
def test_libcachesim_plugin(benchmark, zipf_file, capacity):
    benchmark.group = f"an outside lru, capacity {capacity}"
    hashpower = benchmark.extra_info["hashpower"] = best_hashpower(zipf_file, capacity)
    miss_ratio = benchmark.pedantic(plugin_miss_ratio, (zipf_file, capacity, hashpower), rounds=3)
    assert miss_ratio == pytest.approx(true_miss_ratio(zipf_file, capacity), abs=1e-9)


@pytest.mark.parametrize("capacity", CAPACITIES)
@pytest.mark.parametrize("updater", ["PlainLru", "CompiledLru"])
def test_cachebench_plugin(benchmark, zipf_file, updater, capacity):
    benchmark.group = f"an outside lru, capacity {capacity}"
    settings = {"trace": zipf_file, "capacity": capacity, "warmup": 0}
    result = benchmark.pedantic(cachebench.run, (EXAMPLE[updater],), settings, rounds=3, warmup_rounds=1)
    assert result.metrics["hit_ratio"] == pytest.approx(1 - true_miss_ratio(zipf_file, capacity), abs=1e-9)
