import numpy as np
import pytest

from cachebench.workload.formats.oracle_general import RECORD
from cachebench.workload.zipf import zipf_shares


@pytest.fixture(scope="session")
def zipf_file(tmp_path_factory):
    """10 million Zipf(0.9) requests over a million scattered 64-bit ids, as oracleGeneral."""
    rng, requests, items = np.random.default_rng(0), 10_000_000, 1_000_000
    item = rng.choice(items, requests, p=zipf_shares(items, 0.9))
    records = np.zeros(requests, RECORD)
    records["time_s"] = np.arange(requests) // 1000
    records["item"] = rng.integers(1, 2**63, items)[item]
    records["size_bytes"] = rng.integers(1000, 100_000, items)[item]
    # libCacheSim's Belady reads these, counted from 1. cachebench works them out itself.
    order = np.argsort(item, kind="stable")
    records["next_access"] = -1
    records["next_access"][order[:-1]] = np.where(np.diff(item[order]) == 0, order[1:] + 1, -1)
    path = tmp_path_factory.mktemp("traces") / "zipf.oracleGeneral.bin"
    records.tofile(path)
    yield path
    path.unlink()


def pytest_terminal_summary(terminalreporter, config):
    """pytest-benchmark prints only times, so the peers' and the other figures follow its tables."""
    for measured in config._benchmarksession.benchmarks:
        figures = {name: value for name, value in measured.extra_info.items() if isinstance(value, int | float)}
        if figures:
            terminalreporter.line(f"{measured.name}: " + ", ".join(f"{k} {v:.4g}" for k, v in figures.items()))
