"""8 classic policies x 8 capacities from file to results on all cores, beside libCacheSim on the same cores.

libCacheSim gets its best hash-table size for each run, workers that have already started, and the longest runs first.
cachebench starts its workers anew in every round.
"""

import itertools
from collections import Counter

import joblib
import pytest

import cachebench
from benchmarks import peer

PEERS = [policy for policy in peer.NAMES if policy not in ("random", "belady")]
CAPACITIES = [1000, 2000, 5000, 10_000, 20_000, 50_000, 100_000, 200_000]
RUNS = list(itertools.product(PEERS, CAPACITIES))
GROUP = "8 policies x 8 capacities"


@pytest.fixture(scope="module")
def tuned(zipf_file):
    """The best hashpower for each run of libCacheSim, with its seconds and its hit ratio."""
    return dict(zip(RUNS, joblib.Parallel(-1)(joblib.delayed(peer.tune)(zipf_file, *run) for run in RUNS), strict=True))


def by_policy(seconds):
    totals = Counter()
    for policy, taken in seconds:
        totals[policy] += taken
    return dict(totals)


def test_libcachesim(benchmark, zipf_file, tuned):
    runs = sorted(RUNS, key=lambda run: -tuned[run][1])
    tasks = [joblib.delayed(peer.run)(zipf_file, *run, tuned[run][0]) for run in runs]
    benchmark.group = GROUP
    outcomes = benchmark.pedantic(joblib.Parallel(-1, batch_size=1), (tasks,), rounds=3)
    benchmark.extra_info["hashpower"] = {f"{policy} {size}": tuned[policy, size][0] for policy, size in RUNS}
    benchmark.extra_info["core_s"] = by_policy((run[0], one[0]) for run, one in zip(runs, outcomes, strict=True))
    assert all(0 < hit_ratio < 1 for _, hit_ratio in outcomes)


def test_cachebench(benchmark, zipf_file, tuned):
    settings = {"trace": zipf_file, "capacity": CAPACITIES, "warmup": 0}
    benchmark.group = GROUP
    runs = benchmark.pedantic(cachebench.compare, (PEERS,), settings, rounds=3, warmup_rounds=1).runs
    benchmark.extra_info["core_s"] = by_policy((run.policy, run.timing["total_s"]) for run in runs)
    assert len(runs) == len(RUNS)
    for run in runs:
        margin = peer.MARGINS[run.policy]
        assert run.metrics["hit_ratio"] == pytest.approx(tuned[run.policy, run.swept["capacity"]][2], abs=margin)
