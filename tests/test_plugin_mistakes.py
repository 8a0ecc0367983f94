"""Slips that plugin authors make end in a short message that names the plugin."""

import sys

import numpy as np
import pytest

import cachebench
from cachebench import PolicyError
from cachebench.config.registry import Registry
from cachebench.stages import Placer
from cachebench.testing.conformance import Subject, verify
from cachebench.updaters import CompiledUpdater
from tests.engine.support import PlainLru


class TakesSelf(CompiledUpdater):
    def evict(self, cache, rows, row, event):
        return row


class ForgetsItsTable(CompiledUpdater):
    table_type = np.int8

    @staticmethod
    def evict(cache, rows, row, event):
        return row


class LogsAnArray(Placer):
    def place(self, seen, forecast, scores):
        self.setup.log("loss", np.ones(2))


class Quits(Placer):
    def place(self, seen, forecast, scores):
        sys.exit(0)


class QuitsOnAHit(PlainLru):
    def hit(self, row, event):
        sys.exit(0)


class Misspelt(PlainLru):
    def on_miss(self, row, event):
        return 0


def test_verify_also_finds_a_misspelt_call():
    (failure,) = (one for one in verify(Subject(Misspelt, {}, Registry())) if one.status == "failed")
    assert "Did you mean miss()?" in failure.message


@pytest.mark.parametrize(
    ("plugin", "says"),
    [
        (TakesSelf, r"has evict\(self, .*make it a @staticmethod of \(cache, rows, row, event\)\.$"),
        (ForgetsItsTable, r"of \(cache, rows, row, event, table\)"),
        (LogsAnArray, "raised TypeError"),
        (Misspelt, r"has a method on_miss\(\), which nothing calls"),
        (Quits, "raised SystemExit"),
        (QuitsOnAHit, r"in hit\(\).*raised SystemExit"),
    ],
)
def test_it_fails_the_run_with_one_line(plugin, says):
    with pytest.raises(PolicyError, match=f"^\\w+ '{plugin.__name__}'.*{says}") as failure:
        cachebench.run(plugin, scenario="single", requests=2000, items=200, capacity=20, slot="1s")
    assert "\n" not in str(failure.value)
