from dataclasses import replace

import pytest

from cachebench.reporting import write_report
from cachebench.results import store
from tests.results.support import HOSTILE, fake


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    """The report of runs in which every name that a user or a plugin chooses contains markup or other special text."""
    script, log = HOSTILE[0], f"placer.../../{HOSTILE[0]}"
    runs = [
        fake(name, 0.1 * (place + 1), kind="oracle" if place == 1 else "classic", swept={"workload": value})
        for value in HOSTILE[:2]
        for place, name in enumerate(HOSTILE)
    ]
    runs.append(fake("broken", 0, swept={"workload": script}, error=script))
    columns = {name: column for name, column in runs[0].columns.items() if "." not in name}
    everywhere = {
        "notes": [script],
        "command": ["compare", script],
        "input": runs[0].input | {"files": {"trace": {"path": script, "hash": script}}},
        "config": runs[0].config | {"capacity": script},
        "logs": {log: {}},
        "columns": columns | {log: columns["energy_j"]},
    }
    folder = store.save([replace(run, **everywhere) for run in runs], tmp_path_factory.mktemp("hostile") / "a&lt;b")
    write_report(folder)
    return folder
