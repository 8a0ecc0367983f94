"""A benchmark suite for edge-caching policies."""

from cachebench.api import run
from cachebench.errors import InputError, PolicyError
from cachebench.hookspecs import Component, hookimpl
from cachebench.inspection import inspect
from cachebench.sweep import compare

__all__ = ["Component", "InputError", "PolicyError", "compare", "hookimpl", "inspect", "run"]
