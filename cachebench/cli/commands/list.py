"""List policies, stages, scenarios and workloads, with their packages."""

import argparse
from typing import TYPE_CHECKING

from cachebench.cli.console import print_output

if TYPE_CHECKING:
    from cachebench.config.registry import Registry


def configure(parser: argparse.ArgumentParser) -> None:
    """This command takes no arguments."""


def main(args: argparse.Namespace, registry: "Registry") -> int:
    from cachebench.cli.listing import format_listing

    print_output(format_listing(registry) + "\n")
    return 0
