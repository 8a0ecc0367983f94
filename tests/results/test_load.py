import json
import shlex
import shutil
from dataclasses import replace

import numpy as np
import polars
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cachebench
from cachebench import InputError
from cachebench.config.overrides import parse_overrides
from cachebench.results import store
from cachebench.results.command import commands, override_word
from cachebench.results.machine import describe_machine, same_machine
from tests.results.support import FORMAT_1, fake


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "[x]* données")


def test_a_folder_of_the_first_release_opens_whole(folder):
    (result,) = store.load(folder)
    (stored,) = json.loads((folder / "results.json").read_text())["runs"]
    assert {key: result.as_json()[key] for key in stored} == stored
    assert result.series.equals(polars.read_parquet(FORMAT_1 / "series.parquet").drop("run"))
    assert "predictor.link_loss" in result.columns
    assert (result.label, result.swept, result.seed_matters, result.machine) == ("minlp", {}, True, {})


def test_saved_runs_come_back_the_same(tmp_path):
    plain = cachebench.run("lru", requests=500, items=50)
    failed = replace(fake("broken", 0, error="worn out"), columns=store.load(FORMAT_1, series=False)[0].columns)
    runs = [plain, failed, fake("logs", 0.5, swept={"capacity": "5%"})]
    loaded = store.load(store.save(runs, tmp_path))
    assert loaded == runs
    for ours, theirs in zip(runs, loaded, strict=True):
        np.testing.assert_equal(theirs.columns, ours.columns)
        assert all(theirs.columns[name].dtype == column.dtype for name, column in ours.columns.items())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not JSON"),
        (b'{"format": 1, "runs": [{"pol', "not JSON"),
        (b"\x89PNG\xff", "not JSON"),
        (b"[1, 2]", "not written by cachebench"),
        (b'{"benchmarks": []}', "not written by cachebench"),
        (b'{"format": 2, "runs": []}', "format 2.*Upgrade"),
        (b'{"format": 1, "runs": []}', "no runs"),
        (b'{"format": 1, "runs": [3]}', "run 0 is not an object"),
        (b'{"format": 1, "runs": [{}]}', "run 0 has no 'policy'"),
    ],
)
def test_a_damaged_foreign_or_newer_file_is_named(folder, content, message):
    (folder / "results.json").write_bytes(content)
    with pytest.raises(InputError, match=f"results.json.*{message}"):
        store.load(folder)


@pytest.mark.parametrize(
    ("key", "value"),
    [("seed", "0"), ("status", "so-so"), ("timing", {"total_s": None}), ("metrics", {}), ("notes", [1])],
)
def test_a_bad_value_is_refused(folder, key, value):
    document = json.loads((folder / "results.json").read_text())
    document["runs"][0][key] = value
    (folder / "results.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match="damaged: run 0 has a"):
        store.load(folder)


def test_keys_that_a_later_version_adds_are_passed_over(folder):
    document = json.loads((folder / "results.json").read_text())
    document["runs"][0]["novelty"] = 1
    document["runs"][0]["metrics"]["novelties"] = [1, 2]
    (folder / "results.json").write_text(json.dumps(document))
    assert store.load(folder)[0].metrics["hits"] == 537


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "is missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:500]), "is damaged"),
        (lambda path: path.write_bytes(b""), "is damaged"),
        (lambda path: polars.DataFrame({"x": [1]}).write_parquet(path), "is damaged"),
        (lambda path: polars.read_parquet(FORMAT_1 / path.name).drop("hits").write_parquet(path), "hits"),
        (lambda path: polars.read_parquet(FORMAT_1 / path.name).head(2).write_parquet(path), "does not belong"),
    ],
)
def test_a_bad_series_is_named_and_stops_only_those_who_read_it(tmp_path, spoil, message):
    folder = shutil.copytree(FORMAT_1, tmp_path / "out")
    spoil(folder / "series.parquet")
    with pytest.raises(InputError, match=f"series.parquet.*{message}"):
        store.load(folder)
    assert store.load(folder, series=False)[0].metrics["hits"] == 537


def test_a_folder_without_results_says_what_it_is(tmp_path):
    with pytest.raises(InputError, match="holds no results"):
        store.load(tmp_path)
    (tmp_path / store.UNFINISHED).mkdir()
    for use in (store.load, store.check_writable):
        with pytest.raises(InputError, match="unfinished comparison"):
            use(tmp_path)


_scalars = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text("aeE019.%-_ ,'\"\\=:[]{}()é#")
    | st.sampled_from(["null", "True", "1e3", "1_000", "5%", "16MiB", "1.5GB", "inf", "010", "1.e5", "a\\"])
)


@given(_scalars | st.lists(_scalars, max_size=3) | st.dictionaries(st.sampled_from("ab"), _scalars))
def test_an_override_survives_the_shell_and_hydra(value):
    (word,) = shlex.split(shlex.quote(override_word("key", value)))
    assert repr(parse_overrides([word])["key"]) == repr(value)


@given((_values := _scalars.filter(lambda value: value is not None)) | st.lists(_values, max_size=3))
def test_a_filter_keeps_its_type_in_a_command(value):
    assert repr(parse_overrides([override_word("keep.v", value)])["keep.v"]) == repr(value)


def test_the_command_of_a_run_names_its_files():
    files = {"trace": {"path": "-a b;'c'.csv"}, "mobility": {"path": "$(x).xml"}}
    run = replace(fake("lru", 0.5), overrides={"policy": "lru", "capacity": "5%"}, input={"files": files})
    (line,) = commands([run])
    words = ["cachebench", "run", "policy=lru", "capacity=5%", "--trace=-a b;'c'.csv", "--mobility", "$(x).xml"]
    assert shlex.split(line) == words
    assert "'$(x).xml'" in line


def test_an_unknown_machine_is_never_the_same():
    ours = describe_machine()
    assert same_machine(ours, json.loads(json.dumps(ours)))
    assert not same_machine(ours, ours | {"host": "another"})
    assert not same_machine({}, {})
