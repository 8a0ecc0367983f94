import sys

import pytest

from tests.experiments.sweep.support import install, write_trace


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """The folder of the package that offers the policy `mine`."""
    package = install(tmp_path / "site")
    monkeypatch.syspath_prepend(package.parent)
    yield package
    sys.modules.pop(package.name, None)


@pytest.fixture
def trace(_in_scratch):
    return write_trace()
