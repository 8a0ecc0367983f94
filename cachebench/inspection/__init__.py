"""Describes a trace or tracks: how they were read, what is in them, and settings to start from."""

from collections.abc import Iterable
from typing import Any


def inspect(
    data: Any = None,
    *,
    trace: Any = None,
    mobility: Any = None,
    features: Any = None,
    plugins: Iterable[object] = (),
    **overrides: Any,
) -> dict[str, Any]:
    """What `cachebench inspect --json` prints. Raises `InputError`.

    `data` is a path or a table, and is taken for tracks if it looks like them. `trace` or `mobility` says which it is.
    """
    from cachebench.errors import InputError
    from cachebench.inputs import Inputs
    from cachebench.inspection.describing import describe
    from cachebench.registry import Registry

    if data is not None and trace is not None:
        raise InputError("give the trace once.")
    inputs = Inputs(trace if data is None else data, mobility, features)
    return describe(inputs, overrides, Registry(plugins), guess=data is not None)
