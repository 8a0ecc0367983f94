"""The flags that choose the workers for a command's runs: local processes, or a Dask cluster."""

import argparse


def add_workers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--jobs", type=int, metavar="N", help="the most runs at once (default: all cores)")
    parser.add_argument("--cluster", metavar="ADDRESS", help="run on the Dask scheduler at this address")
