"""A worker process that performs one run at a time, so that a crash costs that run and no other."""

import mmap
import os
import pickle
import queue
import random
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from multiprocessing.connection import Connection, Pipe
from typing import IO, Any

import numpy as np
from tqdm import tqdm

from cachebench.config.registry import Registry
from cachebench.config.schema import Config
from cachebench.engine.clock import COMPILING, watching_compiler
from cachebench.errors import InputError
from cachebench.experiments.child_process import start_python
from cachebench.experiments.runner import perform
from cachebench.experiments.sweep.code import changed_packages
from cachebench.experiments.sweep.jobs import Job
from cachebench.experiments.sweep.packing import pack, unpack
from cachebench.experiments.training import SavedWeights
from cachebench.experiments.world import Source
from cachebench.results.result import Result

_THREADED_LIBRARIES = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
_START_LOCK = threading.Lock()

Outcome = Result | str
"""A run's result, or the reason why there is none."""


class CodeMismatchError(InputError):
    """A worker's code is not the code that the comparison was planned with."""


@dataclass(frozen=True)
class PackedJob:
    """A job as it is sent to a worker, which can check the code's digests before it imports any plugin."""

    source: bytes
    run: bytes
    digests: dict[str, str]

    @classmethod
    def of(cls, job: Job) -> "PackedJob":
        run = pack((job.config, job.weights), job.code.local_modules)
        return cls(job.packed.pickled, run, job.code.dependencies.digests)


def try_run(
    config: Config,
    weights: SavedWeights | None,
    source: Source,
    registry: Registry,
    say: Callable[[str], None] | None = None,
) -> Outcome:
    """Performs a run in this process. A run that used a global random generator is marked as depending on the seed."""
    rng_state = _global_rng_state()
    try:
        result = perform(config, source, registry, say, weights=weights)[0]
    except InputError as error:
        return f"could not run: {error}"
    except MemoryError:
        return "ran out of memory."
    if not result.seed_matters and _global_rng_state() != rng_state:
        result.seed_matters = True
        result.notes.append(f"policy '{config.policy}' used a global random generator. Use setup.rng, which is seeded.")
    return result


def _global_rng_state() -> bytes:
    """The states of the global generators that a plugin may use by mistake. Importing torch does not change them."""
    states: list[object] = [random.getstate(), np.random.get_state(), None]  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        state, unused = torch.get_rng_state(), torch.Generator().manual_seed(torch.initial_seed()).get_state()
        states[-1] = None if state.equal(unused) else state.numpy().tobytes()
    return pickle.dumps(states)


class Worker:
    """One worker process, which is restarted after a crash. `shared_file` holds the `SharedArrays`."""

    def __init__(self, shared_file: IO[bytes], threads: int, say: Callable[[str], None] | None = None) -> None:
        self._shared_file, self._threads, self._say = shared_file, threads, say
        self._process: Any = None
        self._pipe: Any = None
        self._closed = False

    def run(self, job: PackedJob) -> Outcome:
        """Runs a job, and retries once if the process dies: an earlier run or an outside kill may be the cause."""
        for _ in range(2):
            try:
                reply = self._request(job)
            except (EOFError, ConnectionError):
                status = self._reap()
                continue
            if isinstance(reply, CodeMismatchError):
                raise reply
            return reply
        if status < 0:
            hint = " Did it run out of memory?" if -status == signal.SIGKILL else ""
            return f"crashed its process twice: {signal.strsignal(-status)} (signal {-status}).{hint}"
        return f"ended its process twice, with exit status {status}."

    def close(self) -> None:
        """Kills the process, abandoning any run under way. Any thread may call this."""
        with _START_LOCK:
            self._closed = True
            if self._process is not None:
                self._process.kill()
                self._process.wait()

    def _request(self, job: PackedJob) -> Outcome | CodeMismatchError:
        self.start()
        self._pipe.send(job)
        while (reply := self._receive()) is None:
            if self._say:
                self._say(COMPILING)
        return reply

    def _receive(self) -> Outcome | CodeMismatchError | None:
        """Waits for the process's next message. None is a notice that the run has begun to compile."""
        # The process is polled too, because a child process of a plugin can keep the pipe open after a crash.
        while not self._pipe.poll(1):
            if self._process.poll() is not None:
                raise EOFError
        reply: Outcome | CodeMismatchError | None = self._pipe.recv()
        return reply

    def start(self) -> None:
        if self._pipe is not None:
            return
        count = str(self._threads)
        env = {f"{name}_NUM_THREADS": count for name in _THREADED_LIBRARIES}
        env |= {"VECLIB_MAXIMUM_THREADS": count, "POLARS_MAX_THREADS": count}
        with _START_LOCK:
            if self._closed:
                raise InterruptedError("the comparison has stopped")
            pipe, theirs = Pipe()
            with theirs, _sigint_blocked():
                files = theirs.fileno(), self._shared_file.fileno()
                self._process = start_python(_serve, *files, env=env, pass_fds=files, stdin=subprocess.DEVNULL)
                self._pipe = pipe

    def _reap(self) -> int:
        """Waits for the process that has died, and returns its exit status."""
        status: int = self._process.wait()
        self._pipe.close()
        self._pipe = None
        return status


@contextmanager
def _sigint_blocked() -> Iterator[None]:
    """Blocks Ctrl-C in this thread, and so in any process that it starts meanwhile. The command handles Ctrl-C."""
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def _serve(pipe_fd: int, shared_fd: int) -> None:
    """The worker process's main loop."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # A library may unblock the signal, as `multiprocessing` does.
    pipe = Connection(pipe_fd)
    os.dup2(2, 1)  # A plugin's own prints must not spoil --json.
    tqdm.set_lock(threading.RLock())  # tqdm's default lock is a semaphore, which a crash would leak.
    jobs: queue.SimpleQueue[PackedJob] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(pipe, jobs), daemon=True).start()
    # The file is mapped on first use, because it is still being written while this process starts.
    mapped = cache(lambda: mmap.mmap(shared_fd, 0, access=mmap.ACCESS_COPY))
    registry, load_source = Registry(), lru_cache(1)(lambda pickled: unpack(pickled, mapped()))
    checked: dict[str, str] = {}
    while True:
        job, modules = jobs.get(), len(sys.modules)
        changed = changed_packages(dict(job.digests.items() - checked.items()))
        outcome: Outcome = ""
        if not changed:
            checked |= job.digests
            try:
                config, weights = unpack(job.run)
                with watching_compiler(lambda: pipe.send(None)):
                    outcome = try_run(config, weights, load_source(job.source), registry)
            except Exception as error:
                outcome = f"raised {type(error).__name__}: {error}"
            # A module that the run itself imported may have been edited since the check above.
            changed = changed_packages(job.digests) if len(sys.modules) != modules else []
        with suppress(OSError, ValueError):
            sys.stdout.flush()
        pipe.send(CodeMismatchError(", ".join(changed)) if changed else outcome)


def _listen(pipe: Any, jobs: "queue.SimpleQueue[PackedJob]") -> None:
    """Queues incoming jobs, and ends the process, even in mid-run, once the parent has closed the pipe or died."""
    try:
        while True:
            jobs.put(pipe.recv())
    finally:
        os._exit(0)
