import json
import os
import shutil
import subprocess

import pytest

import cachebench
from cachebench.results import store
from cachebench.results.version import MODEL, commit_in, source_commit

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


@pytest.fixture(autouse=True)
def _outside_any_git_hook(monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)


def repository(root, name):
    """Commits a project that holds a copy of the package, and returns the commit."""
    (root / "cachebench").mkdir(parents=True)
    (root / "cachebench/__init__.py").touch()
    (root / "pyproject.toml").write_text(f'[project]\nname = "{name}"\n')
    git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]
    for words in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        subprocess.run([*git, *words], cwd=root, check=True, capture_output=True)
    return subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=root, text=True).strip()


def install(site, name, direct_url):
    info = site / f"{name}-0.1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 0.1.0\n")
    if direct_url:
        (info / "direct_url.json").write_text(direct_url)


def from_git(commit):
    return json.dumps({"url": "https://example.org/x.git", "vcs_info": {"vcs": "git", "commit_id": commit}})


def test_a_run_records_the_model_and_the_commit():
    (stored,) = json.loads(store.to_json([cachebench.run("lru", requests=500, items=50)]))["runs"]
    assert (stored["model"], stored["commit"]) == (MODEL, source_commit())


@needs_git
def test_a_clone_gives_its_commit_and_says_if_it_was_edited(tmp_path):
    commit = repository(tmp_path, "edge-cachebench")
    (tmp_path / "my-results.json").touch()
    assert commit_in(tmp_path) == commit
    (tmp_path / "cachebench/__init__.py").write_text("edited = True\n")
    assert commit_in(tmp_path) == f"{commit}-dirty"


@needs_git
def test_the_users_own_commit_is_never_taken(tmp_path, monkeypatch):
    theirs = repository(tmp_path, "my-project")
    monkeypatch.chdir(tmp_path)
    assert commit_in(tmp_path) is None
    install(site := tmp_path / ".venv/lib/site-packages", "edge_cachebench", None)
    install(site, "my_project", from_git(theirs))
    assert commit_in(site) is None

    ours = repository(clone := tmp_path / "vendor/clone", "edge-cachebench")
    monkeypatch.setenv("GIT_DIR", str(tmp_path / ".git"))  # As in one of the user's git hooks.
    assert commit_in(clone) == ours != theirs
    (clone / ".git/HEAD").unlink()
    assert commit_in(clone) is None


@needs_git
def test_without_git_the_commit_is_unknown(tmp_path, monkeypatch):
    repository(tmp_path, "edge-cachebench")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert commit_in(tmp_path) is None


@pytest.mark.parametrize(
    ("direct_url", "commit"),
    [(from_git("ab" * 20), "ab" * 20), ('{"url": "file:///clone", "dir_info": {}}', None), ('{"url', None)],
)
def test_an_install_from_a_git_url_gives_its_commit(tmp_path, direct_url, commit):
    install(tmp_path, "edge_cachebench", direct_url)
    assert commit_in(tmp_path) == commit


def test_a_comparison_keeps_the_runs_of_another_commit_with_the_same_code(tmp_path):
    settings = {"requests": 500, "items": 50, "seed": 0, "jobs": 1, "out": tmp_path}
    cachebench.compare(["lru"], **settings)
    document = json.loads((tmp_path / "results.json").read_text())
    document["runs"][0]["commit"] = "earlier"
    (tmp_path / "results.json").write_text(json.dumps(document))
    extended = cachebench.compare(["lru", "fifo"], **settings)
    assert [run.commit for run in extended.runs] == ["earlier", source_commit()]
