"""Identifies the code behind a run. A saved result is reused, and a worker accepted, only if that code is the same."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

import xxhash

from cachebench.config.schema import GROUPS

CORE = "cachebench"
# Imports are found by a pattern, because parsing every file would take longer than a small comparison.
_IMPORT = re.compile(rb"(?m)^[ \t]*(?:from[ \t]+(\w+)[\w.]*[ \t]+import\b|import[ \t]+([\w., \t]+)(?=[#;\r\n]|\Z))")
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


@dataclass(frozen=True)
class Package:
    """A top-level package or module, as it now is on disk."""

    digest: str
    imports: frozenset[str]
    modified_s: float


@dataclass(frozen=True)
class Dependencies:
    packages: dict[str, Package]
    """The core, the plugins, and whatever they import that is not an installed library."""
    libraries: dict[str, tuple[int, int]]
    """The size and modification time of each imported library's top file, which change when it is reinstalled."""

    @property
    def digests(self) -> dict[str, str]:
        return {name: package.digest for name, package in self.packages.items()}


class CodeScanner:
    """Finds the packages that a policy depends on, reading each from disk only once."""

    def __init__(self) -> None:
        self._read = cache(read_package)
        self._paths = cache(_paths)
        entries = entry_points(group="cachebench")
        distributions = {top_level(entry.module): entry.dist and entry.dist.name for entry in entries}
        self._plugins = {CORE, *distributions}
        self.bundled = {CORE} | {
            name for name, distribution in distributions.items() if distribution == distributions.get(CORE)
        }
        """The packages that come with the core."""

    def is_installed(self, module: str) -> bool:
        """True for a plugin or a library, and False for a script, a notebook or a file beside them."""
        name = top_level(module)
        return name in self._plugins or name in sys.stdlib_module_names or self._is_library(name)

    def dependencies(self, named: Iterable[str], used: Iterable[str]) -> Dependencies:
        """Follows imports, starting from the modules that components name as their targets and those that they use."""
        own = self._plugins | set(map(top_level, named))
        found, waiting = Dependencies({}, {}), {CORE, *map(top_level, [*named, *used])}
        while waiting:
            name = waiting.pop()
            if name in found.packages or name in sys.stdlib_module_names or not self._paths(name):
                continue
            if name not in own and self._is_library(name):
                stat = self._paths(name)[0].stat()
                found.libraries[name] = stat.st_size, stat.st_mtime_ns
            else:
                found.packages[name] = self._read(name)
                waiting |= found.packages[name].imports
        return found

    def _is_library(self, name: str) -> bool:
        return any(_LIBRARY_FOLDERS & set(path.parts) for path in self._paths(name))


def top_level(module: str) -> str:
    return re.split(r"[.:]", module)[0]


def changed_packages(digests: Mapping[str, str]) -> list[str]:
    """The packages that are missing on this machine, or whose digests differ from these."""
    return sorted(name for name, digest in digests.items() if read_package(name).digest != digest)


def read_package(name: str) -> Package:
    digest, imports, modified_s = xxhash.xxh3_128(), set(), 0.0
    for relative, file in _files(name):
        content = file.read_bytes()
        digest.update(f"{relative!r} {xxhash.xxh3_128_hexdigest(content)}".encode())
        modified_s = max(modified_s, file.stat().st_mtime)
        if file.suffix == ".py":
            for source, listed in _IMPORT.findall(content):
                imports |= {word.decode() for word in re.findall(rb"(?:^|,)\s*(\w+)", source or listed)}
    return Package(digest.hexdigest(), frozenset(imports), modified_s)


def _paths(name: str) -> list[Path]:
    """A module's file, a package's `__init__.py`, or the folders of a namespace package, found without importing."""
    try:
        spec = None if name == "__main__" else find_spec(name)
    except ValueError:
        return []
    if spec is None:
        return []
    found = [spec.origin] if spec.origin and spec.has_location else spec.submodule_search_locations or []
    return [path for path in map(Path, found) if path.exists()]


def _files(name: str) -> Iterator[tuple[str, Path]]:
    """A package's code and data files. Its YAML configs are left out, because a run records their values."""
    for path in _paths(name):
        if path.is_file() and path.stem != "__init__":
            yield path.name, path
            continue
        root = path if path.is_dir() else path.parent
        for folder, subfolders, files in os.walk(root):
            subfolders[:] = sorted(one for one in subfolders if not one.startswith((".", "__pycache__", "_conf")))
            for file in (Path(folder, one) for one in sorted(files) if not one.startswith(".")):
                is_config = file.suffix == ".yaml" and file.parent.name in GROUPS
                # Any folder on the import path passes for a namespace package, so there only Python files count.
                if file.is_file() and (file.suffix == ".py" or not (path.is_dir() or is_config)):
                    yield file.relative_to(root).as_posix(), file
