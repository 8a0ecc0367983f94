"""Code that changes inside one process, as in a notebook, is compiled again."""

import runpy
import subprocess
import sys

import numba
import pytest

import cachebench
from cachebench.updaters import ADMIT, DECLINE, checked
from cachebench_classic.lru import Lru

VERDICT = ADMIT


@checked
def inner():
    return VERDICT


@checked
def by_checked():
    return inner()


@numba.njit
def by_njit():
    return VERDICT


class Checked(Lru):
    @staticmethod
    def miss(cache, rows, row, event):
        return by_checked()


class Jitted(Lru):
    @staticmethod
    def miss(cache, rows, row, event):
        return by_njit()


@pytest.mark.parametrize("updater", [Checked, Jitted])
def test_a_constant_behind_a_helper(updater, monkeypatch, tmp_path):
    def hits():
        return cachebench.run(updater, scenario="single", workload="zipf", requests=500, capacity=50).metrics["hits"]

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    admitting = hits()
    monkeypatch.setitem(globals(), "VERDICT", DECLINE)
    assert admitting > hits() == 0


def test_an_updater_whose_module_cannot_be_imported_runs_in_a_second_process(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import cachebench, cachebench_classic.fifo as fifo\n"
        "class Mine(fifo.Fifo):\n"
        "    hit = staticmethod(lambda cache, rows, row, event: None)\n"
        "cachebench.run(Mine, scenario='single', workload='zipf', requests=500, capacity=50)\n"
    )
    runpy.run_path(str(script))
    subprocess.run([sys.executable, "-c", f"import runpy; runpy.run_path({str(script)!r})"], check=True)
