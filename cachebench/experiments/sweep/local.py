"""Runs jobs on this machine's cores."""

import os
import queue
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache

import joblib

from cachebench.config.registry import Registry
from cachebench.config.schema import SLOT_STAGES
from cachebench.errors import InputError
from cachebench.experiments.sweep.jobs import Job
from cachebench.experiments.sweep.packing import SharedArrays, write_blocks
from cachebench.experiments.sweep.worker import Order, OtherCodeError, Outcome, Worker, attempt

Done = Callable[[Job, Outcome], None]
HAS_WORKERS = os.name == "posix"
_START_S = 1.0
"""About what it takes to start a worker."""


class Cores(ExitStack):
    """`limit` is the most runs at once. Without it, there are as many as the cores allow and the work is worth."""

    def __init__(
        self, hold: SharedArrays, registry: Registry, limit: int | None, say: Callable[[str], None] | None
    ) -> None:
        super().__init__()
        self._hold, self._registry, self._limit = hold, registry, limit
        self._say = say and cache(say)  # Each line once.
        self._idle: queue.LifoQueue[Worker] = queue.LifoQueue()
        self._reporting = threading.Lock()
        self._stopped = False

    def run(self, jobs: Sequence[Job], done: Done) -> None:
        """Calls `done` as each job ends, for one at a time."""
        if not jobs:
            return
        threads = max(job.config.run.threads for job in jobs)
        worthwhile = int(sum(map(_guess_s, jobs)) / _START_S)
        count = max(1, min(len(jobs), self._limit or min(joblib.cpu_count() // threads, worthwhile)))
        edited = any(job.origin.edited for job in jobs)
        if not HAS_WORKERS:
            if edited:
                raise InputError("a plugin or cachebench was edited after it was imported. Start Python again.")
            if count > 1 and self._say:
                self._say("note: worker processes need Linux or macOS, so runs go one at a time.")
        if not HAS_WORKERS or (count == 1 and not edited and all(job.origin.bundled for job in jobs)):
            for job in jobs:
                done(job, attempt(job.config, job.weights, job.supply.source, self._registry, self._say))
            return
        if first := self._idle.empty():
            self._file = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            self.callback(self._stop)
        for _ in range(count - self._idle.qsize()):
            self._idle.put(worker := Worker(self._file, threads, self._say))
            self.callback(worker.close)
            worker.start()
        if first:
            write_blocks(self._hold.blocks, self._file)
        # Each thread waits on a process of its own. In a shared pool, one crash would end every run under way.
        parallel = joblib.Parallel(count, backend="threading", batch_size=1)
        if count > 1:  # The longest go first, so that none is left to run alone at the end.
            jobs = sorted(jobs, key=_guess_s, reverse=True)
        parallel(joblib.delayed(self._run)(job, done) for job in jobs)

    def _run(self, job: Job, done: Done) -> None:
        worker = self._idle.get()
        try:
            outcome = worker.run(Order.of(job))
        except OtherCodeError as error:
            raise InputError(f"a worker finds other code in {error}, or none. If you edited it, start again.") from None
        finally:
            self._idle.put(worker)
        with self._reporting:
            if not self._stopped:
                done(job, outcome)

    def _stop(self) -> None:
        with self._reporting:
            self._stopped = True


def _guess_s(job: Job) -> float:
    """The order of magnitude is enough. An unknown plugin is taken to be slow."""
    config, requests = job.config, int(job.input["requests"])
    if config.stages.keys() & set(SLOT_STAGES) or not job.origin.bundled:
        return (0.2 + 2e-5 * requests) * (1 + config.run.train_episodes)
    return 0.005 + (1e-6 if config.scenario.has_radio else 5e-8) * requests
