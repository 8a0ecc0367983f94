"""Runs on tracks: who is where, what a departure leaves, and what a policy can tell."""

import copy
import pickle
from collections import OrderedDict
from dataclasses import asdict
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
import xxhash

import cachebench
from cachebench import InputError
from cachebench.config.compose import compose
from cachebench.config.inputs import Inputs
from cachebench.config.registry import Registry
from cachebench.experiments.world import Source
from cachebench.stages import Plan
from tests.engine.support import copies
from tests.network.tracks.support import drive, parked, tracks, traffic

FIRST_VEHICLE = 2


def watch(seen):
    return None


def test_a_vehicle_serves_while_it_is_there_and_leaves_nothing_to_the_next():
    mobility = parked(("a", 0, 9, 0), ("b", 0, 30, 50), ("c", 10, 30, 0), ("p", 0, 30, 20, "person"))
    requests = [(0, "a", 1), (1, "a", 1), (2, "p", 1), (3, "p", 1), (10, "p", 1), (11, "c", 1), (12, "c", 1)]
    result, ways, _ = drive(requests, mobility, watch)
    assert ways == ["cloud", "own_vehicle", "nearby_vehicle", "nearby_vehicle", "cloud", "cloud", "own_vehicle"]
    assert (result.limits["edges"], result.limits["vehicles"]) == (2, 2)
    assert drive(requests, mobility)[1] == ways
    assert any("joined to tracks by id: 3 of the 3 users" in note for note in result.notes)


def test_the_next_occupant_of_a_terminal_slot_has_a_new_id_and_the_policy_sees_the_evictions():
    mobility = parked(("a", 0, 6, 0), ("b", 12, 30, 0))
    _, _, seen = drive([(0, "a", 1), (6, "a", 1), (11, "b", 1), (20, "b", 2)], mobility, watch)
    assert [(one.time_s, one.terminals.id[0], len(one.contents.item)) for one in seen] == [
        (5, 0, 1),
        (10, -1, 0),
        (15, 1, 0),
    ]
    assert (seen[1].evictions.cache.tolist(), seen[1].evictions.cause_decision.tolist()) == ([FIRST_VEHICLE], [-1])


@pytest.mark.parametrize(("departed_s", "way"), [(11, "own_vehicle"), (10, "cloud")])
def test_in_a_gap_a_vehicle_serves_nobody_and_keeps_its_cache_only_for_a_while(departed_s, way):
    mobility = parked(("a", 0, 4, 0), ("a", 15, 20, 0), ("p", 0, 20, 20, "person"))
    requests = [(0, "a", 1), (4.9, "p", 1), (5, "p", 1), (8, "a", 1), (15, "a", 1)]
    ways = drive(requests, mobility, **tracks(departed_s=departed_s))[1]
    assert ways == ["cloud", "nearby_vehicle", "cloud", "cloud", way]


def test_an_absent_requester_is_served_at_a_home_with_no_nearby_vehicles():
    mobility = parked(("a", 0, 20, 0), ("b", 0, 1, 0))
    wide = {"scenario.radio.v2v_range_m": 50_000} | tracks(join="ids")
    result, ways, seen = drive([(0, "a", 1), (3, "b", 1), (4, "stranger", 1), (99, "a", 1)], mobility, watch, **wide)
    assert ways == ["cloud"] * 4 and result.metrics["requests"] == 4
    assert seen[0].requests.vehicle.tolist() == [FIRST_VEHICLE, -1, -1]
    assert seen[0].terminals.present[seen[0].users.terminal].tolist() == [True, False, False]
    assert (seen[0].terminals.cell[seen[0].users.terminal] == seen[0].requests.cell).all()
    assert "1 requests come before or after them" in result.notes[-1]


@pytest.mark.parametrize(("last", "spent", "way"), [(20, 1000, "own_vehicle"), (5, 1000, "cloud"), (4, 0, "cloud")])
def test_a_prefetch_reaches_only_a_vehicle_that_is_there_and_leaves_with_it(last, spent, way):
    mobility = parked(("a", 0, last, 0), ("a", 8, 20, 0), ("p", 0, 20, 900, "person"))

    def plan(seen):
        return Plan(prefetch=copies((FIRST_VEHICLE, 0))) if seen.time_s == 5 else None

    result, ways, _ = drive([(0, "p", 1), (9, "a", 1)], mobility, plan)
    assert (result.metrics["prefetch_bytes"], ways[1]) == (spent, way)


@pytest.mark.parametrize("kind", ["car", "person"])
def test_a_newcomer_does_not_queue_behind_the_tasks_of_one_who_left(kind):
    trace = {"time": [0, 5], "user": ["a", "b"], "item": [1, 2], "cycles": [1e11, 1e9]}
    terms = tracks(absent_s=1, departed_s=1) | {"scenario.costs.edge_cpu_hz": 1, "warmup": 1}
    result = cachebench.run(trace=trace, mobility=parked(("a", 0, 4, 0, kind), ("b", 5, 9, 0, kind)), **terms)
    assert result.metrics["delay_mean_s"] == 1


