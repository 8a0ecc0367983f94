"""The contract that every policy must keep, as checks: `cachebench verify` and `cachebench.testing` run them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from cachebench.testing.conformance import worker
from cachebench.testing.conformance.checks import CHECKS, Failed, Skipped
from cachebench.testing.conformance.subject import Subject

__all__ = ["CHECKS", "Subject", "Verdict", "judge", "verify"]


@dataclass(frozen=True)
class Verdict:
    check: str
    status: Literal["passed", "failed", "skipped"]
    message: str
    """The rule that was checked, what to change, or why the check was skipped."""


def judge(subject: Subject, check: str) -> Verdict:
    try:
        CHECKS[check](subject)
    except Failed as failure:
        return Verdict(check, "failed", str(failure))
    except Skipped as reason:
        return Verdict(check, "skipped", str(reason))
    return Verdict(check, "passed", CHECKS[check].__doc__ or "")


def verify(subject: Subject) -> Iterator[Verdict]:
    """Runs every check, and yields each verdict as soon as it is known."""
    try:
        for check in CHECKS:
            yield judge(subject, check)
    finally:
        worker.stop()
