"""The short cuts that large tables take must change no answer."""

import numpy as np
import pytest

import cachebench
from cachebench.stages import ANY_CACHE, Copies, Placer, Plan, Scores
from cachebench.toolkit.room import Room
from tests.engine.support import plugin
from tests.plugins.tgn_ddpg.support import Probe

SMALL = {"requests": 3000, "items": 400, "edges": 3, "vehicles": 30, "capacity": "5%", "vehicle_capacity": "1%"}


@pytest.fixture
def small_chunks(monkeypatch):
    def shrink():
        for module in "arrays", "toolkit.room":
            monkeypatch.setattr(f"cachebench.{module}.CHUNK", 37)

    return shrink


@pytest.mark.parametrize("policy", ["decay", "clairvoyant"])
@pytest.mark.parametrize("energy_weight", [0.1, 0.5])
def test_chunks_and_the_pruning_of_hopeless_copies(monkeypatch, small_chunks, policy, energy_weight):
    monkeypatch.setattr("cachebench_baselines.greedy._MANY", 10**9)
    expected = cachebench.run(policy, **SMALL, energy_weight=energy_weight).metrics
    monkeypatch.setattr("cachebench_baselines.greedy._MANY", 1)
    small_chunks()
    assert expected["prefetch_bytes"]
    assert cachebench.run(policy, **SMALL, energy_weight=energy_weight).metrics == expected


def test_room_displaces_the_least_valuable_bytes(small_chunks):
    probe = Probe()
    cachebench.run("decay", placer="probe", plugins=[probe], **SMALL)
    (seen, _, scores), capacity = probe.calls[-1], probe.setup.capacity_bytes
    small_chunks()
    room, contents = Room(seen, scores, capacity), seen.contents
    for cache, wanted in enumerate(capacity // 2):
        size, value = (column[contents.cache == cache] for column in (contents.size_bytes, scores.of_all(contents)))
        left, expected = wanted - (capacity[cache] - size.sum()), 0
        for density, length in sorted(zip(value / size, size, strict=True)):
            expected, left = expected + density * np.clip(left, 0, length), left - length
        assert room.displaced(np.array([cache]), np.array([wanted])) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("shuffled", [False, True])
def test_scores_fall_back_on_any_cache_and_then_on_the_default(small_chunks, shuffled):
    rng = np.random.default_rng(0)
    listed = {(cache, item): rng.random() for cache in range(ANY_CACHE, 40) for item in range(90) if rng.random() < 0.4}
    rows = np.array([(*pair, value) for pair, value in listed.items()])
    cache, item, value = (rng.permutation(rows) if shuffled else rows).T
    scores = Scores(cache.astype(int), item.astype(int), value, default=rng.random(40))
    asked = Copies(*np.divmod(rng.permutation(3600), 90))
    expected = [
        listed.get((cache, item), listed.get((ANY_CACHE, item), scores.default[cache]))
        for cache, item in zip(asked.cache, asked.item, strict=True)
    ]
    small_chunks()
    assert scores.of(asked.cache, asked.item).tolist() == scores.of_all(asked).tolist() == expected
    assert [scores.of(asked.cache[row], asked.item[row]) for row in range(20)] == expected[:20]


@pytest.mark.parametrize("columns", [{}, {"time": [1, 2, 70], "size": [5, 6, 7]}])
@pytest.mark.parametrize("scenario", ["single", "vehicular"])
def test_an_oracles_columns_built_on_first_use(columns, scenario):
    found = []

    class Looks(Placer):
        def place(self, seen, forecast, scores):
            found.append((self.setup.future.time_s.tolist(), self.setup.future.size_bytes.tolist()))
            return Plan()

    trace, plugins = {"item": ["a", "b", "c"]} | columns, [plugin(True, placer=Looks)]
    terms = {"scenario": scenario, "capacity": "2MB", "slot": "100ms", "warmup": 0}
    cachebench.run("lru", trace=trace, plugins=plugins, placer="probe", **terms)
    assert found[0] == (columns.get("time", [0, 0.1, 0.2]), columns.get("size", [1_000_000] * 3))
