"""The engine's rule for which slot a time falls in. `time_s // slot_s` can differ from it at a boundary."""

import math

from cachebench.jit import inline


@inline
def slot_of(time_s: float, slot_s: float) -> int:
    """Returns the slot k with k * slot_s <= time_s < (k + 1) * slot_s, exactly as floats compare."""
    slot = math.floor(time_s / slot_s)
    return slot - int(time_s < slot * slot_s) + int(time_s >= (slot + 1) * slot_s)
