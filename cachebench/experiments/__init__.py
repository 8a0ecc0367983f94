"""Runs policies: one run, sweeps of many, training beforehand, and the regression gate."""

import os
import time

IMPORTED_S = time.time()
"""When cachebench was imported. Code that was edited after this may not be what this process has loaded."""

try:
    IMPORTED_IN = os.getcwd()  # noqa: PTH109
    """The working folder when cachebench was imported."""
except OSError:  # The folder has been deleted.
    IMPORTED_IN = ""
