"""Files that released commits wrote must open whole. Each folder of `released` is named after its commit.

In 1f2aeb2:
    cachebench compare lru s3fifo decay seed=0,1 capacity=2%,5% requests=4000 items=200 --out comparison
    cachebench run POLICY train_episodes=1 frozen=true requests=4000 items=200 --save-weights POLICY.safetensors
"""

import json
import shutil
from pathlib import Path

import numpy as np
import polars
import pytest
from safetensors.numpy import load_file

import cachebench
from cachebench.analysis import Comparison
from cachebench.cli import main
from cachebench.config.compose import compose
from cachebench.config.registry import Registry, load
from cachebench.experiments.training.compatibility import trainable_stages
from cachebench.results import store
from cachebench.results.version import MODEL
from tests.experiments.sweep.support import stored
from tests.pages import ROOT

RELEASED = Path(__file__).parent / "released/1f2aeb2"
COMPARISON = RELEASED / "comparison"


def runs_of(folder):
    return [(run.label, run.swept, run.seed, run.status, run.model) for run in store.load(folder)]


def expected_runs(model):
    return [
        (label, {"capacity": capacity}, seed, "ok", model)
        for capacity in ("2%", "5%")
        for label in ("lru", "s3fifo", "decay")
        for seed in (0, 1)
    ]


def test_the_comparison_loads_whole():
    runs, series = Comparison.load(COMPARISON).runs, polars.read_parquet(COMPARISON / "series.parquet")
    assert runs_of(COMPARISON) == expected_runs(1)
    for number, (run, entry) in enumerate(zip(runs, stored(COMPARISON), strict=True)):
        assert run.as_json() == entry | {"model": 1, "commit": None}
        assert run.series.equals(series.filter(run=number).drop("run"))
    assert "of tasks*         0.3311 s  (888 requests)" in str(runs[-1])


def test_the_comparison_gives_a_report_that_names_its_model(tmp_path):
    folder = shutil.copytree(COMPARISON, tmp_path / "old")
    assert main(["report", str(folder)]) == 0
    page = (folder / "report.html").read_text("utf-8")
    assert f"These runs are of model 1, and this version of cachebench has model {MODEL}." in page
    assert '<th scope="row">model</th><td>1</td>' in page
    assert '<th scope="row">commit</th><td>not recorded</td>' in page
    assert "Capacity of each edge node: 3,384,180 to 3,733,909 bytes" in page
    assert "capacity=5%: download and task delay, against s3fifo" in page
    assert "no caches and no queues" in page
    for metric in ("download_delay_mean_s", "task_delay_mean_s"):
        drawn = polars.read_csv(folder / f"figures/{metric}_by_capacity.csv").filter(label="decay", capacity="5%")
        assert drawn[metric].item() == pytest.approx(np.mean([run["metrics"][metric] for run in stored(folder)[-2:]]))


def test_the_comparison_prints_without_the_load_that_it_lacks():
    comparison = Comparison.load(COMPARISON)
    assert not any(word in f"{comparison}{comparison.runs[0]}" for word in ("utilisation", "busiest", "abandoned"))
    assert comparison.runs_frame.select("max_utilisation", "abandoned").unique().rows() == [(None, None)]


def test_the_comparison_is_checked_without_blaming_a_policy(tmp_path, capsys):
    assert main(["check", str(COMPARISON), "--jobs", "1"]) == 2
    refusal = capsys.readouterr().err
    assert "the generated requests differ" in refusal
    assert f"the model has changed since the baseline, from 1 to {MODEL}" in refusal

    # With the hashes of today's requests, the check goes on to judge the stored metrics.
    folder, runs = shutil.copytree(COMPARISON, tmp_path / "old"), stored(COMPARISON)
    hashes = [cachebench.run("lru", seed=seed, requests=4000, items=200).input["hash"] for seed in (0, 1)]
    for run in runs:
        run["input"]["hash"] = hashes[run["seed"]]
    (folder / "results.json").write_text(json.dumps({"format": 1, "runs": runs}))
    status = main(["check", str(folder), "--jobs", "1", "--out", str(tmp_path / "new")])
    lines = capsys.readouterr().out.splitlines()
    assert runs_of(tmp_path / "new") == expected_runs(MODEL)
    assert f"changed: model 1 -> {MODEL}" in lines
    failures = [line.partition(",")[0] for line in lines if line.startswith("FAILED")]
    assert (status, failures) in [(0, []), (1, ["FAILED: the model has changed since the baseline"])]


def test_extending_the_comparison_runs_it_all_again_and_keeps_the_old_runs_apart(tmp_path, capsys):
    folder = shutil.copytree(COMPARISON, tmp_path / "old")
    command = stored(folder)[0]["command"]
    assert main([*command, "fifo", "--jobs", "1", "--out", str(folder)]) == 0
    assert f"that are not of model {MODEL} are run again" in capsys.readouterr().err
    assert [run.model for run in store.load(folder)] == [MODEL] * 16
    assert store.load(folder / "earlier/runs") == store.load(COMPARISON)


@pytest.mark.parametrize("policy", ["decay", "tgn_ddpg"])
def test_the_weights_load_whole_and_run(policy, tmp_path):
    weights, again = RELEASED / f"{policy}.safetensors", tmp_path / "again"
    result = cachebench.run(policy, weights=weights, frozen=True, save_weights=again, requests=4000, items=200)
    assert (result.status, result.metrics["requests"]) == ("ok", 3200)
    assert result.training["weights"]["path"] == str(weights)
    released, kept = load_file(weights), load_file(again)
    np.testing.assert_equal({name: kept[name] for name in released}, released)
    fresh = [note.rpartition("started fresh: ")[2] for note in result.notes if "These parts" in note]
    assert fresh == ["rows_further, walks.", "keep_rule, offload_rule, prefetch_rule."] * (policy == "tgn_ddpg")


@pytest.mark.parametrize("policy", ["decay", "gbdt", "tgn_ddpg"])
def test_tuning_changed_no_setting_that_released_weights_are_tied_to(policy):
    tuned = json.loads((ROOT / "benchmarks/suite_tuning.json").read_text())[policy]["chosen"]
    stages = trainable_stages(compose({"policy": policy}, Registry()))
    free = {f"{group}.{name}" for group, stage in stages.items() for name in load(stage.component).tunable}
    tied = {key for key in tuned if key.partition(".")[0] in stages}
    assert tied and tied <= free
