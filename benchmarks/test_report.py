"""Times the report of 20 policies x 8 capacities x 5 seeds, with series of 100,000 slots at the capacity shown."""

from dataclasses import replace

import numpy as np

import cachebench
from cachebench.reporting import write_report
from cachebench.results import store

SLOTS = 100_000


def test_report_of_800_runs(benchmark, tmp_path):
    real = [cachebench.run("decay", requests=5000, items=300, seed=seed) for seed in range(5)]
    runs = []
    for run in real:
        long = {name: np.resize(column, SLOTS) for name, column in run.columns.items()}
        long["time_s"] = np.arange(SLOTS) * run.limits["slot_s"]
        stretched = replace(run, columns=long, input=run.input | {"requests": int(long["requests"].sum())})
        runs += [
            replace(stretched if capacity == 8 else run, label=f"policy_{policy}", swept={"capacity": capacity})
            for capacity in (1, 2, 4, 8, 16, 32, 64, 128)
            for policy in range(20)
        ]
    folder = store.save(runs, tmp_path)
    page = benchmark.pedantic(write_report, (folder,), {"at": ["capacity=8"]}, rounds=1)
    benchmark.extra_info["page_bytes"] = page.stat().st_size
    assert len(list(folder.glob("figures/*.pdf"))) >= 15
