import numpy as np
import pytest

from cachebench.readers.traces.oracle_general import RECORD
from cachebench.workload.zipf import zipf_shares

_REQUESTS = 10_000_000
_TARGETS = pytest.StashKey[list]()


def oracle_general(folder, time_s, item, ids, size_bytes):
    """Writes a trace in libCacheSim's oracleGeneral format. `ids` and `size_bytes` are indexed by item."""
    records = np.zeros(len(item), RECORD)
    records["time_s"], records["item"], records["size_bytes"] = time_s, ids[item], size_bytes[item]
    # libCacheSim's Belady needs the index of each item's next request, counted from 1. cachebench computes its own.
    order = np.argsort(item, kind="stable")
    records["next_access"] = -1
    records["next_access"][order[:-1]] = np.where(np.diff(item[order]) == 0, order[1:] + 1, -1)
    records.tofile(path := folder / "trace.oracleGeneral.bin")
    return path


@pytest.fixture(scope="session")
def zipf_file(tmp_path_factory):
    """10 million Zipf(0.9) requests over a million scattered 64-bit ids."""
    rng, items = np.random.default_rng(0), 1_000_000
    item = rng.choice(items, _REQUESTS, p=zipf_shares(items, 0.9))
    facts = rng.integers(1, 2**63, items), rng.integers(1000, 100_000, items)
    yield (path := oracle_general(tmp_path_factory.mktemp("zipf"), np.arange(_REQUESTS) // 1000, item, *facts))
    path.unlink()


@pytest.fixture(scope="session")
def churning_file(tmp_path_factory):
    """10 million requests, of which 35% are for a new item, and the others for a recent one. Sizes are log-normal."""
    rng = np.random.default_rng(1)
    new = rng.random(_REQUESTS) < 0.35
    items, age = new.sum() + 1, np.exp(rng.uniform(0, 14, _REQUESTS)).astype(int)
    item = np.maximum(new.cumsum() - age * ~new, 0)
    facts = rng.integers(1, 2**63, items), 1 + rng.lognormal(9, 1.5, items)
    time_s = rng.exponential(0.06, _REQUESTS).cumsum()
    yield (path := oracle_general(tmp_path_factory.mktemp("churning"), time_s, item, *facts))
    path.unlink()


@pytest.fixture
def target(request):
    """Records a measurement beside its goal. Missing a goal fails no test, because times depend on the machine."""

    def note(what, measured, *, at_least=None, at_most=None):
        met = measured >= at_least if at_most is None else measured <= at_most
        goal = f"at least {at_least:g}" if at_most is None else f"at most {at_most:g}"
        request.config.stash[_TARGETS].append(f"| {what} | {measured:.3g} | {goal} | {'met' if met else 'MISSED'} |")

    return note


def pytest_configure(config):
    config.addinivalue_line("markers", "target: measures one of the project's goals for speed or memory")
    config.stash[_TARGETS] = []


def pytest_itemcollected(item):
    if "target" in item.fixturenames:
        item.add_marker("target")


def pytest_terminal_summary(terminalreporter, config):
    """Prints the other measurements and the goals after pytest-benchmark's tables, which show only times."""
    for measured in config._benchmarksession.benchmarks:
        figures = {name: value for name, value in measured.extra_info.items() if isinstance(value, int | float)}
        if figures:
            terminalreporter.line(f"{measured.name}: " + ", ".join(f"{k} {v:.4g}" for k, v in figures.items()))
    if rows := config.stash[_TARGETS]:
        terminalreporter.line("\n".join(["", "| Work | Measured | Goal | |", "|---|---|---|---|", *rows]))
