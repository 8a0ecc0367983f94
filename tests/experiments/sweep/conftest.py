from tests.experiments.sweep.fixtures import _in_scratch, plugin, trace  # noqa: F401
