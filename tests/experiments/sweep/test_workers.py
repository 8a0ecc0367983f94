import os
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent, indent

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cachebench
from cachebench import compare
from cachebench.experiments.sweep.packing import SharedArrays, describe, pack, unpack, write_blocks
from cachebench.updaters import Updater
from tests.experiments.sweep.support import compared, edit, environment, metrics, stored

SCRIPT = """
import sys

import threadpoolctl

from cachebench import compare
from cachebench.updaters import CompiledUpdater, Updater, checked, lists, record

ENDS = {"oldest", "newest", "neither"}


@checked
def oldest(cache, rows):
    return lists.pop_oldest(cache.queue, rows)


class Compiled(CompiledUpdater):
    row_type = record(**lists.LINKS)
    cache_type = record(queue=lists.LIST)

    @staticmethod
    def evict(cache, rows, row, event):
        return oldest(cache, rows)

    @staticmethod
    def insert(cache, rows, row, event):
        lists.append(cache.queue, rows, row)

    @staticmethod
    def remove(cache, rows, row, event):
        lists.unlink(cache.queue, rows, row)


class Plain(Updater):
    def __init__(self, settings, setup, cache):
        super().__init__(settings, setup, cache)
        assert {pool["num_threads"] for pool in threadpoolctl.threadpool_info()} == {1}
        self.order = []

    def evict(self, row, event):
        assert "oldest" in ENDS
        return self.order.pop(0)

    def insert(self, row, event):
        self.order.append(row)

    def remove(self, row, event):
        self.order.remove(row)


compare(["fifo", Compiled, Plain], trace="t.csv", capacity=5, jobs=1, out="o")
"""


def test_a_failing_or_crashing_plugin_costs_only_its_own_runs(plugin, trace, capfd):
    acts = ["raise", "exit", "abort", "segfault", "killed", "none"]
    words = ["lru", *(f"{act}:mine,updater.act={act}" for act in acts), "lfu", "capacity=5", *trace]
    runs = {run["label"]: run for run in compared(*words, "--jobs", "2", status=1)}
    reasons = {"raise": "ZeroDivisionError", "exit": "3", "abort": "exit status 7", "segfault": "signal 11"}
    assert {label for label, run in runs.items() if run["status"] == "failed"} == reasons.keys()
    printed = capfd.readouterr().err
    for label, reason in reasons.items():
        assert reason in runs[label]["error"] and "updater 'mine'" in runs[label]["error"]
        assert runs[label]["error"] in printed
    assert Path("killed").exists()
    assert runs["killed"]["metrics"] == runs["none"]["metrics"] == runs["lru"]["metrics"] != runs["lfu"]["metrics"]
    assert "Traceback" not in printed and "Warning" not in printed


@pytest.fixture
def at_start_up(tmp_path, monkeypatch):
    """Has each new worker process run some code before it imports anything of ours."""

    def install(code):
        (folder := tmp_path / "start-up").mkdir()
        head = "import os, sys, time\nfrom pathlib import Path\nif 'sweep.worker' in str(sys.orig_argv):\n"
        (folder / "sitecustomize.py").write_text(head + indent(dedent(code), "    "))
        monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)

    return install


def test_workers_start_together(trace, at_start_up):
    """Each waits for the other to begin, and leaves a mark if it gives up."""
    at_start_up("""
        Path(f"begun-{os.getpid()}").touch()
        for _ in range(3000):
            if len(list(Path().glob("begun-*"))) > 1:
                break
            time.sleep(0.02)
        else:
            Path("alone").touch()
    """)
    compared("lru", "fifo", "capacity=5", *trace, "--jobs", "2")
    assert len(list(Path().glob("begun-*"))) == 2 and not Path("alone").exists()


def test_a_worker_that_dies_at_start_up_is_replaced(trace, at_start_up):
    at_start_up("""
        try:
            os.mkdir("died")
            os._exit(9)
        except FileExistsError:
            pass
    """)
    runs = compared("lru", "fifo", "capacity=5", *trace, "--jobs", "2")
    assert Path("died").exists() and [run["status"] for run in runs] == ["ok", "ok"]


