import json
import subprocess
import sys

import polars
import pytest

import cachebench
from cachebench.cli import main

SMALL = ["requests=3000", "items=200"]


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(tmp_path, text, name="t.csv"):
    (tmp_path / name).write_text(text)
    return name


def metrics(capsys, *words):
    assert main(["run", *words, "--json"]) == 0
    return json.loads(capsys.readouterr().out)["runs"][0]["metrics"]


def test_run_prints_a_table_and_saves_both_files(tmp_path, capsys):
    assert main(["run", "+policy=lfu", *SMALL, "--out", "o", "seed=3"]) == 0
    printed = capsys.readouterr().out
    document = json.loads((tmp_path / "o/results.json").read_text())
    (run,) = document["runs"]
    assert (document["format"], run["policy"], run["scenario"], run["seed"]) == (1, "lfu", "vehicular", 3)
    assert run["status"] == "ok"
    assert f"{run['metrics']['hit_ratio']:.4f}" in printed
    assert "backhaul" in printed and "modelled" in printed
    assert sum(run["metrics"]["served_by"].values()) == run["metrics"]["requests"] == 2400
    series = polars.read_parquet(tmp_path / "o/series.parquet")
    assert (series["requests"].sum(), series["scored_requests"].sum(), series["run"].max()) == (3000, 2400, 0)


def test_json_is_the_saved_file_and_nothing_else(tmp_path, capsys):
    assert main(["run", *SMALL, "--json", "--out", "o"]) == 0
    assert capsys.readouterr().out == (tmp_path / "o/results.json").read_text()


def test_earlier_results_are_never_overwritten(tmp_path, capsys):
    assert main(["run", *SMALL, "--out", "o"]) == 0
    before = (tmp_path / "o/results.json").read_bytes()
    assert main(["run", "policy=lfu", *SMALL, "--out", "o"]) == 2
    assert "never overwritten" in capsys.readouterr().err
    assert (tmp_path / "o/results.json").read_bytes() == before
    for _ in range(3):
        assert main(["run", *SMALL]) == 0
    assert len(list(tmp_path.glob("results/*/results.json"))) == 3


def test_list_names_each_kind_of_component_with_its_package(capsys):
    assert main(["list"]) == 0
    rows = [line.split()[:2] for line in capsys.readouterr().out.splitlines()]
    for row in (["vehicular", "cachebench"], ["lru", "cachebench_classic"], ["tgn", "cachebench_tgn_ddpg"]):
        assert row in rows
    assert ["tgn_ddpg", "cachebench"] in rows


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ([], "required"),
        (["walk"], "invalid choice"),
        (["list", "x"], "unrecognised"),
        (["run", "--tarce", "x"], "--tarce"),
        (["run", "policy=lur"], "Did you mean 'lru'"),
        (["run", "+polcy=lru"], "Did you mean 'policy'"),
        (["run", "lru", "lfu"], "KEY=VALUE"),
        (["run", "policy="], "policy"),
        (["run", "capacity=0"], "above zero"),
        (["run", "capacity=-1"], "'-1'"),
        (["run", "capacity=1.5"], "'1.5'"),
        (["run", "capacity=101%"], "100%"),
        (["run", "capacity=null"], "capacity"),
        (["run", "capacity=[1]"], "capacity"),
        (["run", "capacity=${x}"], "capacity"),
        (["run", "capacity=10,20"], "sweep"),
        (["run", "vehicle_capacity=5", *SMALL], "both as objects"),
        (["run", "warmup=100%", *SMALL], "nothing to score"),
        (["run", "slot=0s"], "duration"),
        (["run", "seed=-1"], "seed"),
        (["run", "seed=x"], "seed"),
        (["run", "seed.x=1"], "single value"),
        (["run", "energy_weight=2"], "from 0 to 1"),
        (["run", "energy_weight=nan"], "finite"),
        (["run", "scenario.description=nan"], "finite"),
        (["run", "--trace", "t.csv", "columns=[1]"], "columns.NAME=VALUE"),
        (["run", "prefetch_budget=inf"], "prefetch_budget"),
        (["run", "device=tpu"], "cpu, cuda"),
        (["run", "items=0"], "workload.items"),
        (["run", "requests=1e12"], "workload.requests"),
        (["run", "scenario.radio.noise=1"], "noise"),
        (["run", "scenario.radio=1"], "radio"),
        (["run", "scenario=single", "vehicles=5"], "scenario=vehicular"),
        (["run", "vehicles=0", "pedestrians=0"], "nobody"),
        (["run", "placer=ddpg"], "needs forecast"),
        (["run", "policy=tgn_ddpg", "scorer=none"], "needs scores"),
        (["run", "policy=tgn_ddpg", "predictor.widht=8"], "Did you mean 'width'"),
        (["run", "predictor.width=8"], "has no predictor"),
        (["run", "~placer"], "placer=none"),
        (["run", "trace=x.csv"], "--trace PATH"),
        (["run", "workload=trace"], "--trace"),
        (["run", "--trace", "missing.csv"], "no such file"),
        (["run", "--trace", "t.csv", "format=tabel"], "Did you mean 'table'"),
        (["run", "--trace", "t.csv", "items=5"], "items"),
        (["run", "--trace", "t.csv", "capacity=1kB"], "less than one object"),
        (["run", "--trace", "t.csv", "capacity=2", "warmup=4"], "nothing to score"),
        (["run", "--out", "t.csv"], "cannot write"),
    ],
)
def test_bad_input_gets_a_short_message_and_status_2(tmp_path, capsys, words, says):
    table(tmp_path, "item\na\nb\na\nb\n")
    assert main(words) == 2
    captured = capsys.readouterr()
    (line,) = [line for line in captured.err.splitlines() if not line.startswith("Compiling")]
    assert line.startswith("error: ") and says in line
    assert not captured.out
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize("name", ["a=b.csv", "run#1.csv", "a,b.csv", "données (1).csv", "[x]*.csv"])
def test_odd_paths(tmp_path, capsys, name):
    path = table(tmp_path, "item\nx\ny\nz\nx\n", name)
    assert metrics(capsys, "--trace", path, "--out", f"{name} out", "capacity=3", "warmup=0")["hits"] == 1
    assert (tmp_path / f"{name} out" / "series.parquet").stat().st_size


