"""List policies, stages, scenarios and workloads, with their packages."""

import argparse
from typing import TYPE_CHECKING

from cachebench.cli.console import show

if TYPE_CHECKING:
    from cachebench.config.registry import Registry


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no arguments."""


def main(args: argparse.Namespace, registry: "Registry") -> int:
    from cachebench.cli.listing import format_listing

    show(format_listing(registry) + "\n")
    return 0
