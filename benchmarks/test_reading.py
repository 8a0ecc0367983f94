"""Times LRU on long traces, from file to result: a CSV file beside libCacheSim, and 100 million binary requests."""

import itertools
import json
import statistics
import subprocess
import sys
import time

import libcachesim
import numpy as np
import polars as pl
import pytest

import cachebench
from cachebench.readers.traces.oracle_general import RECORD

CAPACITY = 100_000
ROUNDS = 5
IDS = {
    "short numbers": pl.col("item").rank("dense"),
    "long numbers": pl.col("item"),
    "urls": "/video/" + pl.col("item").cast(pl.String) + ".mp4",
}
# This runs in its own process, so that the peak memory is this run's alone. The peak includes the mapped file's pages.
MEASURE = """
import json, re, sys, time, cachebench
cachebench.run("lru", trace=sys.argv[1], capacity="5GB", warmup=0)
start = time.perf_counter()
requests = cachebench.run("lru", trace=sys.argv[2], capacity="5GB", warmup=0).metrics["requests"]
seconds = time.perf_counter() - start
peak_bytes = 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
print(json.dumps({"requests": requests, "seconds": seconds, "peak_bytes": peak_bytes}))
"""


def seconds(clock, function, *args):
    start = clock()
    function(*args)
    return clock() - start


def peer_hit_ratio(path, numeric, hashpower, only_ids):
    options = libcachesim.ReaderInitParam(
        ignore_obj_size=True,
        has_header=True,
        has_header_set=True,
        delimiter=",",
        obj_id_is_num=numeric,
        obj_id_is_num_set=True,
    )
    options.obj_id_field = 2
    if not only_ids:
        options.time_field, options.obj_size_field = 1, 3
    reader = libcachesim.TraceReader(str(path), libcachesim.TraceType.CSV_TRACE, options)
    return 1 - libcachesim.LRU(CAPACITY, hashpower=hashpower).process_trace(reader)[0]


def hit_ratio(path):
    return cachebench.run("lru", trace=path, capacity=CAPACITY, warmup=0).metrics["hit_ratio"]


@pytest.fixture(params=IDS)
def csv_file(request, zipf_file, tmp_path):
    records, path = np.fromfile(zipf_file, RECORD), tmp_path / "zipf.csv"
    columns = {"time": records["time_s"], "item": records["item"], "size": records["size_bytes"]}
    pl.DataFrame(columns).with_columns(item=IDS[request.param]).write_csv(path)
    yield path, request.param != "urls"
    path.unlink()


def test_csv(benchmark, csv_file):
    """libCacheSim gets its best table size, is told that ids are numbers, and may skip the other columns."""
    path, numeric = csv_file
    choices = [(path, numeric, *choice) for choice in itertools.product((17, 18, 20), (False, True))]
    # The best settings are chosen by CPU time, which other work on the machine disturbs least.
    best = min(choices, key=lambda choice: seconds(time.process_time, peer_hit_ratio, *choice))
    peer_s = []

    def peer_first():
        """Runs libCacheSim before each of our rounds, so that both see the same load on the machine."""
        peer_s.append(seconds(time.perf_counter, peer_hit_ratio, *best))

    ours = benchmark.pedantic(hit_ratio, (path,), setup=peer_first, rounds=ROUNDS, warmup_rounds=1)
    assert ours == pytest.approx(peer_hit_ratio(*best), abs=1e-9)
    speedup = statistics.median(peer_s) / benchmark.stats["median"]
    benchmark.extra_info.update(peer_s=statistics.median(peer_s), hashpower=best[2], only_ids=best[3], speedup=speedup)
    print(benchmark.extra_info)
    assert speedup >= 2


@pytest.mark.skipif(sys.platform != "linux", reason="the peak memory comes from /proc")
def test_100_million_binary_requests(benchmark, zipf_file, tmp_path):
    """The same 10 million requests again and again, at later times, with a capacity in bytes."""
    records, path, short = np.fromfile(zipf_file, RECORD), tmp_path / "long.bin", tmp_path / "short.bin"
    records[:100_000].tofile(short)
    span_s = records["time_s"][-1] + 1

    def measure():
        return json.loads(
            subprocess.run([sys.executable, "-c", MEASURE, short, path], check=True, stdout=subprocess.PIPE).stdout
        )

    runs = []
    try:
        for tens in range(1, 11):
            with path.open("ab") as file:
                records.tofile(file)
            records["time_s"] += span_s
            if tens in (2, 5):
                runs.append(measure())
        runs.append(benchmark.pedantic(measure, rounds=1))
    finally:
        path.unlink()
    benchmark.extra_info["runs"] = runs
    print(runs)
    assert runs[-1]["requests"] == 100_000_000
    assert runs[-1]["peak_bytes"] < 6e9
    for cost in ("seconds", "peak_bytes"):
        each = [run[cost] / run["requests"] for run in runs]
        assert each[-1] < 1.5 * min(each), f"{cost} a request: {each}"
