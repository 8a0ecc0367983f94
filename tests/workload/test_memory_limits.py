from types import SimpleNamespace

import pytest

from cachebench.workload import memory_limits

MACHINE = 2**36


@pytest.fixture
def memory(tmp_path, monkeypatch):
    """The memory of a made-up machine with these control groups and variables."""
    monkeypatch.setattr(memory_limits.psutil, "virtual_memory", lambda: SimpleNamespace(total=MACHINE))
    monkeypatch.setattr(memory_limits, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory_limits, "_CGROUP_ROOT", tmp_path)

    def memory(files, variables):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        monkeypatch.setattr(memory_limits, "os", SimpleNamespace(environ=variables))
        return memory_limits.memory_bytes()

    return memory


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, MACHINE),
        ({"own": "0::/", "memory.max": "max"}, MACHINE),
        ({"own": "0::/", "memory.max": 500}, 500),
        ({"own": "0::/a/b/c", "a/b/c/memory.max": "max", "a/b/memory.max": 700, "a/memory.max": 600}, 600),
        ({"own": "0::/a", "other/memory.max": 500}, MACHINE),
        ({"own": "5:cpu:/b\n4:memory:/a\n0::/", "memory/a/memory.limit_in_bytes": 800}, 800),
        ({"own": "4:memory:/docker/1f", "memory/memory.limit_in_bytes": 900}, 900),
        ({"own": "4:memory:/", "memory/memory.limit_in_bytes": 2**63 - 4096}, MACHINE),
    ],
)
def test_the_tightest_control_group_limits_the_memory(memory, files, expected):
    assert memory(files, {}) == expected


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"SLURM_MEM_PER_NODE": "2048"}, 2**31),
        ({"SLURM_MEM_PER_CPU": "1024", "SLURM_CPUS_ON_NODE": "4"}, 2**32),
        ({"SLURM_MEM_PER_NODE": "0"}, MACHINE),
        ({"SLURM_MEM_PER_NODE": "much"}, MACHINE),
    ],
)
def test_slurm_limits_the_memory(memory, variables, expected):
    assert memory({}, variables) == expected
