"""Runs jobs on a Dask cluster. Each job is sent with its inputs, so no shared file system is needed."""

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
from cachebench.experiments.sweep.code import changed_packages
from cachebench.experiments.sweep.jobs import Job
from cachebench.experiments.sweep.local import OnDone
from cachebench.experiments.sweep.packing import SharedArrays, write_blocks
from cachebench.experiments.sweep.worker import CodeMismatchError, Outcome, PackedJob, Worker

_CONNECT_S = 30
_ATTEMPTS = 3
_WORKERS_LOCK = threading.Lock()


class WorkerPayload:
    """The shared arrays, as sent to each Dask worker.

    There the payload also owns the processes that map the arrays. They end when Dask releases the payload.
    """

    def __init__(self, blocks: list[tuple[int, Array]], threads: int) -> None:
        self._blocks, self._threads = blocks, threads
        self._workers: dict[int, Worker] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return WorkerPayload, (self._blocks, self._threads)

    def __sizeof__(self) -> int:
        return sum(block.nbytes for _, block in self._blocks)

    def worker(self) -> Worker:
        """The calling thread's worker process. Each thread of a Dask worker has its own."""
        with _WORKERS_LOCK:
            if not self._workers:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                write_blocks(self._blocks, self._file)
            if (thread := threading.get_ident()) not in self._workers:
                self._workers[thread] = Worker(self._file, self._threads)
                weakref.finalize(self, self._workers[thread].close)
            return self._workers[thread]


def cachebench_run(payload: WorkerPayload, job: PackedJob) -> Outcome:
    """Runs a job in a child process, so that a crash spares the Dask worker and the code is imported afresh."""
    from distributed import get_worker

    try:
        return payload.worker().run(job)
    except CodeMismatchError as error:
        raise _code_mismatch(get_worker().address, str(error)) from None


class Cluster(ExitStack):
    def __init__(
        self, address: str, shared: SharedArrays, jobs: Sequence[Job], limit: int | None, say: Callable[[str], None]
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
            self._check_code({name: digest for job in jobs for name, digest in job.code.dependencies.digests.items()})
            self.push(guard.pop_all())
        self._payload = WorkerPayload(shared.blocks, max((job.config.run.threads for job in jobs), default=1))
        self._scattered: Any = None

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

    def _check_code(self, digests: dict[str, str]) -> None:
        try:
            answers = self._client.run(changed_packages, digests, on_error="return")
        except Exception as error:
            raise InputError(f"the scheduler cannot run cachebench: {error}. Install it there too.") from None
        for worker, answer in answers.items():
            if answer and not isinstance(answer, OSError):
                raise _code_mismatch(worker, "cachebench" if isinstance(answer, BaseException) else ", ".join(answer))

    def run(self, jobs: Sequence[Job], on_done: OnDone) -> None:
        """Runs the jobs, and calls `on_done` as each ends. Dask itself repeats a run whose worker is lost."""
        with self._watching_scheduler():
            self._run(jobs, on_done)

    def _run(self, jobs: Sequence[Job], on_done: OnDone) -> None:
        from distributed import KilledWorker, as_completed

        waiting = deque(jobs)
        running: dict[Any, Job] = {}
        losses: Counter[int] = Counter()
        finished: Any = as_completed(loop=self._client.loop)  # type: ignore[no-untyped-call]
        while waiting or running:
            # Workers may join at any time. A short queue keeps them busy without filling the scheduler's memory.
            free_places = (self._limit or 2 * sum(self._client.nthreads().values()) + 2) - len(running)
            for job in [waiting.popleft() for _ in range(min(free_places, len(waiting)))]:
                future = self._client.submit(cachebench_run, self._scatter_payload(), PackedJob.of(job), pure=False)
                running[future] = job
                finished.add(future)
            job = running.pop(future := next(finished))
            try:
                on_done(job, future.result())
            except KilledWorker:
                on_done(job, "was on several Dask workers as they died. Did they run out of memory?")
            except CancelledError:
                # The only worker that had the payload is gone, or the scheduler is.
                losses[id(job)] += 1
                if self._client.status != "running" or losses[id(job)] == _ATTEMPTS:
                    raise ConnectionError(f"lost the cluster at {self._address}") from None
                waiting.appendleft(job)

    def _scatter_payload(self) -> Any:
        if self._scattered is None or self._scattered.status != "finished":
            self._await_worker()
            (self._scattered,) = self._client.scatter([self._payload], broadcast=True, hash=False, direct=False)
        return self._scattered


def _code_mismatch(worker: str, packages: str) -> InputError:
    return InputError(
        f"Dask worker {worker} lacks {packages}, or has other code in it. Install the same version there."
    )
