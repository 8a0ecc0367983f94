import errno
import itertools
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from cachebench.cli import main
from cachebench.experiments.sweep import worker
from cachebench.experiments.sweep.code import CodeScanner
from cachebench.results import store
from tests.experiments.sweep.support import (
    compared,
    edit,
    environment,
    is_gone,
    metrics,
    stored,
    wait_until,
    write_trace,
)


@pytest.fixture
def started(monkeypatch):
    """The policy and capacity of each run in this process."""
    calls, real = [], worker.perform

    def perform(config, *args, **more):
        calls.append(f"{config.policy} {config.run.capacity}")
        return real(config, *args, **more)

    monkeypatch.setattr(worker, "perform", perform)
    return calls


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock"}


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_command_loses_no_finished_run(plugin, trace, capsys, stop):
    words = ["lru", "lfu", "mine", "fifo", "updater.act=hang", "capacity=5", *trace, "--jobs", "1"]
    Path("hang").touch()
    command = [sys.executable, "-m", "cachebench", "compare", *words, "--out", "o"]
    # A shell's background job ignores SIGINT, and the command would inherit that.
    options = {"process_group": 0, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, env=environment(plugin.parent), stderr=subprocess.PIPE, **options) as process:
        try:
            wait_until(lambda: process.poll() is not None or (Path("hanging").exists() and Path("hanging").read_text()))
            assert main(["compare", *words, "--out", "o"]) == main(["run", *trace, "--out", "o"]) == 2
            assert "another command is writing" in capsys.readouterr().err
        finally:
            # A terminal's Ctrl-C goes to the workers too.
            (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        said = process.communicate(timeout=300)[1].decode()
    wait_until(lambda: is_gone(int(Path("hanging").read_text())))
    if stop == signal.SIGINT:
        assert process.returncode == 130 and "2 finished runs are saved" in said and "Traceback" not in said
    before = {run["label"]: run["timing"] for path in Path("o/unfinished").iterdir() for run in stored(path)}
    Path("hang").unlink()
    runs = compared(*words)
    assert [run["status"] for run in runs] == ["ok"] * 4
    assert before == {run["label"]: run["timing"] for run in runs[:2]}
    assert not Path("o/unfinished").exists()


@pytest.mark.parametrize("extending", [False, True])
def test_a_disk_that_fails_from_any_step_on_loses_nothing(trace, started, monkeypatch, capsys, extending):
    """The new run comes first, so that the old series would be wrong beside the new results."""
    words = ["lfu", "lru", "capacity=5", *trace]
    expected, old = compared(*words, out="whole"), compared(*words[1:], out="old")
    series = {run.label: run.series for run in store.load("whole")}

    def failing(real, left):
        def step(*args, **more):
            if next(left, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")
            return real(*args, **more)

        return step

    for steps in itertools.count():
        out, left = Path(f"o{steps}"), iter(range(steps))
        if extending:
            shutil.copytree("old", out)
        with monkeypatch.context() as patch:
            for owner, name in ((os, "fsync"), (Path, "replace"), (Path, "rename"), (Path, "unlink")):
                patch.setattr(owner, name, failing(getattr(owner, name), left))
            if main(["compare", *words, "--out", str(out)]) == 0:
                break
        assert "No space left on device. To go on" in capsys.readouterr().err
        if extending:
            assert stored(out)[-1]["timing"] == old[0]["timing"]
        if (out / "results.json").exists() and (out / "series.parquet").exists():
            assert all(run.series.equals(series[run.label]) for run in store.load(out))
        saved = {run["label"] for file in out.rglob("results.json") for run in stored(file.parent)}
        started.clear()
        assert metrics(compared(*words, out=str(out))) == metrics(expected)
        assert started == [f"{label} 5" for label in ("lfu", "lru") if label not in saved]
        assert (out / "series.parquet").read_bytes() == Path("whole/series.parquet").read_bytes()
        assert not (out / "unfinished").exists()
    assert steps > 10


def test_a_finished_comparison_is_reused_and_can_grow(trace, started):
    compared("lru", "capacity=5", *trace)
    before = files("o")
    compared("lru", "capacity=5", *trace)
    assert files("o") == before
    runs = compared("lru", "lfu", "capacity=5,9", *trace)
    assert started == ["lru 5", "lfu 5", "lru 9", "lfu 9"]
    assert runs[0]["swept"] == {"capacity": 5}


def test_a_changed_input_or_yaml_is_run_again_and_the_old_result_kept(trace, started):
    Path("p.yaml").write_text("# @package _global_\ndefaults:\n  - override /updater: lfu\n")
    words = ["lru", "p.yaml", "capacity=5", *trace]
    first = compared(*words)
    edit(Path("p.yaml"), "lfu", "fifo")
    second = compared(*words)
    write_trace(seed=1)
    third = compared(*words)
    assert started == ["lru 5", "p 5", "p 5", "lru 5", "p 5"]
    assert len({run["metrics"]["hits"] for run in (first[1], second[1], third[1])}) == 3
    assert (stored("o/earlier/runs"), stored("o/earlier/runs-2")) == (first[1:], second)


def test_an_edited_plugin_is_run_again(plugin, trace):
    words = ["lru", "fifo", "mine", "capacity=5", *trace]
    before = compared(*words)
    edit(plugin / "__init__.py", "if self.settings.renew", "if not self.settings.renew")
    after = compared(*words)
    assert after[:2] == before[:2]
    assert (before[2]["metrics"], after[2]["metrics"]) == (before[0]["metrics"], before[1]["metrics"])


def test_code_is_the_core_the_plugin_its_data_and_what_it_imports(plugin):
    def code():
        return CodeScanner().dependencies(["cachebench_mine:Mine"], [])

    (plugin / "more.py").write_text("def late():\n    import numpy as np, my_helper\n")
    (plugin.parent / "my_helper.py").write_text("A = 1")
    assert code().digests.keys() == {"cachebench", "cachebench_mine", "my_helper"}
    assert {"numpy", "numba"} <= code().libraries.keys()
    for file, counts in [("../my_helper.py", True), ("table.bin", True), ("conf/policy/other.yaml", False)]:
        before = code().digests
        (plugin / file).write_text("A = 2")
        assert (code().digests != before) == counts


@pytest.mark.parametrize("other", ["lfu capacity=5", "lru capacity=6", "lru capacity=5 seed=7", "lru:lfu capacity=5"])
@pytest.mark.parametrize("finished", [True, False])
def test_another_commands_results_are_left_alone(trace, capsys, other, finished):
    compared("lru", "capacity=5", *trace)
    if not finished:
        store.save(store.load("o"), Path("o/unfinished", stored("o")[0]["fingerprint"]))
        Path("o/results.json").unlink()
    before = files("o")
    assert main(["compare", *other.split(), *trace, "--out", "o"]) == 2
    assert main(["compare", "lru", "capacity=5", *write_trace("u.csv", seed=1), "--out", "o"]) == 2
    assert "another command" in capsys.readouterr().err
    assert files("o") == before


def test_the_results_of_run_are_left_alone(trace):
    assert main(["run", "policy=lru", "seed=0", *trace, "--out", "o"]) == 0
    before = files("o")
    assert main(["compare", "lru", *trace, "--out", "o"]) == 2
    assert files("o") == before


def test_a_write_that_the_system_refuses_is_reported(trace, capsys):
    compared("lru", *trace, out="compiled")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, usual[1]))
    try:
        status = main(["compare", "lru", *trace, "--out", "o"])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert status == 1 and "File too large" in capsys.readouterr().err
    assert metrics(compared("lru", *trace)) == metrics(stored("compiled"))


def test_the_users_own_files_in_the_folder_are_left_alone(trace, capsys):
    Path("unfinished").mkdir()
    Path("unfinished/draft.tex").write_text("mine")
    requests = Path("t.csv").read_text()
    Path("runs.csv").write_text(requests)
    assert main(["compare", "lru", "capacity=5", "--trace", "runs.csv", "--out", "."]) == 2
    assert "runs.csv is not from this command" in capsys.readouterr().err
    assert Path("runs.csv").read_text() == requests
    Path("runs.csv").unlink()
    compared("lru", "capacity=5", *trace, out=".")
    assert os.listdir("unfinished") == ["draft.tex"]  # noqa: PTH208


def test_a_report_of_earlier_results_is_pointed_out(trace, capsys):
    compared("lru", "capacity=5", *trace)
    Path("o/report.html").touch()
    for policies, outdated in ((["lru"], False), (["lru", "lfu"], True)):
        compared(*policies, "capacity=5", *trace)
        assert ("shows earlier results" in capsys.readouterr().err) == outdated
