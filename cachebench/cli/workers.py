"""The flags that say where a command's runs are done."""

import argparse


def add_workers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--jobs", type=int, metavar="N", help="the most runs at once (default: all cores)")
    parser.add_argument("--cluster", metavar="ADDRESS", help="run on the Dask scheduler at this address")
