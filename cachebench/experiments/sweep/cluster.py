"""Runs jobs on a Dask cluster. Everything that a run needs travels with it, so no file system is shared."""

import logging
import tempfile
import threading
import weakref
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from typing import Any

from cachebench.arrays import Array
from cachebench.errors import InputError
from cachebench.experiments.sweep.code import differing
from cachebench.experiments.sweep.jobs import Job
from cachebench.experiments.sweep.local import Done
from cachebench.experiments.sweep.packing import SharedArrays, write_blocks
from cachebench.experiments.sweep.worker import Order, OtherCodeError, Outcome, Worker

_CONNECT_S = 30
_ATTEMPTS = 3
_UNLOADING = threading.Lock()


class WorkerPayload:
    """The shared arrays. On a Dask worker it also owns the processes that use them, which end when Dask lets it go."""

    def __init__(self, blocks: list[tuple[int, Array]], threads: int) -> None:
        self._blocks, self._threads = blocks, threads
        self._workers: dict[int, Worker] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return WorkerPayload, (self._blocks, self._threads)

    def __sizeof__(self) -> int:
        return sum(block.nbytes for _, block in self._blocks)

    def worker(self) -> Worker:
        """One for each of the Dask worker's threads."""
        with _UNLOADING:
            if not self._workers:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                write_blocks(self._blocks, self._file)
            if (thread := threading.get_ident()) not in self._workers:
                self._workers[thread] = Worker(self._file, self._threads)
                weakref.finalize(self, self._workers[thread].close)
            return self._workers[thread]


def cachebench_run(cargo: WorkerPayload, order: Order) -> Outcome:
    """In a process of its own, so that a crash spares the Dask worker, and the code is that on its disk now."""
    from distributed import get_worker

    try:
        return cargo.worker().run(order)
    except OtherCodeError as error:
        raise _refusal(get_worker().address, str(error)) from None


class Cluster(ExitStack):
    def __init__(
        self, address: str, hold: SharedArrays, jobs: Sequence[Job], limit: int | None, say: Callable[[str], None]
    ) -> None:
        """Raises `InputError` if there is no cluster to use, or a worker's code differs."""
        super().__init__()
        try:
            from distributed import Client
            from distributed.comm.addressing import get_address_host_port
            from distributed.utils import silence_logging_cmgr
        except ImportError:
            raise InputError("--cluster needs Dask: install cachebench with its `cluster` extra.") from None
        try:
            get_address_host_port(address)  # A client with a malformed address takes a minute to close.
            self._client: Any = Client(address, timeout=_CONNECT_S, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at '{address}': {error}") from None
        with ExitStack() as guard:
            # Dask logs tracebacks when it loses the scheduler, which the command reports in its own words.
            guard.enter_context(silence_logging_cmgr(logging.CRITICAL))
            guard.enter_context(self._client)
            self._address, self._limit, self._say = address, limit, say
            with self._watching_scheduler():
                self._await_worker()
            self._check({name: digest for job in jobs for name, digest in job.origin.code.digests.items()})
            self.push(guard.pop_all())
        self._cargo = WorkerPayload(hold.blocks, max((job.config.run.threads for job in jobs), default=1))
        self._shipped: Any = None

    @contextmanager
    def _watching_scheduler(self) -> Iterator[None]:
        """Raises `ConnectionError` if the scheduler is lost. Dask's own error depends on the call that notices."""
        from distributed.comm.core import CommClosedError

        try:
            yield
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, CommClosedError):
                raise
            raise ConnectionError(f"lost the Dask scheduler at {self._address}") from None

    def _await_worker(self) -> None:
        if not self._client.nthreads():
            self._say("Waiting for a Dask worker to join.")
            self._client.wait_for_workers(1)

    def _check(self, digests: dict[str, str]) -> None:
        try:
            answers = self._client.run(differing, digests, on_error="return")
        except Exception as error:
            raise InputError(f"the scheduler cannot run cachebench: {error}. Install it there too.") from None
        for worker, answer in answers.items():
            if answer and not isinstance(answer, OSError):
                raise _refusal(worker, "cachebench" if isinstance(answer, BaseException) else ", ".join(answer))

    def run(self, jobs: Sequence[Job], done: Done) -> None:
        """Calls `done` as each job ends. Dask itself repeats a run whose worker is lost."""
        with self._watching_scheduler():
            self._run(jobs, done)

    def _run(self, jobs: Sequence[Job], done: Done) -> None:
        from distributed import KilledWorker, as_completed

        waiting = deque(jobs)
        running: dict[Any, Job] = {}
        losses: Counter[int] = Counter()
        finished: Any = as_completed(loop=self._client.loop)  # type: ignore[no-untyped-call]
        while waiting or running:
            # Workers may join at any time. A few jobs in hand keep them busy without filling the scheduler's memory.
            room = (self._limit or 2 * sum(self._client.nthreads().values()) + 2) - len(running)
            for job in [waiting.popleft() for _ in range(min(room, len(waiting)))]:
                future = self._client.submit(cachebench_run, self._ship(), Order.of(job), pure=False)
                running[future] = job
                finished.add(future)
            job = running.pop(future := next(finished))
            try:
                done(job, future.result())
            except KilledWorker:
                done(job, "was on several Dask workers as they died. Did they run out of memory?")
            except CancelledError:
                # The only worker that had the cargo is gone, or the scheduler is.
                losses[id(job)] += 1
                if self._client.status != "running" or losses[id(job)] == _ATTEMPTS:
                    raise ConnectionError(f"lost the cluster at {self._address}") from None
                waiting.appendleft(job)

    def _ship(self) -> Any:
        if self._shipped is None or self._shipped.status != "finished":
            self._await_worker()
            (self._shipped,) = self._client.scatter([self._cargo], broadcast=True, hash=False, direct=False)
        return self._shipped


def _refusal(worker: str, packages: str) -> InputError:
    return InputError(
        f"Dask worker {worker} lacks {packages}, or has other code in it. Install the same version there."
    )
