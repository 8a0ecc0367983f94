"""Every command copes with a standard stream that fails, and with a terminal that has only ASCII."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from cachebench.cli import main

SMALL = ["requests=500", "items=50"]
needs_full_device = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tré.csv").write_text("item,durée\n" + "".join(f"é{n * n % 17},x\n" for n in range(300)), "utf-8")
    Path("pé.yaml").write_text("# @package _global_\n# é\ndefaults:\n  - override /updater: lfu\n", "utf-8")


def command(*words, **more):
    return subprocess.run([sys.executable, "-m", "cachebench", *words], **{"stderr": subprocess.PIPE} | more)


@needs_full_device
@pytest.mark.parametrize("words", [["run", "lru", *SMALL, "--out", "o"], ["compare", "lru", *SMALL, "--out", "o"]])
def test_a_full_standard_output_is_an_error_and_the_results_are_saved(words):
    with Path("/dev/full").open("wb") as full:
        done = command(*words, stdout=full)
    assert done.returncode == 1 and Path("o/results.json").exists()
    assert done.stderr.endswith(b"Results are in o\nerror: cannot write to standard output: No space left on device.\n")


@needs_full_device
@pytest.mark.parametrize("word", ["list", "--help", "--version"])
def test_a_full_standard_output_is_an_error_where_nothing_is_run(word):
    with Path("/dev/full").open("wb") as full:
        done = command(word, stdout=full)
    assert (done.returncode, done.stderr) == (1, b"error: cannot write to standard output: No space left on device.\n")


def test_a_closed_pipe_on_both_streams_loses_nothing():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as closed:
        done = command("run", "lru", "--trace", "tré.csv", "--out", "o", stdout=closed, stderr=closed)
    assert done.returncode == 0 and Path("o/results.json").exists()


def test_an_ascii_terminal_gets_the_same_table_in_ascii(monkeypatch):
    shown = []
    for encoding in ("utf-8", "ascii"):
        monkeypatch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), encoding))
        assert main(["compare", "lru", "fifo", "seed=0,1", *SMALL, "--out", "o"]) == 0
        shown.append(terminal.buffer.getvalue().decode(encoding))
    assert " ±" in shown[0] and shown[1] == shown[0].replace(" ±", "+-").replace("±", "+-")


def test_names_outside_ascii_in_the_c_locale():
    """In the C locale, Python can neither decode the command line nor encode the text that it reads from the files."""
    commands = [
        ["inspect", "tré.csv"],
        ["run", "pé.yaml", "capacity=5", "--trace", "tré.csv", "--out", "ré"],
        ["compare", "é:lru", "pé.yaml", "capacity=5", "--trace", "tré.csv", "--against", "é", "--out", "cé"],
        ["check", "cé", "--tolerance", "runtime_s=off"],
        ["report", "ré"],
    ]
    code = "import sys; from cachebench.cli import main; sys.exit(max(main(line.split()) for line in sys.argv[1:]))"
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run([sys.executable, "-c", code, *map(" ".join, commands)], env=env, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert rb"dur\xe9e" in done.stdout
    assert [run["label"] for run in json.loads(Path("cé/results.json").read_bytes())["runs"]] == ["é", "pé"]
