"""What the commands share. Results go to standard output; progress, notes and errors to standard error."""

import argparse
import os
import sys
import time
from pathlib import Path

from cachebench.inputs import Inputs


def say(line: str) -> None:
    print(line, file=sys.stderr)


def show(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:
        # Or else Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def add_inputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trace", type=Path, metavar="PATH", help="a file or folder of requests")
    parser.add_argument("--mobility", type=Path, metavar="PATH", help="SUMO floating-car data, or GPS fixes")
    parser.add_argument("--features", type=Path, metavar="PATH", help="a table of the trace's items")


def inputs_of(args: argparse.Namespace) -> Inputs:
    return Inputs(args.trace, args.mobility, args.features)


def add_outputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help="for the results (default: a new folder in ./results)")
    parser.add_argument("--json", action="store_true", help="print results.json in place of the table")


def new_folder() -> Path:
    return Path("results", time.strftime("%Y-%m-%d_%H-%M-%S"))