@pytest.mark.parametrize("seed", range(3))
def test_every_answer_against_a_plain_model_with_a_cache_for_each_stay(seed):
    mobility, rng = traffic(seed), np.random.default_rng(seed)
    where = {(name, t): x for name, t, x, _ in zip(*mobility.values(), strict=True)}
    requests = [(t, f"v{rng.integers(25)}", int(rng.integers(6))) for t in np.sort(rng.uniform(0, 100, 1500))]
    caches, expected = {name: OrderedDict() for name in mobility["id"]}, []
    for t, user, item in requests:
        x, own = where.get((user, t // 1)), caches[user]
        if x is None:
            expected.append("cloud")
            continue
        near = [(abs(there - x), name) for name in caches if (there := where.get((name, t // 1))) is not None]
        holder = min((pair for pair in near if pair[0] < 200 and item in caches[pair[1]]), default=(0, None))[1]
        expected.append("own_vehicle" if holder == user else "nearby_vehicle" if holder else "cloud")
        for cache in (caches.get(holder, own), own):
            cache[item] = None
            cache.move_to_end(item)
        if len(own) > 2:
            own.popitem(last=False)
    terms = {"vehicle_capacity": "2kB", "scenario.instant_fetch": True}
    assert drive(requests, mobility, **terms)[1] == expected
    assert len(set(expected)) == 3


def test_short_tracks_repeat_with_new_vehicles_and_users_sit_only_in_those_that_are_there():
    mobility, requests = traffic(0), [(1e9 + t / 2, t % 7, t % 5) for t in range(700)]
    result, _, seen = drive(requests, mobility, watch)
    length = int(mobility["time"].max()) + 1
    assert f"play 4 times, with new vehicles every {length} s" in result.notes[-1]
    left = set()
    for earlier, one in pairwise(seen):
        terminals, there = one.terminals, mobility["time"] == (one.time_s - 1e9) % length
        assert sorted(terminals.xy[terminals.present, 0]) == sorted(mobility["x"][there])
        assert (terminals.present[one.users.terminal] == there.any()).all()
        left |= set(earlier.terminals.id) - set(terminals.id)
        assert not left & set(terminals.id)
    assert len(left) > 50


def test_users_have_a_vehicle_each_while_there_are_enough_and_the_seed_says_which():
    mobility, requests = parked(*((f"v{k}", 0, 9, 500 * k) for k in range(8))), [(t, t % 8, 1) for t in range(30)]
    first, second = (drive(requests, mobility, watch, seed=seed)[2][-1].users.terminal.tolist() for seed in (0, 1))
    assert sorted(first) == list(range(8)) and first != second


def test_ids_alone_are_taken_for_chance_unless_the_user_says_otherwise():
    mobility, requests = parked((1, 0, 9, 0), (2, 0, 9, 2000)), [(1e9, 2, 1), (1e9 + 1, 1, 1), (1e9 + 6, 1, 1)]
    assert any("taken for chance" in note for note in drive(requests, mobility)[0].notes)
    for seed in range(4):
        assert drive(requests, mobility, watch, seed=seed, **tracks(join="ids"))[2][0].requests.cell.tolist() == [1, 0]


@pytest.mark.parametrize("stray_s", [0, 1.6e9 - 86_400, 2e9])
def test_one_outlying_request_does_not_change_the_join(stray_s):
    start = 1_600_000_000
    mobility = parked(("a", start, start + 9, 0))
    requests = [(start + t, "a", 1) for t in range(10)]
    result, ways, _ = drive(sorted([*requests, (stray_s, "a", 2)]), mobility)
    assert any("joined to tracks by id" in note for note in result.notes)
    assert ways.count("own_vehicle") == drive(requests, mobility)[1].count("own_vehicle") > 0


def test_tracks_that_would_leave_most_requests_without_a_terminal_are_refused():
    mobility, requests = parked(("a", 0, 9, 0), ("b", 86_400, 86_409, 0)), [(1e9 + 5 * t, "u", 1) for t in range(9)]
    with pytest.raises(cachebench.InputError, match="after their first 10 fixes, there is none for 86,391 s"):
        drive(requests, mobility)
    assert "own_vehicle" in drive(requests, mobility, **tracks(absent_s=90_000, departed_s=90_000))[1]


def test_a_request_at_time_zero_does_not_share_a_simulations_clock():
    requests = [(0, "a", 2), *((1e9 + t, "a", 1) for t in range(10))]
    result, ways, _ = drive(requests, parked(("a", 0, 9, 0)), **tracks(join="ids"))
    assert result.notes[-1] == "The tracks are moved to start at the first request." and "own_vehicle" in ways


@pytest.mark.parametrize(
    ("users", "on_track", "by_ids"), [("aabx", 2, True), ("aabx", 1, False), ("abxy", 4, True), ("axyz", 4, False)]
)
def test_ids_join_only_if_the_tracks_have_half_the_users_and_half_the_requests(users, on_track, by_ids):
    requests = [(10 - on_track + at, user, 1) for at, user in enumerate(users)]
    notes = drive(requests, parked(("a", 0, 9, 0), ("b", 0, 9, 0)))[0].notes
    assert any("joined to tracks by id" in note for note in notes) == by_ids


@pytest.mark.parametrize("users", ["v{}", "u{}"], ids=["ids", "seats"])
def test_later_fixes_and_later_requests_change_nothing_that_a_policy_has_seen(users):
    rng, sparse = np.random.default_rng(0), traffic(1)
    sparse = {name: column[(sparse["time"] % 4 == 0) | (sparse["time"] == 99)] for name, column in sparse.items()}
    # The most vehicles at once is settled before the run, so both have a crowd at the start.
    crowd = pl.DataFrame(parked(*((f"w{k}", -40, -40, k) for k in range(30)), ("z", 120, 120, 0))).drop("kind")
    later = pl.col("time") > 50
    moved = pl.DataFrame(sparse).with_columns(x=pl.col("x") + 300 * later).filter(~later | (pl.col("id") < "v17"))
    requests = [(t / 4, users.format(rng.integers(25)), int(rng.integers(9))) for t in range(400)]
    changed = [(t, user if t < 50 else users.format(3), item + 9 * (t >= 50)) for t, user, item in requests]
    terms = tracks(absent_s=6, departed_s=12, join="ids" if users == "v{}" else "seats")
    one, other = (
        [asdict(seen) for seen in drive(asked, pl.concat([fixes, crowd]), watch, **terms)[2]]
        for asked, fixes in ((requests, pl.DataFrame(sparse)), (changed, moved))
    )
    assert one[9]["time_s"] == 50 and np.abs(one[9]["terminals"]["velocity"]).max() > 1
    np.testing.assert_equal(one[:10], other[:10])
    assert (one[10]["terminals"]["xy"] != other[10]["terminals"]["xy"]).any()


def test_a_place_is_the_latest_fix_and_a_velocity_that_between_the_last_two():
    mobility = {"id": ["a"] * 3, "time": [1, 7, 13], "x": [0, 60, 600], "y": [1000] * 3}
    requests = [(t, "a", 1) for t in (1, 6, 11, 16)]
    seen = drive(requests, mobility, watch, **tracks(absent_s=None, departed_s=None))[2]
    assert [(one.terminals.xy[0, 0], one.terminals.velocity[0, 0]) for one in seen] == [(0, 0), (60, 10), (600, 90)]


def test_a_source_reads_once_and_travels_without_its_files(tmp_path):
    pl.DataFrame(traffic(0)).write_csv(path := tmp_path / "a=b,c.csv")
    (trace := tmp_path / "trace.csv").write_text("time,item\n1,a\n2,b\n")
    (features := tmp_path / "features.csv").write_text("item,length\na,1\nb,2\n")
    source, registry = Source(Inputs(trace, path, features)), Registry()
    world = source.world(compose({}, registry, **source.inputs.given), registry)
    given = {"trace": trace, "mobility": path, "features": features}
    assert world.input["files"] == {
        name: {"path": str(file), "hash": f"xxh3:{xxhash.xxh3_128_hexdigest(file.read_bytes())}"}
        for name, file in given.items()
    }
    for file in given.values():
        file.unlink()
    again = pickle.loads(pickle.dumps(copy.copy(source)))
    other = again.world(compose({"seed": 1, "edges": 2}, registry, **source.inputs.given), registry)
    assert other.input == world.input and (other.network.edges, world.network.edges) == (2, 3)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"scenario": "single"}, "no road, so --mobility means nothing"),
        ({"scenario": "fog"}, "no road, so --mobility means nothing"),
        ({"vehicles": 5}, "vehicles has no effect"),
        ({"scenario.speed_kmh": 5}, "speed_kmh has no effect"),
        (tracks(join="ids"), "needs a trace"),
        (tracks(join="ids") | {"trace": {"item": [1], "user": ["x"]}}, "no user of the trace has the id"),
        (tracks(edge_xy=[[1, 2, 3]]), "pairs"),
        (tracks(edge_xy=[[1, 2]]) | {"edges": 2}, "not both"),
        (tracks(absent_s=9, departed_s=5), "must not exceed"),
        (tracks(homes=5) | {"mobility": None}, "only to a run with tracks"),
        ({"mobility": "nowhere.xml"}, "nowhere.xml does not exist"),
        ({"mobility": 3}, "mobility must be a path"),
        ({"mobility": {"id": [1, 1], "time": [0, 3e9], "x": [999, 999], "y": [0, 0]}}, "the limit is 2,147,483,647"),
    ],
)
def test_what_cannot_work_is_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        cachebench.run(**{"mobility": parked(("a", 0, 1, 0))} | overrides)


@pytest.mark.parametrize("policy", [file.stem for _, file in Registry().config_files("policy")])
def test_every_policy_runs_on_tracks_with_a_generated_workload(policy):
    result = cachebench.run(policy, mobility=traffic(0, span_s=20), requests=900, items=100, users=20, capacity="10%")
    assert result.scenario == "vehicular" and sum(result.metrics["served_by"].values()) == 720
    assert (result.metrics["hits"] > 0) == (policy != "none")
