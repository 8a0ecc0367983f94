""".ci/wheel-check builds an environment with the wheel, pytest and the cluster extra, named in CACHEBENCH_WHEEL_ENV."""

import os
import subprocess
from pathlib import Path

import pytest


class Shell:
    def __init__(self, environment, folder):
        self.environment, self.folder = environment, folder

    def __call__(self, program, *words):
        env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PYTEST"))}
        command = [self.environment / "bin" / program, *words]  # An absolute path stands as it is.
        done = subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True, timeout=900)
        assert done.returncode == 0 and "warning: plugin" not in done.stderr, done.stdout + done.stderr
        return done.stdout


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """Runs that environment's programs in a folder outside the checkout."""
    if "CACHEBENCH_WHEEL_ENV" not in os.environ:
        pytest.skip("`make wheel-check` runs this")
    return Shell(Path(os.environ["CACHEBENCH_WHEEL_ENV"]).absolute(), tmp_path_factory.mktemp("outside"))
