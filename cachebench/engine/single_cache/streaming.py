"""Runs a single cache as a pipeline of threads: one block is read while another is served and a third is counted."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from cachebench.arrays import Array, read_only
from cachebench.background import read_ahead, run_behind
from cachebench.engine.collectors import MetricsCollector
from cachebench.engine.driver import BLOCK, KernelDriver
from cachebench.engine.single_cache import serving
from cachebench.engine.state import OUTCOME, Columns
from cachebench.network.links import Links
from cachebench.workload.prepare import Workload

_MISS_AND_HIT = np.arange(2, dtype=np.uint8)
_SLICED_COLUMNS = ("user", "rating", "use_time_s", "use_count", "due_s")


class Span(NamedTuple):
    """A block of consecutive requests that one kernel call serves. `scored` is false during the warm-up."""

    first: int
    stop: int
    links: Links
    scored: bool


def stream(
    workload: Workload,
    driver: KernelDriver,
    collector: MetricsCollector,
    spans: Iterator[Span],
    progress: Callable[[int], object],
) -> None:
    outcomes, equal_sizes = np.zeros(BLOCK, OUTCOME), workload.equal_sizes

    def count(span: Span, block: Columns, hits: Array) -> None:
        # With one size, all the misses cost the same, and so do all the hits.
        sizes, cases = (np.full(2, workload.unit_bytes), _MISS_AND_HIT) if equal_sizes else (block.size_bytes, hits)
        serving.write_outcomes(driver.model, read_only(sizes), cases, outcomes)
        collector.add(block, 0, outcomes[: len(cases)], span.scored, hits if equal_sizes else None)

    with read_ahead(workload.requests, _blocks(workload, spans)) as blocks, run_behind(workload.requests) as submit:
        for span, block in blocks:
            submit(count, span, block, driver.serve_single_cache(span.first, block))
            progress(len(block.item))


def _blocks(w: Workload, spans: Iterator[Span]) -> Iterator[tuple[Span, Columns]]:
    """Reads the workload block by block. Each block's columns are indexed from its own first request."""
    read, no_tasks = w.demand.reader(), {"input_bytes": np.zeros(0, np.int64), "cycles": np.zeros(0)}
    for span in spans:
        rest = {name: getattr(w, name)[span.first : span.stop] for name in _SLICED_COLUMNS}
        yield span, Columns(**read(span.first, span.stop)._asdict(), **rest, **no_tasks)
