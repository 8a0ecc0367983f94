"""The command line: finds the command, and turns errors into exit statuses."""

import argparse
import atexit
import gc
import importlib
import pkgutil
import sys
from collections.abc import Sequence
from typing import NoReturn

import cachebench
from cachebench.cli import commands
from cachebench.cli.console import output_errors, print_message, print_output
from cachebench.errors import InputError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")

    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        sys.exit(_with_output_checked(status))

    def print_help(self, file: object = None) -> None:
        print_output(self.format_help())


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> NoReturn:
        print_output(f"cachebench {cachebench.__version__}\n")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="cachebench", description="A benchmark suite for edge-caching policies.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    choices = parser.add_subparsers(dest="command", required=True)
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        command = choices.add_parser(
            found.name,
            help=module.__doc__,
            description=module.__doc__,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.configure(command)
        command.set_defaults(main=module.main, parser=command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        # Collecting garbage during the imports and at exit would take a quarter of a short run.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    return _with_output_checked(_run(argv))


def _with_output_checked(status: int) -> int:
    if output_errors:
        print_message(f"error: cannot write to standard output: {output_errors.pop().strerror}.")
        return status or 1
    return status


def _run(argv: Sequence[str] | None) -> int:
    try:
        parser = _parser()
        # argparse does not consume positional arguments that follow a flag, so they are collected here.
        args, rest = parser.parse_known_args(argv)
        if stray := [word for word in rest if word.startswith("-") or "words" not in args]:
            flag = "words" in args and stray[0].startswith("--")
            args.parser.error(f"unrecognised argument {stray[0]}" + ". A setting is written KEY=VALUE" * flag)
        if rest:
            args.words += rest
        from cachebench.config.registry import Registry

        registry = Registry()
        for problem in registry.problems:
            print_message(f"warning: {problem}")
        return int(args.main(args, registry))
    except InputError as error:
        print_message(f"error: {error}")
        return 2
    except MemoryError:
        print_message("error: this run needs more memory than there is. Use fewer requests, items or users.")
        return 2
    except KeyboardInterrupt:
        print_message("interrupted")
        return 130
