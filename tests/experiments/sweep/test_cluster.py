"""A real scheduler and two worker processes on loopback, in folders of their own, with their own copy of the plugin."""

import json
import socket
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

from cachebench.cli import main
from tests.experiments.sweep.support import compared, edit, environment, install, is_gone, metrics, stored, wait_until

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def cluster(tmp_path):
    homes, processes = [tmp_path / name for name in ("scheduler", "first", "second")], []

    def start(home, *words):
        install(home / "site")
        command = [sys.executable, "-m", "dask", *words, *LOOPBACK]
        env = environment(home / "site") | {"DASK_TEMPORARY_DIRECTORY": str(home)}
        processes.append(subprocess.Popen(command, cwd=home, env=env, stderr=subprocess.DEVNULL))

    try:
        file = homes[0] / "address.json"
        start(homes[0], "scheduler", "--port", "0", "--scheduler-file", str(file))
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        start(homes[1], "worker", address, "--nthreads", "1")
        start(homes[2], "worker", address, "--nthreads", "1", "--no-nanny")
        from distributed import Client

        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=300)
        yield address, homes[1:], processes
    finally:
        for process in processes:
            family = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
            for one in (process, *family):
                one.kill()
            process.wait()


def test_a_cluster_gives_the_same_metrics_and_survives_crashes(plugin, trace, cluster, capsys):
    address, homes, (_, *workers) = cluster
    Path("p.yaml").write_text("# @package _global_\ndefaults:\n  - override /updater: sieve\n")
    words = ["lru", "random", "mine", "p.yaml", "capacity=5,9", "seed=0,1", *trace]
    serial = compared(*words, "--jobs", "1", out="serial")

    # One plugin crashes. Another hangs on the second worker, which is then killed, and goes on at once on the first.
    (homes[1] / "hang").touch()
    hanging = homes[1] / "hanging"
    killer = threading.Thread(
        target=lambda: (wait_until(lambda: hanging.exists() and hanging.read_text()), workers[1].kill()), daemon=True
    )
    killer.start()
    slow = [f"slow{number}:mine,updater.act=hang" for number in range(6)]
    runs = compared(*words, "crash:mine,updater.act=abort", *slow, "--cluster", address, status=1)
    assert workers[1].wait(300) == -9
    wait_until(lambda: is_gone(int(hanging.read_text())))
    assert metrics(run for run in runs if run["label"] in ("lru", "random", "mine", "p")) == metrics(serial)
    assert [run["label"] for run in runs if run["status"] != "ok"] == ["crash"] * 2
    wait_until(lambda: is_gone(int((homes[0] / "hanging").read_text())))

    edit(homes[0] / "site/cachebench_mine/__init__.py", "if self.settings.renew", "if False")
    capsys.readouterr()
    assert main(["compare", *words, "--cluster", address, "--out", "refused"]) == 2
    assert "cachebench_mine, or has other code" in capsys.readouterr().err


def test_a_scheduler_that_dies_leaves_a_message_and_the_finished_runs(plugin, trace, cluster):
    address, homes, (scheduler, *_) = cluster
    for home in homes:
        (home / "hang").touch()
    words = ["lru", "mine", "updater.act=hang", "capacity=5", *trace, "--jobs", "1"]
    command = [sys.executable, "-m", "cachebench", "compare", *words, "--cluster", address, "--out", "o"]
    with subprocess.Popen(command, env=environment(plugin.parent), stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: process.poll() is not None or any((home / "hanging").exists() for home in homes))
            scheduler.kill()
            said = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 1 and "Traceback" not in said
    assert f"lost the Dask scheduler at {address}. To go on" in said
    ((saved,),) = map(stored, Path("o/unfinished").iterdir())
    assert compared(*words)[0]["timing"] == saved["timing"]


def test_an_absent_scheduler_is_bad_input(trace, capsys, monkeypatch):
    monkeypatch.setattr("cachebench.experiments.sweep.cluster._CONNECT_S", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        assert main(["compare", "lru", *trace, "--cluster", f"127.0.0.1:{silent.getsockname()[1]}"]) == 2
    assert "cannot reach a Dask scheduler" in capsys.readouterr().err
