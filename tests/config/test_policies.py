"""A policy as a YAML file, a class or a `Component`."""

import json
import pickle
from dataclasses import dataclass, make_dataclass

import pytest

import cachebench
from cachebench import Component, InputError
from cachebench.config import between
from cachebench.config.compose import compose
from cachebench.config.policies import portable
from cachebench.config.registry import Registry
from cachebench.stages import Forecast, Placer, Plan, Predictor
from tests.engine.support import PlainLru

REGISTRY = Registry()
SMALL = {"scenario": "single", "requests": 2000, "items": 200, "capacity": 20}


@dataclass
class Knob:
    turns: int = between(1, 9, default=3)


class Idle(Placer):
    def place(self, seen, forecast, scores):
        return Plan()


class Tidy(Idle):
    def evict(self, seen):
        """A helper, which does not make it an updater."""


@dataclass
class Ordered:
    low: int = 1
    high: int = 2

    def __post_init__(self):
        if self.low > self.high:
            raise ValueError("low must not exceed high")


class Blank(Predictor):
    def predict(self, seen):
        return Forecast()


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ({"policy": PlainLru}, "PlainLru"),
        ({"updater": PlainLru}, "PlainLru"),
        ({"policy": Component("plain", "", PlainLru)}, "plain"),
        ({"updater": Component("plain", "", "tests.engine.support:PlainLru")}, "plain"),
        ({"updater": PlainLru, "placer": Idle}, "Idle+PlainLru"),
        ({"updater": PlainLru, "placer": Tidy}, "Tidy+PlainLru"),
        ({"policy": "lfu", "updater": PlainLru}, "lfu"),
    ],
)
def test_a_component_runs_with_no_package_and_the_results_name_it(given, name, tmp_path):
    result = cachebench.run(**given, **SMALL, out=tmp_path / "out")
    assert result.metrics == cachebench.run("lru", **SMALL).metrics
    (saved,) = json.loads((tmp_path / "out/results.json").read_text())["runs"]
    assert saved["policy"] == name
    assert saved["config"]["updater"]["name"] in {"PlainLru", "plain"} & set(saved["overrides"].values())
    assert saved["kind"] == ("predictive" if "placer" in given else "classic")


def test_a_component_brings_its_settings_and_its_kind():
    mine = Component("mine", "", PlainLru, Knob, oracle=True)
    config = compose({"policy": "rpsa_literal", "updater": mine, "updater.turns": 4}, REGISTRY)
    assert (config.resolved["updater"], config.kind) == ({"name": "mine", "turns": 4}, "oracle")
    with pytest.raises(InputError, match="from 1 to 9"):
        compose({"policy": mine, "updater.turns": 10}, REGISTRY)


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({"policy": Blank}, r"alone decides nothing.*predictor=Blank"),
        ({"placer": PlainLru}, "written as the updater"),
        ({"policy": dict}, "no stage"),
        ({"policy": lambda settings, setup: Idle(settings, setup)}, "a policy is a name.*not <function"),
        ({"policy": ["lfu", "arc"]}, "a policy is a name"),
        ({"policy": 2}, "a policy is a name"),
        ({"policy": Component("mine", "", PlainLru, Ordered), "updater.low": 3}, "updater: low must not exceed high"),
        ({"policy": Idle(None, None)}, "not an instance"),
        ({"policy": PlainLru, "updater": "lfu"}, "Give one of them"),
        ({"updater": Component("lru", "", PlainLru)}, "'lru' is taken"),
        ({"policy": Component("tgn_ddpg", "", PlainLru)}, "'tgn_ddpg' is taken"),
        ({"policy": Component("lost", "", "nowhere:Lost")}, "No module named 'nowhere'"),
    ],
)
def test_a_component_that_cannot_work_is_refused(given, says):
    with pytest.raises(InputError, match=says):
        compose(given, REGISTRY)


def test_no_setting_can_replace_the_name_in_the_results():
    with pytest.raises(InputError, match="setting called name"):
        Component("mine", "", PlainLru, make_dataclass("Named", [("name", str, "lru")]))


@pytest.mark.parametrize("header", ["", "# @package _global_\n", "\ufeff"])
def test_a_policy_file_needs_no_package_and_travels_without_its_file(tmp_path, header):
    path = tmp_path / "données #1,a=b.yaml"
    path.write_text(header + "defaults:\r\n  - override /updater: s3fifo\r\nupdater:\r\n  small_share: 3e-1\r\n")
    configs = [compose({"policy": given}, REGISTRY) for given in (path, str(path))]
    sent = pickle.dumps(portable(path))
    path.unlink()
    for config in (*configs, compose({"policy": pickle.loads(sent)}, REGISTRY)):
        assert (config.policy, config.overrides) == (path.stem, {"policy": str(path)})
        assert config.resolved["updater"] == compose({"policy": "s3fifo"}, REGISTRY).resolved["updater"] | {
            "small_share": 0.3
        }


def test_a_policy_file_builds_on_an_installed_policy_and_never_passes_for_it(tmp_path):
    path = tmp_path / "rpsa.yaml"
    path.write_text("defaults:\n  - rpsa_literal\n  - _self_\npredictor:\n  candidates: 77\n")
    config = compose({"policy": path}, REGISTRY)
    assert config.policy == "rpsa.yaml"
    assert (config.resolved["predictor"]["candidates"], config.resolved["updater"]["rescore"]) == (77, False)
    assert compose({"policy": path, "updater": "lru"}, REGISTRY).resolved["updater"] == {"name": "lru"}


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (None, "No such file"),
        ("", "is empty"),
        ("- lru", "keys and values"),
        ("a: [", "cannot read"),
        ("updater: lfu", "override /updater: NAME"),
        ("capacity: 50%", "may set only"),
        ("defaults: lfu", "must be a list"),
        ("defaults: [/scenario/single]", "not another installed policy"),
        ("defaults: [{override /updater: lur}]", "Did you mean 'lru'"),
        ("defaults: [{updater: lfu}]", "cannot compose"),
        ("policy: {description: '${nothing}'}", "cannot compose"),
    ],
)
def test_a_bad_policy_file_is_named_with_the_cause(tmp_path, text, says):
    path = tmp_path / "mine.yaml"
    if text is not None:
        path.write_text(text)
    with pytest.raises(InputError, match=says) as refusal:
        compose({"policy": path}, REGISTRY)
    assert "mine.yaml" in str(refusal.value)
