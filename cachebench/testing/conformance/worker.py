"""A second Python process with a different hash seed, which is kept between checks because it is slow to start."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import cloudpickle

from cachebench.experiments.child_process import start_python

T = TypeVar("T")
_READY = b"cachebench worker ready\n"


@cache
def _process() -> Any:
    """Starts the process. Calls and replies go through its standard input and output, which work on any platform."""
    env = {"PYTHONHASHSEED": "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"}
    process: Any = start_python(_serve, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    while (line := process.stdout.readline()) and not line.endswith(_READY):
        pass  # Something printed while Python started.
    return process


def call_in_worker(function: Callable[..., T], *args: Any, **named: Any) -> T:
    """Calls the function in the second process. Raises an exception if the call cannot be sent, fails or crashes."""
    try:
        call = cloudpickle.dumps((function, args, named))
    except Exception as error:
        raise pickle.PicklingError("Could not pickle the task to send it to the workers.") from error
    process = _process()
    try:
        pickle.dump(call, process.stdin)
        process.stdin.flush()
        result: T
        result, failure = pickle.load(process.stdout)
    except (EOFError, OSError):
        stop()
        raise ChildProcessError(f"The process ended with exit status {process.returncode}.") from None
    except BaseException:
        stop()  # After Ctrl-C, the next call would otherwise receive this call's reply.
        raise
    if failure is not None:
        raise ChildProcessError(failure)
    return result


@atexit.register
def stop() -> None:
    """Ends the process. The next call gets a new one, which imports any edited plugin afresh."""
    if _process.cache_info().currsize:
        process = _process()
        _process.cache_clear()
        process.kill()
        process.wait()
        process.stdout.close()
        with suppress(OSError):  # Part of a call may be left in the buffer.
            process.stdin.close()


def _serve() -> None:
    """The second process's main loop, which ends when its parent closes the pipes or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    calls, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # A plugin that reads its input or prints must not touch the pipes.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    reply = _READY
    with suppress(EOFError, OSError), calls, replies:
        while True:
            replies.write(reply)
            replies.flush()
            call = pickle.load(calls)
            try:
                function, args, named = pickle.loads(call)
                reply = cloudpickle.dumps((function(*args, **named), None))
            except Exception as error:
                reply = pickle.dumps((None, str(error)))
