import json
import subprocess
import sys

import pytest

import cachebench
from cachebench.cli import main
from cachebench.config.registry import Registry

HOOK = "from cachebench import Component, hookimpl\n@hookimpl\ndef "


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a distribution of one module, and returns the module's name."""

    def write(name, source):
        module, info = f"{name}_{tmp_path.name}", tmp_path / f"{name}-1.0.dist-info"
        (tmp_path / f"{module}.py").write_text(source)
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[cachebench]\n{name} = {module}\n")
        monkeypatch.syspath_prepend(tmp_path)
        return module

    return write


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("import not_installed", "not_installed"),
        (HOOK + "cachebench_placers(): return Component('x', '', None)", "a list of Component"),
        (HOOK + "cachebench_placers(): return 1 / 0", "ZeroDivisionError"),
        (HOOK + "cachebench_config_dir(): pass", "NoneType"),
        (HOOK + "cachebench_placer(): return []", "Did you mean 'cachebench_placers'"),
        ("raise SystemExit('no\\nway')", "SystemExit: no way"),
        ("def cachebench_placers(): return []", "@cachebench.hookimpl"),
        ("CACHEBENCH_API = 2\n" + HOOK + "cachebench_placers(): return []", "version 2 of the plugin API"),
        (HOOK + "cachebench_placers(): return [Component('x', '', None, dict)]", "must be a dataclass"),
        (HOOK + "cachebench_placers(): return [Component('x', '', None)] * 2", "'x' twice"),
        (HOOK + "cachebench_updaters(): return [Component('lru', '', None)]", "'lru' is taken by cachebench_classic"),
        (HOOK + "cachebench_config_dir(): return __file__ + '.policy'", "policy name 'lru' is taken by cachebench"),
        (HOOK + "cachebench_config_dir(): return __file__ + '.updater'", "updater name 'lru' is taken"),
        (HOOK + "cachebench_config_dir(): return __file__ + '.absent'", "not a folder"),
    ],
)
def test_a_faulty_installed_plugin_is_left_out_and_the_rest_work(install, tmp_path, capsys, source, says):
    expected = cachebench.run("lru", requests=100).metrics
    # By name it comes before the built-in plugins.
    module = install("a_faulty", "print('hello')\n" + source)
    install("z_sound", HOOK + "cachebench_updaters(): return [Component('sound', '', 'cachebench_classic.lru:Lru')]")
    for group in ("policy", "updater"):
        (tmp_path / f"{module}.py.{group}" / group).mkdir(parents=True)
        (tmp_path / f"{module}.py.{group}" / group / "lru.yaml").write_text("name: none\n")
    for choice in ("policy=lru", "updater=sound"):
        assert main(["run", choice, "requests=100", "--json", "--out", str(tmp_path / choice)]) == 0
        out, err = capsys.readouterr()
        (warning,) = [line for line in err.splitlines() if line.startswith("warning")]
        assert module in warning and says in warning and "uninstall a_faulty" in warning
        assert json.loads(out)["runs"][0]["metrics"] == expected


def test_of_two_outside_plugins_with_one_name_the_second_is_left_out_whole(install):
    offer = HOOK + "cachebench_placers(): return [Component(name, '', None) for name in {}]"
    first, second = install("one", offer.format(["same"])), install("two", offer.format(["other", "same"]))
    registry = Registry()
    (problem,) = registry.problems
    assert second in problem and f"taken by {first}" in problem
    assert registry.names("placer")["same"] == first
    assert "other" not in registry.names("placer") and "two" not in registry.versions


def test_the_list_survives_a_broken_policy_file_and_imports_nothing_heavy(install, tmp_path):
    install("torn", HOOK + f"cachebench_config_dir(): return {str(tmp_path / 'conf')!r}")
    (tmp_path / "conf/policy").mkdir(parents=True)
    (tmp_path / "conf/policy/torn.yaml").write_text("policy: [")
    code = f"import sys; sys.path.append({str(tmp_path)!r}); from cachebench.cli import main; main(['list'])"
    code += "; print({'hydra', 'numba', 'polars', 'scipy', 'torch'} & set(sys.modules))"
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "[broken] cannot read" in out and "tgn_ddpg" in out and out.endswith("set()\n")
