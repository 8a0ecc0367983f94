"""A process that does one run at a time, so that a crash costs that run and no other."""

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
from cachebench.experiments.sweep.code import differing
from cachebench.experiments.sweep.jobs import Job
from cachebench.experiments.sweep.packing import pack, unpack
from cachebench.experiments.training import SavedWeights
from cachebench.experiments.world import Source
from cachebench.results.result import Result

_THREAD_COUNTS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
_STARTING = threading.Lock()

Outcome = Result | str
"""Text says why there is no result."""


class OtherCodeError(InputError):
    """A worker's code is not the code that the comparison was planned with."""


@dataclass(frozen=True)
class Order:
    """A job on its way to a worker. It can be unpickled without the job's plugins."""

    source: bytes
    run: bytes
    digests: dict[str, str]

    @classmethod
    def of(cls, job: Job) -> "Order":
        return cls(job.supply.parcel, pack((job.config, job.weights), job.origin.loose), job.origin.code.digests)


def attempt(
    config: Config,
    weights: SavedWeights | None,
    source: Source,
    registry: Registry,
    say: Callable[[str], None] | None = None,
) -> Outcome:
    dice = _global_dice()
    try:
        result = perform(config, source, registry, say, weights=weights)[0]
    except InputError as error:
        return f"could not run: {error}"
    except MemoryError:
        return "ran out of memory."
    if not result.seed_matters and _global_dice() != dice:
        result.seed_matters = True
        result.notes.append(f"policy '{config.policy}' used a global random generator. Use setup.rng, which is seeded.")
    return result


def _global_dice() -> bytes:
    """The states of the generators that a plugin may use by mistake. Importing torch does not change the answer."""
    states: list[object] = [random.getstate(), np.random.get_state(), None]  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        state, unused = torch.get_rng_state(), torch.Generator().manual_seed(torch.initial_seed()).get_state()
        states[-1] = None if state.equal(unused) else state.numpy().tobytes()
    return pickle.dumps(states)


class Worker:
    """Starts its process when there is work, and again after a crash. `hold` is the file of the shared arrays."""

    def __init__(self, hold: IO[bytes], threads: int, say: Callable[[str], None] | None = None) -> None:
        self._hold, self._threads, self._say = hold, threads, say
        self._process: Any = None
        self._pipe: Any = None
        self._closed = False

    def run(self, order: Order) -> Outcome:
        """A process may have been killed from outside, or damaged by an earlier run, so a run gets a second one."""
        for _ in range(2):
            try:
                answer = self._ask(order)
            except (EOFError, ConnectionError):
                status = self._bury()
                continue
            if isinstance(answer, OtherCodeError):
                raise answer
            return answer
        if status < 0:
            hint = " Did it run out of memory?" if -status == signal.SIGKILL else ""
            return f"crashed its process twice: {signal.strsignal(-status)} (signal {-status}).{hint}"
        return f"ended its process twice, with exit status {status}."

    def close(self) -> None:
        """Any thread may call it. A run under way is abandoned."""
        with _STARTING:
            self._closed = True
            if self._process is not None:
                self._process.kill()
                self._process.wait()

    def _ask(self, order: Order) -> Outcome | OtherCodeError:
        self.start()
        self._pipe.send(order)
        while (answer := self._hear()) is None:
            if self._say:
                self._say(COMPILING)
        return answer

    def _hear(self) -> Outcome | OtherCodeError | None:
        """None is no answer yet, but word that the run has begun to compile."""
        # The pipe would stay open if a plugin had handed it down to a process of its own.
        while not self._pipe.poll(1):
            if self._process.poll() is not None:
                raise EOFError
        answer: Outcome | OtherCodeError | None = self._pipe.recv()
        return answer

    def start(self) -> None:
        if self._pipe is not None:
            return
        count = str(self._threads)
        env = {f"{name}_NUM_THREADS": count for name in _THREAD_COUNTS}
        env |= {"VECLIB_MAXIMUM_THREADS": count, "POLARS_MAX_THREADS": count}
        with _STARTING:
            if self._closed:
                raise InterruptedError("the comparison has stopped")
            pipe, theirs = Pipe()
            with theirs, _sigint_blocked():
                files = theirs.fileno(), self._hold.fileno()
                self._process = start_python(_serve, *files, env=env, pass_fds=files, stdin=subprocess.DEVNULL)
                self._pipe = pipe

    def _bury(self) -> int:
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


def _serve(pipe_fd: int, hold: int) -> None:
    """The worker process's main loop."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # A library may unblock the signal, as `multiprocessing` does.
    pipe = Connection(pipe_fd)
    os.dup2(2, 1)  # A plugin's own prints must not spoil --json.
    tqdm.set_lock(threading.RLock())  # Its own lock is a semaphore, which a crash would leak.
    orders: queue.SimpleQueue[Order] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(pipe, orders), daemon=True).start()
    # The file is still being written while this process starts.
    held = cache(lambda: mmap.mmap(hold, 0, access=mmap.ACCESS_COPY))
    registry, source_in = Registry(), lru_cache(1)(lambda parcel: unpack(parcel, held()))
    checked: dict[str, str] = {}
    while True:
        order, modules = orders.get(), len(sys.modules)
        changed = differing(dict(order.digests.items() - checked.items()))
        outcome: Outcome = ""
        if not changed:
            checked |= order.digests
            try:
                config, weights = unpack(order.run)
                with watching_compiler(lambda: pipe.send(None)):
                    outcome = attempt(config, weights, source_in(order.source), registry)
            except Exception as error:
                outcome = f"raised {type(error).__name__}: {error}"
            # What a run imports late may have been edited since it was checked.
            changed = differing(order.digests) if len(sys.modules) != modules else []
        with suppress(OSError, ValueError):
            sys.stdout.flush()
        pipe.send(OtherCodeError(", ".join(changed)) if changed else outcome)


def _listen(pipe: Any, orders: "queue.SimpleQueue[Order]") -> None:
    """Ends the process, even in mid-run, when the command is gone."""
    try:
        while True:
            orders.put(pipe.recv())
    finally:
        os._exit(0)
