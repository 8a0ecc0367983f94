"""The wall-clock time of whole commands, as a user waits for them."""

import os
from pathlib import Path

import pytest

from benchmarks import processes
from cachebench.engine.clock import COMPILING


@pytest.fixture
def small_file(tmp_path):
    path = tmp_path / "small.csv"
    path.write_text("time,item,size\n" + "".join(f"{k},{k * k % 97},1000\n" for k in range(10_000)))
    return path


@pytest.mark.parametrize("word", ["--help", "list"])
def test_start(benchmark, target, word):
    assert "polic" in benchmark.pedantic(processes.python, ("-m", "cachebench", word), rounds=5).output
    target(f"cachebench {word}: seconds", benchmark.stats["median"], at_most=0.5)


def test_lru_on_a_small_file(benchmark, target, small_file):
    _, run = benchmark.pedantic(processes.cachebench_run, ("--trace", small_file), rounds=5, warmup_rounds=1)
    target("lru on a small file: seconds", benchmark.stats["median"], at_most=1.5)
    assert run["status"] == "ok"


@pytest.mark.parametrize("policy", ["lru", "tgn_ddpg", "minlp", "rpsa"])
def test_first_run(benchmark, target, policy, tmp_path, capfd):
    """Runs the default scenario with an empty compilation cache, and then again with the cache filled."""
    words, variables = (f"policy={policy}",), {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, _ = benchmark.pedantic(processes.cachebench_run, words, variables, rounds=1)
    assert COMPILING in capfd.readouterr().err
    again, _ = processes.cachebench_run(*words, **variables)
    assert COMPILING not in capfd.readouterr().err
    benchmark.extra_info["again_s"] = again.seconds
    target(f"the first run of {policy}: seconds more", first.seconds - again.seconds, at_most=30)
    if policy == "tgn_ddpg":
        target("tgn_ddpg on the default scenario: seconds", again.seconds, at_most=30)


@pytest.mark.skipif("CACHEBENCH_DATA" not in os.environ, reason="needs the real traces")
def test_tgn_ddpg_on_movielens(benchmark, target):
    words = "policy=tgn_ddpg", "--trace", Path(os.environ["CACHEBENCH_DATA"], "ml-latest-small")
    cost, run = benchmark.pedantic(processes.cachebench_run, words, rounds=1)
    target("tgn_ddpg on ml-latest-small: seconds", cost.seconds, at_most=120)
    assert run["status"] == "ok"
