"""What a user waits for at the command line."""

import os
from pathlib import Path

import pytest

from benchmarks import processes


@pytest.fixture
def small_file(tmp_path):
    path = tmp_path / "small.csv"
    path.write_text("time,item,size\n" + "".join(f"{k},{k * k % 97},1000\n" for k in range(10_000)))
    return path


@pytest.mark.parametrize("word", ["--help", "list"])
def test_start(benchmark, word):
    assert "polic" in benchmark.pedantic(processes.python, ("-m", "cachebench", word), rounds=5).output


def test_lru_on_a_small_file(benchmark, small_file):
    _, run = benchmark.pedantic(processes.cachebench_run, ("--trace", small_file), rounds=5, warmup_rounds=1)
    assert run["status"] == "ok"


@pytest.mark.parametrize("policy", ["lru", "tgn_ddpg"])
def test_first_run(benchmark, policy, tmp_path):
    """With nothing compiled yet, and then again."""
    words, variables = (f"policy={policy}",), {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, run = benchmark.pedantic(processes.cachebench_run, words, variables, rounds=1)
    again, _ = processes.cachebench_run(*words, **variables)
    benchmark.extra_info.update(again_s=again.seconds, more_s=first.seconds - again.seconds)
    assert run["timing"]["compile_s"] > 1


@pytest.mark.skipif("CACHEBENCH_DATA" not in os.environ, reason="needs the real traces")
def test_tgn_ddpg_on_movielens(benchmark):
    words = "policy=tgn_ddpg", "--trace", Path(os.environ["CACHEBENCH_DATA"], "ml-latest-small")
    _, run = benchmark.pedantic(processes.cachebench_run, words, rounds=1)
    assert run["status"] == "ok"
