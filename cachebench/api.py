"""The Python interface. It imports the engine late, because every plugin imports this package."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cachebench.hookspecs import Component
    from cachebench.results.result import Result


def run(
    policy: str | os.PathLike[str] | type | Component | None = None,
    *,
    trace: Any = None,
    mobility: Any = None,
    features: Any = None,
    out: str | os.PathLike[str] | None = None,
    save_weights: str | os.PathLike[str] | None = None,
    plugins: Iterable[object] = (),
    **overrides: Any,
) -> Result:
    """Runs one policy, with the overrides of the command line: `run("lru", capacity="5%", seed=1)`.

    The policy is a name, a YAML file, or a stage's class or `Component`; `updater=MyLru` swaps one in. Write a nested
    key as `**{"placer.noise": 0.1}`. Results are saved only with `out`, and what the policy learns only with
    `save_weights`. `plugins` are objects or modules with hook implementations, beyond the installed ones. Raises
    `InputError` for bad input, and `PolicyError` when a plugin fails or breaks a rule.
    """
    from cachebench.inputs import Inputs
    from cachebench.registry import Registry
    from cachebench.results import store
    from cachebench.runner import execute
    from cachebench.source import Source

    registry = Registry(plugins)
    for problem in registry.problems:
        warnings.warn(problem, stacklevel=2)
    if out is not None:
        store.check_writable(Path(out))
    source = Source(Inputs(trace, mobility, features))
    overrides = ({} if policy is None else {"policy": policy}) | overrides
    result, failure = execute(overrides, source, registry, save_to=None if save_weights is None else Path(save_weights))
    if out is not None and (folder := store.save([result], Path(out))) != Path(out):
        warnings.warn(f"another run took {out} meanwhile, so the results are in {folder}", stacklevel=2)
    if failure:
        raise failure
    return result
