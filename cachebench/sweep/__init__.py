"""Runs policies x seeds x swept keys. It imports the engine late, because every plugin imports `compare`."""

from __future__ import annotations

import os
import time
import warnings
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cachebench.analysis import Comparison

IMPORTED_S = time.time()
"""Code that was edited after this may not be what this process has loaded."""


def compare(
    policies: Any,
    *,
    trace: Any = None,
    mobility: Any = None,
    features: Any = None,
    against: str | None = None,
    out: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    plugins: Iterable[object] = (),
    **overrides: Any,
) -> Comparison:
    """Compares policies, as the command line does: `compare(["lru", "lfu"], capacity=["1%", "5%"], seed=range(3))`.

    A policy is a name, a YAML file, a component, or `{label: {"policy": name, key: value}}`. An override whose value is
    a list, a tuple, a range or an array is swept. Results are saved, and resumed, only with `out`. Raises `InputError`
    before the first run. A run that fails gives a warning, and is in the comparison's `failed`.
    """
    import numpy as np

    from cachebench.inputs import Inputs
    from cachebench.registry import Registry
    from cachebench.sweep.comparing import Sweep, save
    from cachebench.sweep.folder import Folder
    from cachebench.sweep.running import Means
    from cachebench.sweep.variants import variants_of

    registry, means = Registry(plugins), Means(jobs, cluster)
    for problem in registry.problems:
        warnings.warn(problem, stacklevel=2)
    values = {key: value.tolist() if isinstance(value, np.ndarray) else value for key, value in overrides.items()}
    sweeps = {key: value if isinstance(value, list | tuple | range) else [value] for key, value in values.items()}
    sweep = Sweep(variants_of(policies), sweeps, Inputs(trace, mobility, features), registry, against)
    with nullcontext() if out is None else Folder(Path(out), sweep.jobs) as folder:
        comparison = sweep.run(means, folder)
        if folder:
            save(comparison, folder)
            if out is not None and folder.path != Path(out):
                warnings.warn(f"another run took {out} meanwhile, so the results are in {folder.path}", stacklevel=2)
    for problem in dict.fromkeys(f"{run.label} failed: {run.error}" for run in comparison.failed):
        warnings.warn(problem, stacklevel=2)
    return comparison
