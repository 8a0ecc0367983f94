"""An edited compiled updater never runs its old code, wherever it lives. tests/test_jit.py has the kinds of edit."""

import os
import subprocess
import sys

import numba
import pytest

import cachebench

UPDATER = """
from cachebench.updaters import ADMIT, DECLINE, checked
from cachebench_classic.fifo import Fifo

@checked
def verdict():
    return {verdict}

class Mine(Fifo):
    @staticmethod
    def miss(cache, rows, row, event):
        return verdict()
"""
SETTINGS = {"scenario": "single", "workload": "zipf", "requests": 500, "capacity": 50}


def caches(updater):
    return cachebench.run(updater, **SETTINGS).metrics["hits"] > 0


def test_a_notebook_cell_that_is_run_again(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    notebook = {"__name__": "__main__"}
    exec(UPDATER.format(verdict="ADMIT"), notebook)
    assert caches(notebook["Mine"])
    exec("@checked\ndef verdict():\n    return DECLINE", notebook)
    assert not caches(notebook["Mine"])
    exec(UPDATER.format(verdict="ADMIT"), notebook)
    assert caches(notebook["Mine"])


def test_a_script_edited_with_its_size_and_time_kept(tmp_path):
    script, printed = tmp_path / "script.py", []
    for verdict in ("ADMIT  ", "DECLINE"):
        main = f"import cachebench\nprint(cachebench.run(Mine, **{SETTINGS}).metrics['hits'] > 0)\n"
        script.write_text(UPDATER.format(verdict=verdict) + main)
        os.utime(script, (1e9, 1e9))
        printed.append(subprocess.run([sys.executable, script], capture_output=True, text=True, check=True).stdout)
    assert printed == ["True\n", "False\n"]


def test_a_renamed_package_does_not_load_the_old_one(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    for name in ("old_name", "new_name"):
        (file := tmp_path / f"{name}.py").write_text(UPDATER.format(verdict="ADMIT"))
        monkeypatch.syspath_prepend(tmp_path)
        assert caches(__import__(name).Mine)
        file.unlink()
        del sys.modules[name]


@pytest.mark.parametrize("home", ["writable", "read-only"])
def test_a_read_only_install(home, tmp_path, monkeypatch):
    """Permissions do not bind root, so numba's own test of a folder is made to fail."""
    assert caches("lru")
    usual = numba.core.caching._CacheLocator.ensure_cache_path

    def ensure(locator):
        if home == "read-only" or not locator.get_cache_path().startswith(str(tmp_path)):
            raise PermissionError(locator.get_cache_path())
        usual(locator)

    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(numba.core.caching._CacheLocator, "ensure_cache_path", ensure)
    for verdict in ("ADMIT", "DECLINE"):
        exec(UPDATER.format(verdict=verdict), plugin := {"__name__": home})
        assert caches(plugin["Mine"]) == (verdict == "ADMIT")
    assert any(tmp_path.rglob("*.nbc")) == (home == "writable")
