"""The request loop with an updater inlined answers, and fails, as the shared one does."""

import subprocess
import sys
from unittest import mock

import pytest

import cachebench
from cachebench.engine import machine
from cachebench_classic.lru import Lru
from tests.engine.support import plugin

SETTINGS = {"scenario": "single", "workload": "zipf", "requests": 150_000, "items": 5000}


def fusing():
    return mock.patch.object(machine, "WORTH_FUSING", 0)


@pytest.mark.parametrize("policy", ["lru", "wtinylfu", "belady"])
@pytest.mark.parametrize("capacity", [100, "3%"])
def test_the_metrics_are_the_same(policy, capacity):
    shared = cachebench.run(policy, capacity=capacity, **SETTINGS)
    with fusing(), mock.patch.object(machine, "fused", wraps=machine.fused) as fused:
        assert cachebench.run(policy, capacity=capacity, **SETTINGS).metrics == shared.metrics
    fused.assert_called()


class Faulty(Lru):
    @staticmethod
    def evict(cache, rows, row, event):
        return rows[10**6].older if event.capacity == 10 else 10**6


@pytest.mark.parametrize(("capacity", "says"), [(10, "IndexError"), (20, "returned 1000000")])
def test_the_failures_are_the_same(capacity, says):
    def failure():
        with pytest.raises(cachebench.PolicyError, match=says) as caught:
            cachebench.run(updater="probe", plugins=[plugin(updater=Faulty)], capacity=capacity, **SETTINGS)
        return str(caught.value)

    shared = failure()
    with fusing():
        assert failure() == shared


def test_the_next_process_finds_it_on_disk(tmp_path):
    with fusing():
        cachebench.run("lru", **SETTINGS)
    words = ["run", *(f"{key}={value}" for key, value in SETTINGS.items()), "--out", str(tmp_path)]
    code = f"import cachebench.cli as cli, cachebench.engine.machine as m; m.WORTH_FUSING = 0; cli.main({words})"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "hit ratio" in done.stdout
    assert "Compiling" not in done.stderr
