import dataclasses

import numpy as np
import pytest
import torch

import cachebench
from cachebench.workload.trace import Trace
from cachebench.workload.zipf import zipf_shares
from tests.plugins.tgn_ddpg.support import settings_of

SMALL = {"requests": 900, "items": 300, "vehicles": 30, "pedestrians": 10, "edges": 3, "vehicle_capacity": "1%"}
SMALL |= {"workload.rate_hz": 5, "placer.horizon": 3}
SWITCHES = [
    f"{group}.{field.name}"
    for group in ("predictor", "scorer", "placer", "updater")
    for field in dataclasses.fields(settings_of(group))
    if field.type is bool
]


@pytest.fixture(scope="module")
def whole():
    return cachebench.run("tgn_ddpg", **SMALL)


def test_it_beats_lru_and_lfu():
    ours, *others = (cachebench.run(name, requests=20_000, items=800).metrics for name in ("tgn_ddpg", "lru", "lfu"))
    for theirs in others:
        assert ours["hit_ratio"] > theirs["hit_ratio"]
        assert ours["delay_mean_s"] < theirs["delay_mean_s"]
        assert ours["energy_j"] < theirs["energy_j"]


@pytest.mark.parametrize("switch", SWITCHES)
def test_every_switch_changes_the_run(whole, switch):
    group, name = switch.split(".")
    ablated = cachebench.run("tgn_ddpg", **SMALL, **{switch: not whole.config[group][name]})
    assert (ablated.metrics, ablated.logs) != (whole.metrics, whole.logs)


@pytest.mark.parametrize("head", [True, False])
def test_without_the_network_decayed_counts_find_the_popular_items(head):
    terms = {"scenario": "single", "workload": "zipf", "items": 300, "requests": 6000, "capacity": 20, "warmup": "50%"}
    terms |= {"slot": "2s"}
    result = cachebench.run("tgn_ddpg", placer="none", **terms, **{"predictor.network": False, "predictor.head": head})
    assert result.metrics["hit_ratio"] == pytest.approx(zipf_shares(300, 0.8)[:20].sum(), abs=0.03)
    assert "predictor.link_loss" not in result.logs


def test_it_repeats_and_leaves_torch_as_it_found_it(whole):
    torch.manual_seed(5)
    before = torch.get_rng_state(), torch.get_num_threads()
    again = cachebench.run("tgn_ddpg", **SMALL)
    assert (again.metrics, again.logs) == (whole.metrics, whole.logs)
    assert torch.equal(before[0], torch.get_rng_state()) and before[1] == torch.get_num_threads()


def test_the_literal_policy_has_every_claimed_part_and_no_addition():
    additions = {"predictor.prior", "predictor.head", "scorer.marginal"}
    additions |= {"placer.net_gain", "placer.shaping", "placer.allowance_price", "placer.residual"}
    result = cachebench.run("tgn_ddpg_literal", **SMALL)
    assert {name for name in SWITCHES if not result.config[name.split(".")[0]][name.split(".")[1]]} == additions
    assert "predictor.link_loss" in result.logs
    assert result.logs.keys().isdisjoint({"predictor.rows_loss", "predictor.walks_loss"})
    assert (result.config["placer"]["trusted_uses"], result.config["updater"]["stale_after"]) == (0, None)


@pytest.mark.parametrize("walks", [False, True])
def test_saved_weights_run_frozen(walks, tmp_path):
    """The run itself fails if a frozen stage changes its weights."""
    terms = SMALL | {"predictor.walks": walks, "placer.residual": False}  # With its rule, no agent needs training.
    cachebench.run("tgn_ddpg", **terms, seed=1, save_weights=tmp_path / "w.safetensors")
    frozen = cachebench.run("tgn_ddpg", **terms, weights=tmp_path / "w.safetensors", frozen=True)
    untrained = cachebench.run("tgn_ddpg", **terms, **{"predictor.train": False, "placer.train": False})
    assert frozen.metrics["utility"] > untrained.metrics["utility"]


@pytest.mark.parametrize(
    "terms",
    [
        {"capacity": 1},
        {"capacity": "10B"},
        {"capacity": 1000, "energy_weight": 0},
        {"capacity": 5, "energy_weight": 1, "slot": "1d"},
        {"capacity": 5, "scenario": "vehicular", "vehicle_capacity": 0, "task_share": 1},
        {"capacity": 5, "scenario": "vehicular", "vehicle_capacity": 2, "vehicles": 0, "edges": 1},
        {"capacity": 5, "scenario": "vehicular", "vehicle_capacity": 2, "pedestrians": 0, "edges": 2, "vehicles": 1},
    ],
)
@pytest.mark.parametrize("items", [1, 40])
def test_it_runs_on_bare_ids_in_odd_settings(terms, items):
    item = np.random.default_rng(0).zipf(1.3, 300) % items
    result = cachebench.run("tgn_ddpg", trace=Trace(item, size_bytes=1 + item), **{"slot": "5s"} | terms)
    assert result.metrics["hit_ratio"] > 0.05
    assert np.isfinite(result.metrics["utility"])
