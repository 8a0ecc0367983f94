"""The second process of the `another_process` check."""

import os

import psutil
import pytest

from cachebench.testing.conformance.worker import call_in_worker, stop


def test_the_process_is_kept_until_it_is_stopped():
    pid = call_in_worker(os.getpid)
    with pytest.raises(ChildProcessError, match="division by zero"):
        call_in_worker(lambda: 1 / 0)
    assert call_in_worker(lambda: (os.write(1, b"chatter"), os.read(0, 1), os.getpid())) == (7, b"", pid)
    stop()
    assert not psutil.pid_exists(pid)


def test_a_crash_is_reported_and_the_next_call_gets_a_new_process():
    with pytest.raises(ChildProcessError, match="exit status 7"):
        call_in_worker(os._exit, 7)
    assert call_in_worker(hash, "text") != hash("text")