def test_sizes_and_warm_up(tmp_path, capsys):
    huge = table(tmp_path, f"item,size\na,{5 << 30}\na,{5 << 30}\n")
    found = metrics(capsys, "--trace", huge, "capacity=8GiB", "warmup=0")
    assert (found["hits"], found["requested_bytes"], found["backhaul_bytes"]) == (1, 10 << 30, 5 << 30)
    oversized = table(tmp_path, "item,size\na,4\nb,11\na,4\n")
    assert metrics(capsys, "--trace", oversized, "capacity=10B", "warmup=0")["hits"] == 1
    found = metrics(capsys, "--trace", table(tmp_path, "item\na\nb\na\nb\n"), "capacity=2", "warmup=2")
    assert (found["hits"], found["requests"]) == (2, 2)


def test_an_assumed_size_is_stated(tmp_path, capsys):
    path = table(tmp_path, "item,size\na,1\nb,1\n")
    assert main(["run", "--trace", path, "capacity=5MB", "columns.size=none"]) == 0
    assert "every object is taken to be 1 MB" in capsys.readouterr().err


@pytest.mark.parametrize(("words", "unwanted"), [(["run", "policy=lru", *SMALL], "torch"), (["list"], "numba")])
def test_heavy_libraries_are_imported_only_when_needed(words, unwanted):
    code = f"import sys; from cachebench.cli import main; sys.exit(main({words}) or {unwanted!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_a_policy_may_be_named_as_for_compare(capsys):
    assert metrics(capsys, "lfu", *SMALL) == metrics(capsys, "policy=lfu", *SMALL) != metrics(capsys, *SMALL)


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("run lru policy=lfu", "takes one policy"),
        ("run LRU", "Did you mean 'lru'?"),
        ("run t.csv", "write --trace t.csv"),
        ("compare lru lfu t.csv", "write --trace t.csv"),
        ("run --trace t.csv --trace t.csv", "--trace is given twice"),
        ("run --capacity 100", "KEY=VALUE. See `cachebench run --help`"),
        ("run cache_size=100", "Did you mean capacity?"),
        ("run s3fifo small_share=0.2", "Did you mean updater.small_share?"),
        ("run backhaul_bps=1e8", "Did you mean scenario.costs.backhaul_bps?"),
        ("compare lru capacity=[10,20]", "capacity=A,B"),
    ],
)
def test_a_newcomer_is_told_what_to_write(tmp_path, capsys, words, says):
    table(tmp_path, "item\na\n")
    assert main(words.split()) == 2
    assert says in capsys.readouterr().err


def test_a_list_of_files_is_not_taken_for_ids(tmp_path):
    names = [table(tmp_path, "item\na\n", name) for name in ("a.csv", "b.csv")]
    with pytest.raises(cachebench.InputError, match="give their folder"):
        cachebench.run(trace=names)
    assert cachebench.run(trace=names * 2, capacity=2, warmup=0).metrics["hits"] == 2


def test_a_path_from_home_and_a_result_that_prints_as_its_table(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    result = cachebench.run(trace="~/" + table(tmp_path, "item\na\na\n"), capacity=1, warmup=0)
    assert "hit ratio           0.5000" in str(result)


def test_the_version_is_the_one_in_the_results(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"cachebench {cachebench.run(requests=100).versions['edge-cachebench']}\n"
