"""What a stage has learned that holds in another episode, and how it takes that up again."""

from collections.abc import Iterator, Mapping

import numpy as np

from cachebench.arrays import Array
from cachebench.errors import InputError


class Misfit(InputError):
    """The weights do not fit the stage. Raised at any time, it ends the run as bad input and not as a failed policy."""


class Weights(Mapping[str, Array]):
    """What the stage's `weights()` returned after its last episode, or nothing if it has had none."""

    def __init__(self, arrays: Mapping[str, Array] | None = None) -> None:
        self._arrays = arrays or {}

    def __getitem__(self, name: str) -> Array:
        return self._arrays[name].copy()

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def restore(self, fresh: Mapping[str, Array], prefix: str = "") -> dict[str, Array]:
        """For each of a new model's arrays, the one stored as `prefix + name`, or itself if there are no weights.

        Raises `Misfit` for one that is missing or has another shape.
        """
        if not self:
            return dict(fresh)
        for name, array in fresh.items():
            if (stored := self._arrays.get(prefix + name)) is None:
                raise Misfit(f"they have no '{prefix}{name}'")
            if stored.shape != np.shape(array):
                raise Misfit(f"'{prefix}{name}' has shape {stored.shape} in them, and {tuple(np.shape(array))} here")
        return {name: self[prefix + name] for name in fresh}
