"""An outside plugin, installed in a folder of its own, and helpers for the command line."""

import inspect
import json
import os
import sys
import time
from pathlib import Path

import numpy as np
import psutil

from cachebench.cli import main
from docs.examples.my_lru import PlainLru

SMALL = ["requests=1500", "items=150"]
PLUGIN = (
    """
import ctypes
import os
import signal
import sys
import time
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path

from cachebench import Component, hookimpl
from cachebench.updaters import Updater


@dataclass
class Settings:
    renew: bool = True
    act: str = "none"


def once(name):
    first = not Path(name).exists()
    Path(name).touch()
    return first


def hang():
    Path("hanging").write_text(str(os.getpid()))
    while Path("hang").exists():
        time.sleep(0.02)


ACTS = {
    "none": lambda: None,
    "print": lambda: (print("chatter"), os.write(1, b"more chatter")),
    "raise": lambda: 1 / 0,
    "exit": lambda: sys.exit(3),
    "abort": lambda: os._exit(7),
    "segfault": lambda: ctypes.string_at(0),
    "killed": lambda: once("killed") and os.kill(os.getpid(), signal.SIGKILL),
    "hang": hang,
}


"""
    + inspect.getsource(PlainLru)
    + '''

class Mine(PlainLru):
    """LRU, or FIFO without `renew`. It does its act on the third request."""

    def act(self, event):
        if event.request == 2:
            ACTS[self.settings.act]()

    def hit(self, row, event):
        self.act(event)
        if self.settings.renew:
            super().hit(row, event)

    def insert(self, row, event):
        super().insert(row, event)
        self.act(event)


@hookimpl
def cachebench_updaters():
    return [Component("mine", "An LRU from outside", "cachebench_mine:Mine", Settings)]


@hookimpl
def cachebench_config_dir():
    return Path(__file__).parent / "conf"
'''
)
POLICY = "# @package _global_\ndefaults:\n  - override /updater: mine\n"


def install(site):
    package, info = site / "cachebench_mine", site / "cachebench_mine-1.0.dist-info"
    (package / "conf/policy").mkdir(parents=True)
    info.mkdir()
    (package / "__init__.py").write_text(PLUGIN)
    (package / "conf/policy/mine.yaml").write_text(POLICY)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: cachebench-mine\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[cachebench]\nmine = cachebench_mine\n")
    return package


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def write_trace(name="t.csv", seed=0):
    items = np.random.default_rng(seed).zipf(1.2, 600) % 80
    Path(name).write_text("item\n" + "".join(f"{item}\n" for item in items))
    return ["--trace", name]


def environment(site):
    """For another process that has the same packages as this one, with `site` for the plugin's."""
    paths = [str(site), *(path for path in sys.path if path and Path(path).name != "site")]
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}


def stored(folder):
    return json.loads(Path(folder, "results.json").read_text())["runs"]


def compared(*words, out="o", status=0):
    assert main(["compare", *words, "--out", out]) == status
    return stored(out)


def metrics(runs):
    return [(run["label"], run["swept"], run["seed"], run["metrics"]) for run in runs]


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
