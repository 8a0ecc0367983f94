"""What all the checks share: the error that they raise, and the conversion of a plugin's values to an array."""

from typing import Any

import numpy as np

from cachebench.arrays import Array


class Illegal(Exception):
    """A plugin broke a rule. The message completes "<the plugin> ...", and says what to do instead."""


def as_array(values: Any, what: str) -> Array:
    try:
        return np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise Illegal(f"gave {what} that is no array: {error}") from None
