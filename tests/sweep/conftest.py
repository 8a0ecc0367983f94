from tests.sweep.fixtures import _in_scratch, plugin, trace  # noqa: F401
