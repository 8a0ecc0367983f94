"""Each way of serving, worked by hand. An answer is (way, delay, energy, backhaul bytes).

An item is 8 Mbit unless it says otherwise. That takes 1 s down at 1 W, 8/15 s by wire at 2 W, 0.05 + 0.8 s by backhaul
at 10 W, and 4 s from a vehicle 100 m away at 0.2 W. Caches 0 to 3 are the edge nodes, and cache 4 is the first vehicle.
"""

import numpy as np
import pytest
from pytest import approx

import cachebench
from cachebench.stages import Plan, TaskRule
from cachebench.updaters import DECLINE
from cachebench.workload.trace import Trace
from tests.engine.support import MB, Item, PlainLru, copies, on_street, watching

CELL_0, CELL_1, CELL_2 = (0, 0), (1000, 0), (2000, 0)
CLOUD = ("cloud", 0.85 + 1, 8.5 + 1, MB)
OWN_EDGE = ("own_edge", 1, 1, 0)
OWN_VEHICLE = ("own_vehicle", 0, 0, 0)
NEIGHBOUR = ("neighbour_edge", 8 / 15 + 1, 2 * 8 / 15 + 1, 0)

# Up takes 8/5 s at 0.2 W, and the result 0.1 s down. A gigacycle takes 1 s at 1 W, or 0.1 s at 10 W at the edge.
LIGHT, HEAVY = Item(MB // 10, MB, 1e9), Item(MB // 10, MB, 5e9)
LIGHT_LOCAL = ("computed_locally", 1, 1, 0)
LIGHT_OFFLOADED = ("offloaded", 1.6 + 0.1 + 0.1, 0.32 + 1 + 0.1, 0)
HEAVY_LOCAL = ("computed_locally", 5, 5, 0)
HEAVY_OFFLOADED = ("offloaded", 1.6 + 0.5 + 0.1, 0.32 + 5 + 0.1, 0)


def these(*answers):
    return [approx(answer) for answer in answers]


class Declines(PlainLru):
    def miss(self, row, event):
        return DECLINE


class TestDownloads:
    def test_cloud_then_own_vehicle_then_own_edge(self):
        run = on_street([(0, 0, 0), (5, 0, 0), (5, 1, 0), (9, 1, 0)], [CELL_0, (100, 0)])
        assert run.answers == these(CLOUD, OWN_VEHICLE, OWN_EDGE, OWN_VEHICLE)

    def test_a_nearby_vehicle_comes_before_a_neighbour_and_leaves_no_copy_at_the_edge(self):
        run = on_street([(0, 0, 0), (5, 1, 0), (9, 1, 0), (9, 2, 0)], [(450, 0), (550, 0), CELL_1])
        assert run.answers == these(CLOUD, ("nearby_vehicle", 8 / 2, 0.2 * 4, 0), OWN_VEHICLE, NEIGHBOUR)

    @pytest.mark.parametrize("holders", [[(410, 0), (490, 40)], [(490, 40), (410, 0)]])
    def test_the_nearest_vehicle_sends(self, holders):
        run = on_street([(0, 0, 0), (3, 1, 0), (9, 2, 0)], [*holders, (510, 0)])
        assert run.answers[2] == approx(("nearby_vehicle", 8 / 4, 0.2 * 2, 0))

    def test_a_neighbour_leaves_copies_at_the_edge_and_in_the_vehicle(self):
        run = on_street([(0, 0, 0), (5, 1, 0), (9, 1, 0), (9, 2, 0)], [CELL_0, CELL_1, CELL_1])
        assert run.answers == these(CLOUD, NEIGHBOUR, OWN_VEHICLE, OWN_EDGE)

    def test_an_edge_node_two_away_is_no_help(self):
        assert on_street([(0, 0, 0), (0.1, 1, 0)], [CELL_0, CELL_2]).answers == these(CLOUD, CLOUD)
        assert on_street([(0, 0, 0), (5, 1, 0)], [CELL_0, CELL_2]).answers == these(CLOUD, CLOUD)

    def test_the_lowest_numbered_neighbour_sends(self):
        run = on_street([(0, 2, 0), (2, 0, 0), (5, 1, 0), (15, 1, 0)], [CELL_0, CELL_1, CELL_2], plans={})
        assert run.plans[0][0].requests.copy_decision.tolist() == [-1, -1, 1]

    def test_a_pedestrian_has_a_radio_but_no_cache(self):
        run = on_street([(0, 1, 0), (5, 1, 0), (5, 0, 1), (9, 2, 1)], [(450, 0)], [CELL_0, (550, 0)])
        assert run.answers == these(CLOUD, OWN_EDGE, CLOUD, ("nearby_vehicle", 4, 0.8, 0))

    def test_handover_comes_at_the_first_tick_past_the_midpoint(self):
        def driving(time_s):
            return 10 * time_s - 5, 0

        run = on_street([(0, 0, 0), (50.9, 0, 0), (51, 0, 0), (52, 0, 0)], [driving], vehicle_capacity=0)
        assert run.answers == these(CLOUD, OWN_EDGE, NEIGHBOUR, OWN_EDGE)

    def test_a_vehicle_carries_its_copies_along(self):
        run = on_street([(0, 0, 0), (300, 0, 0), (300, 1, 0)], [lambda time_s: (10 * time_s, 0), (2900, 0)])
        assert run.answers == these(CLOUD, OWN_VEHICLE, ("nearby_vehicle", 4, 0.8, 0))

    @pytest.mark.parametrize(
        ("size_change", "first_larger", "byte_hit_ratio"),
        [("miss", ("cloud", 2.45 + 3, 24.5 + 3, 3 * MB), 3.5 / 7.5), ("hit", ("own_edge", 3, 3, 0), 6.5 / 7.5)],
    )
    def test_a_request_larger_than_the_copy(self, size_change, first_larger, byte_hit_ratio):
        requests = [(0, 0, 0), (5, 0, 0, 3 * MB), (9, 0, 0, 3 * MB), (9, 0, 0, MB // 2)]
        run = on_street(requests, [], [CELL_0], size_change=size_change)
        assert run.answers == these(CLOUD, first_larger, ("own_edge", 3, 3, 0), ("own_edge", 0.5, 0.5, 0))
        assert run.metrics["byte_hit_ratio"] == approx(byte_hit_ratio)

    def test_an_item_that_outgrows_the_cache_leaves_it(self):
        run = on_street([(0, 0, 0), (5, 0, 0, 3 * MB), (9, 0, 0)], [], [CELL_0], capacity=2 * MB)
        assert run.metrics["hits"] == 0

    def test_a_neighbours_larger_copy_replaces_the_own(self):
        requests = [(0, 0, 0), (1, 1, 0, 3 * MB), (9, 0, 0, 3 * MB), (19, 0, 0, 3 * MB)]
        run = on_street(requests, [], [CELL_0, CELL_1])
        assert [way for way, *_ in run.answers] == ["cloud", "cloud", "neighbour_edge", "own_edge"]

    @pytest.mark.parametrize("later_s", [0.1, 5])
    def test_without_cooperation_only_the_own_caches_answer(self, later_s):
        run = on_street([(0, 0, 0), (later_s, 1, 0)], [(450, 0), (550, 0)], cooperation="none")
        assert run.answers == these(CLOUD, CLOUD)

    def test_beta_multiplies_every_energy(self):
        run = on_street([(0, 0, 0), (5, 0, 1)], [CELL_0], items=[Item(), HEAVY], **{"scenario.costs.beta": 3})
        assert run.answers == these(("cloud", 1.85, 3 * 9.5, MB), ("offloaded", 2.2, 3 * 5.42, 0))

    def test_single_has_a_fixed_link_and_fetches_that_land_at_once(self):
        trace = Trace(item=np.array([7, 7]), time_s=np.zeros(2), size_bytes=np.array([3 * MB, 3 * MB]))
        with watching() as run:
            cachebench.run("lru", trace=trace, capacity="3MB", warmup=0)
        assert run.answers == these(("cloud", 0.05 + 2.4 + 2, 24.5 + 2, 3 * MB), ("own_edge", 24 / 12, 2, 0))


class TestPending:
    """The first request's item reaches the edge node at 0.85 s and the vehicle at 1.85 s."""

    def test_own_edge(self):
        run = on_street([(0, 0, 0), (0.25, 1, 0), (1.9, 1, 0)], [CELL_0, (300, 0)])
        assert run.answers == these(CLOUD, ("pending", 0.6 + 1, 1, 0), OWN_VEHICLE)
        assert run.metrics["hits"] == 1

    def test_own_vehicle(self):
        run = on_street([(0, 0, 0), (1, 0, 0)], [CELL_0], capacity=1)
        assert run.answers == these(CLOUD, ("pending", 0.85, 0, 0))

    def test_nearby_vehicle(self):
        run = on_street([(0, 0, 0), (1, 1, 0), (5.8, 1, 0), (5.9, 1, 0)], [(450, 0), (550, 0)], capacity=1)
        # At 5.8 s the sender's copy is ready, and a ready copy comes before a transfer that would deliver sooner.
        late = ("nearby_vehicle", 4, 0.8, 0)
        assert run.answers == these(CLOUD, ("pending", 0.85 + 4, 0.8, 0), late, OWN_VEHICLE)

    def test_neighbour_edge(self):
        run = on_street([(0, 0, 0), (0.25, 1, 0), (1.38, 1, 0), (1.39, 1, 0)], [], [CELL_0, CELL_1])
        joined = ("pending", 0.6 + 8 / 15 + 1, 16 / 15 + 1, 0)
        assert run.answers == these(CLOUD, joined, NEIGHBOUR, OWN_EDGE)  # 0.85 + 8/15 = 1.383

    def test_the_transfer_that_would_deliver_soonest_is_joined(self):
        # By the vehicle, which comes first in the serving order, it would take 1.6 + 4 s.
        run = on_street([(0, 0, 0), (0.25, 1, 0)], [(450, 0), (550, 0)])
        assert run.answers[1] == approx(("pending", 0.6 + 8 / 15 + 1, 16 / 15 + 1, 0))

    def test_an_item_already_coming_by_wire_is_not_sent_by_wire_again(self):
        for start_s in np.arange(100) / 7:
            run = on_street([(start_s, 0, 0), (start_s + 0.1, 1, 0), (start_s + 0.2, 1, 0)], [], [CELL_0, CELL_1])
            assert run.answers[2] == approx(("pending", 0.65 + 8 / 15 + 1, 1, 0)), start_s

    def test_a_copy_answers_from_the_instant_that_it_arrives(self):
        arrival_s = 0.05 + 0.8
        run = on_street([(0, 0, 0), (np.nextafter(arrival_s, 0), 0, 0), (arrival_s, 0, 0)], [], [CELL_0])
        assert run.answers == these(CLOUD, ("pending", 1, 1, 0), OWN_EDGE)

    def test_a_declined_transfer_can_be_joined_until_it_lands(self):
        run = on_street([(0, 0, 0), (0.25, 0, 0), (0.9, 0, 0)], [], [CELL_0], updater=Declines)
        assert run.answers == these(CLOUD, ("pending", 0.6 + 1, 1, 0), CLOUD)

    def test_a_copy_takes_its_space_at_once_and_its_transfer_outlives_its_eviction(self):
        run = on_street([(0, 0, 0), (0.1, 0, 1), (0.25, 0, 0), (5, 0, 0), (5, 0, 1)], [], [CELL_0], capacity=MB)
        assert run.answers == these(CLOUD, CLOUD, ("pending", 0.6 + 1, 1, 0), OWN_EDGE, CLOUD)

    def test_a_larger_request_does_not_join_a_smaller_transfer(self):
        run = on_street([(0, 0, 0), (0.25, 0, 0, 2 * MB), (1, 0, 0, 2 * MB)], [], [CELL_0])
        assert run.answers[1:] == these(("cloud", 1.65 + 2, 16.5 + 2, 2 * MB), ("pending", 0.9 + 2, 2, 0))

    def test_a_copy_arrives_by_the_sooner_of_two_transfers(self):
        # The vehicle's first transfer is due at 5 + 4 s. The pedestrian brings the item to its edge node by 5.6 s.
        requests = [(0, 0, 0), (5, 1, 0), (5, 2, 0), (6, 1, 0), (7.1, 1, 0)]
        run = on_street(requests, [(450, 0), (550, 0)], [CELL_1])
        assert run.answers[1:] == these(("nearby_vehicle", 4, 0.8, 0), NEIGHBOUR, OWN_EDGE, OWN_VEHICLE)


def always(offload, keep):
    return Plan(tasks=TaskRule({}, np.array(offload), np.array(keep)))


class TestTasks:
    def test_a_light_task_is_computed_locally_and_its_result_stays_in_the_vehicle(self):
        run = on_street([(0, 0, 0), (0.25, 0, 0), (5, 0, 0), (5, 1, 0)], [CELL_0, (300, 0)], items=[LIGHT])
        assert run.answers == these(LIGHT_LOCAL, ("pending", 0.75, 0, 0), OWN_VEHICLE, LIGHT_LOCAL)

    def test_a_heavy_task_is_offloaded_and_its_result_reaches_the_edge_one_down_leg_early(self):
        run = on_street([(0, 0, 0), (2, 1, 0), (2.15, 1, 0), (5, 0, 0)], [CELL_0], [CELL_0], items=[HEAVY])
        assert run.answers == these(
            HEAVY_OFFLOADED, ("pending", 0.1 + 0.1, 0.1, 0), ("own_edge", 0.1, 0.1, 0), OWN_VEHICLE
        )

    @pytest.mark.parametrize(
        ("cooperation", "later_s", "place", "answer"),
        [
            ("all", 9, (550, 0), ("nearby_vehicle", 0.4, 0.08, 0)),
            ("all", 9, CELL_1, ("neighbour_edge", 0.8 / 15 + 0.1, 1.6 / 15 + 0.1, 0)),
            ("all", 1, CELL_1, ("pending", 1.1 + 0.8 / 15 + 0.1, 1.6 / 15 + 0.1, 0)),
            ("all", 9, CELL_2, HEAVY_OFFLOADED),
            *((kind, at_s, (550, 0), HEAVY_OFFLOADED) for kind in ("downloads", "none") for at_s in (1, 9)),
        ],
    )
    def test_cooperation_says_who_supplies_a_result(self, cooperation, later_s, place, answer):
        run = on_street([(0, 0, 0), (later_s, 1, 0)], [(450, 0), place], items=[HEAVY], cooperation=cooperation)
        assert run.answers == these(HEAVY_OFFLOADED, answer)

    def test_the_local_queue_grows_until_offloading_is_sooner(self):
        requests = [(0, 0, 0), (0.25, 0, 1), (0.5, 0, 2), (0.5, 1, 3)]
        run = on_street(requests, [], [CELL_0, CELL_0], items=[LIGHT] * 4)
        assert run.answers == these(LIGHT_LOCAL, ("computed_locally", 0.75 + 1, 1, 0), LIGHT_OFFLOADED, LIGHT_LOCAL)

    def test_the_edge_queue_is_shared_by_a_cell_and_grows_until_the_local_cpu_is_sooner(self):
        huge = Item(MB // 10, MB, 30e9)
        requests = [(0, 0, 0), (0.25, 1, 1), (0.25, 1, 2), (0.25, 2, 3)]
        run = on_street(requests, [CELL_0, CELL_0, CELL_1], items=[huge, HEAVY, HEAVY, HEAVY])
        first, queued = ("offloaded", 1.6 + 3 + 0.1, 0.32 + 30 + 0.1, 0), ("offloaded", 2.75 + 2.2, 5.42, 0)
        assert run.answers == these(first, queued, HEAVY_LOCAL, HEAVY_OFFLOADED)  # 3.25 + 2.2 > 5

    def test_a_rule_holds_until_the_next_plan(self):
        requests = [(0, 0, 0), (10, 0, 1), (20, 0, 2), (30, 0, 3)]
        plans = {10: always(offload=True, keep=True), 20: always(offload=False, keep=True)}
        run = on_street(requests, [CELL_0], items=[LIGHT, LIGHT, HEAVY, HEAVY], plans=plans)
        assert run.answers == these(LIGHT_LOCAL, LIGHT_OFFLOADED, HEAVY_LOCAL, HEAVY_OFFLOADED)
        assert [seen.requests.rule_index.item() for seen, _, _ in run.plans] == [-1, 0, 0]

    @pytest.mark.parametrize(("offloading", "answer"), [("policy", HEAVY_LOCAL), ("default", HEAVY_OFFLOADED)])
    def test_default_offloading_overrules_where_to_compute_but_not_what_to_keep(self, offloading, answer):
        plans = {10: always(offload=False, keep=False)}
        requests = [(0, 0, 0), (10, 0, 1), (19, 0, 1)]
        run = on_street(requests, [CELL_0], items=[Item(), HEAVY], plans=plans, offloading=offloading)
        assert run.answers == these(CLOUD, answer, answer)

    def test_a_task_falls_in_the_bin_of_its_features(self):
        cuts = {
            "earlier_requests": [0, 1],  # 0, then 1
            "slack": [1, 1.9, 2.1],  # 4.4 / 2.2
            "input_bytes": [MB - 1, MB],
            "speedup": [2.2, 2.3],  # 5 / 2.2
            "edge_cpu_s": [0.4, 0.45, 0.6],
        }
        shape, bins = (3, 4, 3, 3, 4), [(0, 2, 1, 1, 2), (1, 2, 1, 1, 2)]
        offload = np.zeros(shape, bool)
        offload[bins[0]] = True
        plans = {10: Plan(tasks=TaskRule(cuts, offload, np.zeros(shape, bool)))}
        items = [Item(), Item(MB // 10, MB, 5e9, deadline_s=4.4)]
        run = on_street([(0, 0, 0), (10, 0, 1), (15, 0, 1), (20, 0, 0)], [CELL_0], items=items, plans=plans)
        assert run.answers[1:3] == these(HEAVY_OFFLOADED, HEAVY_LOCAL)
        seen = run.plans[1][0].requests
        assert seen.rule_index.tolist() == [np.ravel_multi_index(at, shape) for at in bins]
        assert (seen.local_s.tolist(), seen.offload_s.tolist()) == (approx([5, 5]), approx([2.2, 2.2]))


class TestPrefetches:
    """Pedestrians stand in cells 0 to 3 and the vehicle in cell 1. Item 0 is prefetched at 10 s."""

    @staticmethod
    def run(first, cache, *later, **more):
        plans = {10: Plan(prefetch=copies((cache, 0)))}
        return on_street([*first, *later], [CELL_1], [CELL_0, CELL_1, CELL_2, (3000, 0)], plans=plans, **more)

    @pytest.mark.parametrize(
        ("first", "cache", "delay_s", "energy_j", "backhaul_bytes"),
        [
            pytest.param((0, 1, 1), 1, 0.85, 8.5, MB, id="edge from cloud"),
            pytest.param((0, 1, 0), 1, 8 / 15, 16 / 15, 0, id="edge from neighbour"),
            pytest.param((9.5, 1, 0), 1, 0.35 + 8 / 15, 16 / 15, 0, id="edge from a neighbour's transfer"),
            pytest.param((0, 1, 1), 4, 0.85 + 1, 8.5 + 1, MB, id="vehicle from cloud"),
            pytest.param((0, 1, 0), 4, 8 / 15 + 1, 16 / 15 + 1, 0, id="vehicle from neighbour"),
            pytest.param((0, 2, 0), 4, 1, 1, 0, id="vehicle from its edge"),
        ],
    )
    def test_cost_and_arrival(self, first, cache, delay_s, energy_j, backhaul_bytes):
        run = self.run([first], cache, (30, 1, 2))
        contents = run.plans[1][0].contents
        ordered = contents.decision == run.plans[0][0].next_decision
        assert contents.cache[ordered].tolist() == [cache]
        assert contents.ready_s[ordered].item() == approx(10 + delay_s)
        assert run.metrics["prefetch_energy_j"] == approx(energy_j)
        assert run.metrics["energy_j"] == approx(2 * 9.5 + energy_j)
        assert run.metrics["backhaul_bytes"] == 2 * MB + backhaul_bytes
        assert (run.metrics["prefetch_bytes"], run.metrics["prefetch_unused_ratio"]) == (MB, 1)

    def test_it_is_no_hit_until_it_arrives(self):
        run = self.run([(0, 1, 1)], 1, (10, 2, 0), (10.9, 2, 0))
        assert run.answers[1:] == these(("pending", 0.85 + 1, 1, 0), OWN_EDGE)
        assert run.metrics["prefetch_unused_ratio"] == 0

    def test_a_prefetch_and_a_hit_take_the_energy_of_a_miss(self):
        assert self.run([(0, 1, 1)], 1, (15, 2, 0)).metrics["energy_j"] == approx(2 * 9.5)

    def test_an_outdated_copy_is_no_source(self):
        run = self.run([(0, 1, 0), (5, 4, 0, 2 * MB)], 1, (15, 2, 0, 2 * MB))
        assert run.answers[2] == approx(("own_edge", 2, 2, 0))
        assert (run.metrics["prefetch_bytes"], run.metrics["prefetch_energy_j"]) == (2 * MB, approx(10 * (0.05 + 1.6)))

    def test_a_vehicle_gets_it_from_a_nearby_one(self):
        plans = {10: Plan(prefetch=copies((5, 0)))}
        run = on_street([(0, 0, 0), (15, 1, 0)], [(450, 0), (550, 0)], plans=plans)
        assert (run.answers[1], run.metrics["prefetch_energy_j"]) == (OWN_VEHICLE, approx(0.2 * 4))

    @pytest.mark.parametrize(
        ("first", "cooperation", "sent_bytes"),
        [
            pytest.param((0, 1, 0), "all", MB // 10, id="next door"),
            pytest.param((0, 1, 0), "downloads", 0, id="next door, which does not share it"),
            pytest.param((9, 1, 0), "all", 0, id="still being computed"),
            pytest.param((0, 4, 0), "all", 0, id="two cells away"),
            pytest.param((0, 1, 1), "all", 0, id="never computed"),
        ],
    )
    def test_a_result_comes_from_a_cache_within_reach_or_not_at_all(self, first, cooperation, sent_bytes):
        run = self.run([first], 1, (15, 2, 0), items=[HEAVY] * 2, cooperation=cooperation)
        assert (run.metrics["prefetch_bytes"], run.metrics["backhaul_bytes"]) == (sent_bytes, 0)
        assert run.metrics["prefetch_energy_j"] == approx(2 * 8 * sent_bytes / 15e6)
        assert run.plans[0][0].can_prefetch(np.array([1]), np.array([0])).item() == bool(sent_bytes)
        assert (run.answers[1][0] == "own_edge") == bool(sent_bytes)

    def test_a_declined_one_is_paid_for(self):
        run = self.run([(0, 1, 1)], 1, (15, 2, 0), updater=Declines)
        assert run.answers == these(CLOUD, CLOUD)
        assert (run.metrics["backhaul_bytes"], run.metrics["energy_j"]) == (3 * MB, approx(2 * 9.5 + 8.5))

    def test_a_copy_already_held_is_skipped(self):
        metrics = self.run([(0, 2, 0)], 1, (15, 2, 0)).metrics
        assert (metrics["prefetch_bytes"], metrics["prefetch_energy_j"]) == (0, 0)

    @pytest.mark.parametrize(("warmup", "prefetch_bytes"), [(1, MB), (2, 0)])
    def test_it_is_scored_only_after_the_first_scored_request(self, warmup, prefetch_bytes):
        metrics = self.run([(0, 1, 1), (5, 1, 2)], 1, (15, 2, 0), warmup=warmup).metrics
        assert (metrics["prefetch_bytes"], metrics["prefetch_unused_ratio"]) == (prefetch_bytes, 0)


def test_the_metrics_of_a_small_run():
    items = [Item(deadline_s=1.5), Item(MB // 10, MB, 5e9, deadline_s=2), Item()]
    requests = [(0, 0, 2), (1, 0, 0), (5, 1, 0), (5, 0, 1), (15, 0, 0)]
    plans = {10: Plan(prefetch=copies((3, 0)))}
    run = on_street(requests, [CELL_0, CELL_1], items=items, plans=plans, warmup=1, energy_weight=0.25)
    assert run.answers[1:] == these(CLOUD, NEIGHBOUR, HEAVY_OFFLOADED, OWN_VEHICLE)
    delay_s, energy_j = 1.85 + 23 / 15 + 2.2, 9.5 + 31 / 15 + 5.42 + 8.5
    expected = {
        "requests": 4,
        "hit_ratio": 2 / 4,
        "local_hit_ratio": 1 / 4,
        "byte_hit_ratio": 2 / 3.1,
        "delay_mean_s": delay_s / 4,
        "deadline_miss_ratio": 3 / 4,
        "energy_j": energy_j,
        "backhaul_bytes": 2 * MB,
        "utility": 0.75 * (1 - delay_s / (3 * 1.85 + 2.2)) + 0.25 * (1 - energy_j / (3 * 9.5 + 5.42)),
        "download_delay_mean_s": (1.85 + 23 / 15) / 3,
        "download_energy_j": 9.5 + 31 / 15,
        "task_delay_mean_s": 2.2,
        "task_energy_j": 5.42,
    }
    assert {name: run.metrics[name] for name in expected} == approx(expected)
    assert run.metrics["delay_p95_s"] == approx(2.2, rel=5e-4)
