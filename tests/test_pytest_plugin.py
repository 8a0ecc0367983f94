import json
import subprocess
import sys

import pytest

import cachebench
from cachebench.results.version import MODEL

TEST = """
def test_lfu(cachebench_run):
    assert cachebench_run("lfu", requests=1500, items=150, rounds=2).metrics["hit_ratio"] > 0
"""


@pytest.mark.parametrize("flag", ["--benchmark-json=saved.json", "-pno:benchmark"])
def test_the_fixture_records_metrics_beside_the_time(tmp_path, monkeypatch, flag):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # pytest-benchmark times nothing under xdist.
    (tmp_path / "test_it.py").write_text(TEST)
    done = subprocess.run([sys.executable, "-m", "pytest", flag], cwd=tmp_path, capture_output=True, text=True)
    metrics = cachebench.run("lfu", requests=1500, items=150).metrics
    assert done.returncode == 0, done.stdout
    assert f"test_lfu: hit_ratio {metrics['hit_ratio']:.4g}" in done.stdout
    if "json" in flag:
        (saved,) = json.loads((tmp_path / "saved.json").read_text())["benchmarks"]
        assert saved["stats"]["rounds"] == 2
        for name in ("hit_ratio", "backhaul_bytes", "delay_mean_s", "task_delay_mean_s", "energy_j"):
            assert saved["extra_info"][name] == metrics[name]
        assert saved["extra_info"]["model"] == MODEL


def test_it_is_light_to_import():
    code = "import sys, cachebench.pytest_plugin; assert not {'numpy', 'numba', 'hydra'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
