"""What the commands share. Results go to standard output; progress, notes and errors to standard error."""

import argparse
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache
from pathlib import Path
from typing import TextIO

from cachebench.config.inputs import Inputs
from cachebench.errors import InputError

_INPUTS = {
    "--trace": "a file or folder of requests",
    "--mobility": "SUMO floating-car data, or GPS fixes",
    "--features": "a table of the trace's items",
}
_FOLDER = " For several files, give their folder."
_IN_ASCII = {" ±": "+-", "±": "+-"}
"""The first keeps a table's columns in line."""

output_errors: list[OSError] = []
"""Why standard output could not be written. The command goes on to save its results, and `main` reports this last."""


def say(line: str) -> None:
    _write(sys.stderr, f"{line}\n")


def show(text: str) -> None:
    """A reader that has closed the pipe, as `head` does, has all that it wants, so that is no error."""
    if (error := _write(sys.stdout, text)) and not isinstance(error, BrokenPipeError):
        output_errors.append(error)


def _write(stream: TextIO, text: str) -> OSError | None:
    """Returns the error if the stream fails, and discards whatever is written to it afterwards."""
    try:
        try:
            print(text, end="", file=stream, flush=True)
        except UnicodeEncodeError:
            for sign, plain in _IN_ASCII.items():
                text = text.replace(sign, plain)
            print(text.encode("ascii", "backslashreplace").decode(), end="", file=stream, flush=True)
    except OSError as error:
        # Or else Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return error
    return None


@contextmanager
def narrating() -> Iterator[Callable[[str], None]]:
    """Says when code is compiled, and keeps a plugin's own prints out of --json. Gives a `say` that repeats no line."""
    from cachebench.engine.clock import COMPILING, watching_compiler

    once = cache(say)
    with redirect_stdout(sys.stderr), watching_compiler(lambda: once(COMPILING)):
        yield once


class _Once(argparse.Action):
    """argparse would keep the last of two paths, and drop the other in silence."""

    def __call__(
        self, parser: argparse.ArgumentParser, args: argparse.Namespace, value: object, flag: str | None = None
    ) -> None:
        if getattr(args, self.dest) is not None:
            raise InputError(f"{flag} is given twice, and takes one path." + _FOLDER * (self.dest != "features"))
        setattr(args, self.dest, value)


def add_inputs(parser: argparse.ArgumentParser) -> None:
    for flag, what in _INPUTS.items():
        parser.add_argument(flag, type=Path, action=_Once, metavar="PATH", help=what)


def refuse_data_files(words: Iterable[str]) -> None:
    """Among policies and overrides."""
    for word in words:
        if os.path.isfile(word) and ("." in word or "/" in word) and not word.lower().endswith((".yaml", ".yml")):  # noqa: PTH113
            if word.endswith(".py"):
                raise InputError(
                    f"{word} is no policy. Install it as a package (`cachebench new`), or pass its class in Python."
                )
            raise InputError(f"{word} is a file. If it is the trace, write --trace {word}.{_FOLDER}")


def inputs_of(args: argparse.Namespace) -> Inputs:
    return Inputs(args.trace, args.mobility, args.features)


def add_outputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help="for the results (default: a new folder in ./results)")
    parser.add_argument("--json", action="store_true", help="print results.json in place of the table")


def new_folder() -> Path:
    return Path("results", time.strftime("%Y-%m-%d_%H-%M-%S"))
