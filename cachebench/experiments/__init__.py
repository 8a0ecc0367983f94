"""Runs policies: one run, sweeps of many, training beforehand, and the regression gate."""

import time

IMPORTED_S = time.time()
"""When cachebench was imported. Code that was edited after this may not be what this process has loaded."""
