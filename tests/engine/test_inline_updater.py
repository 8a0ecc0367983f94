"""The request loop with an inlined updater gives the same results and errors as the shared loop."""

import subprocess
import sys
from unittest import mock

import pytest

import cachebench
from cachebench.engine import driver
from cachebench_classic.lru import Lru
from tests.engine.support import plugin

SETTINGS = {"scenario": "single", "workload": "zipf", "requests": 150_000, "items": 5000}


def always_inlining():
    return mock.patch.object(driver, "MIN_REQUESTS_TO_INLINE", 0)


@pytest.mark.parametrize("policy", ["lru", "wtinylfu", "belady"])
@pytest.mark.parametrize("capacity", [100, "3%"])
def test_the_metrics_are_the_same(policy, capacity):
    shared = cachebench.run(policy, capacity=capacity, **SETTINGS)
    with (
        always_inlining(),
        mock.patch.object(driver, "loop_with_inlined", wraps=driver.loop_with_inlined) as loop_with_inlined,
    ):
        assert cachebench.run(policy, capacity=capacity, **SETTINGS).metrics == shared.metrics
    loop_with_inlined.assert_called()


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
    with always_inlining():
        assert failure() == shared


def test_the_next_process_finds_it_on_disk(tmp_path):
    with always_inlining():
        cachebench.run("lru", **SETTINGS)
    words = ["run", *(f"{key}={value}" for key, value in SETTINGS.items()), "--out", str(tmp_path)]
    code = (
        f"import cachebench.cli as cli, cachebench.engine.driver as m; m.MIN_REQUESTS_TO_INLINE = 0; cli.main({words})"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "hit ratio" in done.stdout
    assert "Compiling" not in done.stderr
