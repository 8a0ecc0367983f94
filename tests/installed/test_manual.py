"""The commands of the README and the tutorial, read from those pages, in a clone whose .venv has the built wheel."""

import json
import shutil

import pytest

from tests.pages import ROOT, commands

# The main job is shortened, and CI runs the tests itself. Installing again would discard the compiled code, so pip only
# clones, prepares and resolves.
STAND_INS = {
    "make run": "make run SETTINGS=requests=5000",
    "make test": "make --dry-run test",
    "pip install torch": "pip install --dry-run torch",
}


@pytest.fixture(scope="module")
def follow(shell):
    for name in ("cachebench", "plugins", "conf", "docs"):
        shutil.copytree(ROOT / name, shell.folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("README.md", "Makefile", "pyproject.toml"):
        shutil.copy(ROOT / name, shell.folder)
    git = "git init && git add --all && git -c user.name=a -c user.email=a@example.org commit --message=copy"
    shell(shutil.which("bash"), "-c", git)
    (shell.folder / ".venv").symlink_to(shell.environment)
    (shell.folder / ".venv/installed").touch()

    def follow(page, first=()):
        lines = [*first, *commands(ROOT / page)]
        for start, stand_in in STAND_INS.items():
            lines = [stand_in + line.removeprefix(start) if line.startswith(start) else line for line in lines]
        return shell(shutil.which("bash"), "-exc", "\n".join(lines))

    return follow


def runs(shell):
    return [run for file in shell.folder.glob("results/*/results.json") for run in json.loads(file.read_text())["runs"]]


def test_the_readme(shell, follow):
    printed = follow("README.md")
    assert {(run["policy"], run["status"]) for run in runs(shell)} >= {("tgn_ddpg", "ok"), ("s3fifo", "ok")}
    assert "The check passed" in printed and "edge-cachebench==" in printed
    assert list(shell.folder.glob("results/*/report.html"))


def test_the_tutorial(shell, follow):
    printed = follow("docs/tutorial.md", first=["source .venv/bin/activate"])
    assert "my_policy: 14 passed" in printed
    assert sum(run["policy"] == "my_policy" and run["status"] == "ok" for run in runs(shell)) == 5 + 2 * 5
    assert any("\nmy_policy,steady,0." in file.read_text() for file in shell.folder.glob("results/*/scorecard.csv"))
