"""The learned weights that a stage carries from one training episode to the next, and how it restores them."""

from collections.abc import Iterator, Mapping

import numpy as np

from cachebench.arrays import Array
from cachebench.errors import InputError


class Misfit(InputError):
    """The stored weights do not match the stage's model.

    Whenever it is raised, the run ends as bad input (exit status 2), not as a failed policy.
    """


class Weights(Mapping[str, Array]):
    """The arrays that the stage's `weights()` returned after its last episode, by name.

    Empty for an untrained stage.
    """

    def __init__(self, arrays: Mapping[str, Array] | None = None) -> None:
        self._arrays = arrays or {}

    def __getitem__(self, name: str) -> Array:
        return self._arrays[name].copy()

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def restore(self, fresh: Mapping[str, Array], prefix: str = "") -> dict[str, Array]:
        """Returns the stored array `prefix + name` for each name in `fresh`, the arrays of a newly built model.

        If there are no weights, it returns the fresh arrays. It raises `Misfit` if a stored array is missing or has
        another shape.
        """
        if not self:
            return dict(fresh)
        for name, array in fresh.items():
            if (stored := self._arrays.get(prefix + name)) is None:
                raise Misfit(f"they have no '{prefix}{name}'")
            if stored.shape != np.shape(array):
                raise Misfit(f"'{prefix}{name}' has shape {stored.shape} in them, and {tuple(np.shape(array))} here")
        return {name: self[prefix + name] for name in fresh}
