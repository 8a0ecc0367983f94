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
        self._read: set[str] = set()
        self.started_fresh: dict[str, Array] = {}
        """Copies of the arrays of the `new` parts that were not stored."""

    def __getitem__(self, name: str) -> Array:
        self._read.add(name)
        return self._arrays[name].copy()

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def restore(self, fresh: Mapping[str, Array], prefix: str = "", new: bool = False) -> dict[str, Array]:
        """Returns the stored array `prefix + name` for each name in `fresh`, the arrays of a newly built model.

        If there are no weights, it returns the fresh arrays. It raises `Misfit` if a stored array is missing or has
        another shape. `new` marks a part that older files lack. It starts fresh if none of its arrays is stored.
        """
        if not self:
            return dict(fresh)
        if new and self._arrays.keys().isdisjoint(prefix + name for name in fresh):
            self.started_fresh |= {prefix + name: np.array(array) for name, array in fresh.items()}
            return dict(fresh)
        for name, array in fresh.items():
            if (stored := self._arrays.get(prefix + name)) is None:
                raise Misfit(f"they have no '{prefix}{name}'")
            if stored.shape != np.shape(array):
                raise Misfit(f"'{prefix}{name}' has shape {stored.shape} in them, and {tuple(np.shape(array))} here")
        return {name: self[prefix + name] for name in fresh}

    def differences(self) -> list[str]:
        """Sentences that name the parts that started fresh, and the stored ones that the stage has not read.

        A part is the start of an array's name, up to its first dot.
        """
        kinds = self.started_fresh, self._arrays, self._read
        fresh, stored, read = ({name.split(".")[0] for name in names} for names in kinds)
        found = {"are not in the weights, and started fresh": fresh, "are stored, and not used": stored - read}
        return [f"These parts {text}: {', '.join(sorted(parts))}." for text, parts in found.items() if parts]