def test_classes_in_a_script_reach_the_workers_and_resume(trace, tmp_path):
    Path("script.py").write_text(SCRIPT)
    seen = []
    for hash_seed in "12":
        env = environment(tmp_path) | {"PYTHONHASHSEED": hash_seed}
        subprocess.run([sys.executable, "-W", "error::UserWarning", "script.py"], env=env, check=True)
        seen.append(stored("o"))
    assert [figures for *_, figures in metrics(seen[0])] == [seen[0][0]["metrics"]] * 3
    assert seen[0] == seen[1]


def updater(end, extra=None):
    class Ends(Updater):
        note = extra

        def evict(self, row, event):
            return self.order.pop(end)

    return Ends


def test_the_digest_of_a_class_follows_what_it_uses():
    digests = [describe(kind, ())[0] for kind in (updater(0), updater(0), updater(-1), updater(0, np.ones(2)))]
    assert digests[0] == digests[1] and len(set(digests)) == 3


def in_a_script(body, **variables):
    """A class as a script or a notebook would define it, with this body for its method."""
    exec(f"class Mine:\n    def evict(self):\n        {body}", script := {"__name__": "__main__", **variables})
    return script["Mine"]


def test_the_digest_of_a_class_follows_its_code_and_its_globals():
    kinds = [in_a_script("return 1"), in_a_script("return 2"), in_a_script("return -self.end")]
    kinds += [in_a_script("return lambda: END", END=end) for end in (0, -1)]
    assert len({describe(kind, ())[0] for kind in kinds}) == len(kinds)
    assert "my_helper" in describe(in_a_script("import my_helper"), ())[1]


def test_a_global_that_only_shares_its_name_with_an_attribute_is_not_in_the_digest():
    kinds = in_a_script("return self.lock"), in_a_script("return self.lock", lock=threading.Lock())
    assert describe(kinds[0], ()) == describe(kinds[1], ())


def test_the_digest_of_a_dataclass_follows_its_defaults():
    def settings(default):
        @dataclass
        class Settings:
            share: float | None = default

        return Settings

    digests = [describe(settings(default), ())[0] for default in (None, None, 0.5)]
    assert digests[0] == digests[1] != digests[2]


def test_a_class_that_cannot_travel_is_refused():
    with pytest.raises(cachebench.InputError, match="cannot be sent to a worker"):
        compare([updater(0, threading.Lock())], requests=100, items=100)


@given(st.lists(st.slices(50), max_size=4), st.booleans())
def test_arrays_travel_as_views_of_one_copy(slices, writeable):
    records = np.arange(100).view([("a", np.int64), ("b", np.int64)])
    arrays = [np.broadcast_to(np.float32(2), 10**9), *(records["b"][one] for one in slices), records]
    records.flags.writeable = writeable
    pickled = pack(arrays, (), shared := SharedArrays())
    assert shared.size < 1000 and len(pickled) < 2000
    with tempfile.TemporaryFile() as file:
        write_blocks(shared.blocks, file)
        file.seek(0)
        copies = unpack(pickled, bytearray(file.read()))
    for ours, theirs in zip(arrays, copies, strict=True):
        assert np.array_equal(ours[:100], theirs[:100]) and (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert not ours.size or (ours.strides, ours.flags.writeable) == (theirs.strides, theirs.flags.writeable)


def test_the_command_says_once_that_its_workers_compile(plugin, trace, capsys):
    edit(plugin / "__init__.py", '"none": lambda: None', '"none": lambda: __import__("numba").njit(lambda: 1)()')
    compared("mine", "capacity=10,20", *trace, "--jobs", "2")
    assert capsys.readouterr().err.count("Compiling") == 1


SLOW_MODULE = """
import time

real = time.perf_counter
time.perf_counter = lambda: real() + 1e6
"""


def test_imports_are_no_part_of_a_runs_time(plugin, trace):
    """Each of two modules moves the worker's clock on by 1e6 s: the updater's own, and one that it imports late."""
    (plugin / "slow.py").write_text(SLOW_MODULE + "from cachebench_mine import Mine\n")
    (plugin / "late.py").write_text(SLOW_MODULE)
    edit(plugin / "__init__.py", "cachebench_mine:Mine", "cachebench_mine.slow:Mine")
    edit(plugin / "__init__.py", '"none": lambda: None', '"none": lambda: __import__("cachebench_mine.late")')
    timings = [run["timing"] for run in compared("mine", "capacity=10,20", *trace, "--jobs", "1")]
    assert [timing.pop("compile_s") // 1e6 for timing in timings] == [2, 0]
    assert {seconds // 1e6 for timing in timings for seconds in timing.values()} == {0}
