"""The two ways a run goes wrong: bad input (exit status 2) and a failed policy (exit status 1)."""

import difflib
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(ValueError):
    """Bad usage, a bad setting or a bad file. The message is a line or two and says what to do."""


class PolicyError(RuntimeError):
    """A plugin raised an exception or broke a rule of fair play. The message names the plugin."""


def unknown(what: str, name: str, choices: Iterable[str]) -> InputError:
    """Returns the error for a name that does not exist, with the nearest match and the valid choices."""
    valid = sorted(choices)
    nearest = [one for one in valid if one.lower() == name.lower()]
    nearest = nearest or difflib.get_close_matches(name, valid, n=1, cutoff=0.5)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return InputError(f"unknown {what} '{name}'.{hint} Choices: {', '.join(valid) or 'none'}.")


@contextmanager
def blaming(plugin: str, kind: type[Exception] = PolicyError, *, input_errors_pass: bool = False) -> Iterator[None]:
    """Re-raises any exception from the block as a `kind` whose message names the plugin.

    With `input_errors_pass`, an `InputError` or `MemoryError` is left as it is, so that a plugin that is being built
    can refuse its input.
    """
    try:
        yield
    except (Exception, SystemExit) as error:  # A plugin's `sys.exit()` must not look like a successful run.
        if input_errors_pass and isinstance(error, InputError | MemoryError):
            raise
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = (
            "" if Path(frame.filename).is_relative_to(Path(__file__).parent) else f" ({frame.filename}:{frame.lineno})"
        )
        raise kind(f"{plugin} raised {type(error).__name__}: {error}{place}") from error
