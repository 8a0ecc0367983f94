import pytest

from cachebench.config.registry import Registry
from cachebench.config.schema import TraceSettings
from cachebench.errors import InputError
from cachebench.readers.loading import read_trace


@pytest.fixture(scope="session")
def read():
    """Reads a path, or a table in memory."""
    registry = Registry()

    def read(given, features=None, **settings):
        return read_trace(given, TraceSettings(**settings), registry, features)

    return read


@pytest.fixture
def table(tmp_path, read):
    """Reads text or bytes as a file."""

    def table(content, name="trace.csv", **settings):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read(path, **settings)

    return table


@pytest.fixture
def refusal(table):
    """The message with which text or bytes are refused."""

    def refusal(content, **settings):
        with pytest.raises(InputError) as caught:
            table(content, **settings)
        message = str(caught.value)
        assert "\n" not in message
        return message

    return refusal


@pytest.fixture(scope="session")
def spelt():
    """A trace's items as its source spelt them."""
    return lambda trace: [trace.item_names[code] if trace.item_names else str(code) for code in trace.item]
