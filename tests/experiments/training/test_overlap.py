import gzip

import numpy as np
import pytest

import cachebench
from cachebench import InputError
from cachebench.config.registry import Registry
from cachebench.config.schema import TraceSettings
from cachebench.experiments.training.fingerprint import RequestPattern
from cachebench.readers.loading import read_trace
from cachebench.workload.ordering import in_time_order
from cachebench.workload.trace import Trace
from tests.experiments.training.support import SMALL, Plugin

OVERLAP = "the scored requests overlap the training"
RNG = np.random.default_rng(0)
ITEM, TIME_S = RNG.zipf(1.3, 9000) % 500, np.floor(RNG.exponential(2, 9000).cumsum())


def run(**settings):
    return cachebench.run("lru", placer="counter", plugins=[Plugin()], **{"capacity": 10, "slot": "1h"} | settings)


def part(first, stop):
    return Trace(ITEM[first:stop], TIME_S[first:stop])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """On requests 1,000 to 4,000, as the warm-up of a trace that goes on to 6,000."""
    path = tmp_path_factory.mktemp("weights") / "w"
    run(trace=part(1000, 6000), warmup=3000, train_episodes=1, save_weights=path)
    return path


@pytest.mark.parametrize(
    ("first", "stop", "warmup"),
    [(1000, 6000, 3000), (1000, 9000, 3000), (0, 9000, 4000), (4000, 9000, 0), (2000, 9000, 2000), (0, 1000, 0)],
)
def test_other_parts_of_the_trace_can_be_scored(trained, first, stop, warmup):
    assert run(trace=part(first, stop), warmup=warmup, weights=trained).status == "ok"


@pytest.mark.parametrize(
    ("first", "stop", "warmup"),
    [(1000, 6000, 2999), (1000, 9000, 0), (0, 9000, 3999), (3500, 9000, 0), (2000, 2600, 0), (0, 1600, 0)],
)
def test_the_trained_part_cannot_be_scored_in_any_cut_of_the_trace(trained, first, stop, warmup):
    with pytest.raises(InputError, match=OVERLAP):
        run(trace=part(first, stop), warmup=warmup, weights=trained)


def test_another_saving_is_recognised(trained, tmp_path):
    rows = "".join(f"/page/{7 * item % 501};{1.7e12 + 1000 * t:.0f}\r\n" for item, t in zip(ITEM, TIME_S, strict=True))
    (tmp_path / "log.csv.gz").write_bytes(gzip.compress(f"item;time\r\n{rows}".encode()))
    thinned = Trace(np.delete(ITEM, np.arange(0, 9000, 700)))
    ties = np.lexsort((-ITEM, TIME_S))
    for trace in (tmp_path / "log.csv.gz", Trace(ITEM), Trace(ITEM[ties], TIME_S[ties]), thinned):
        with pytest.raises(InputError, match=OVERLAP):
            run(trace=trace, warmup=0, weights=trained)


def test_the_error_names_the_warm_up_that_would_do(trained):
    with pytest.raises(InputError, match="set warmup=3000 or more"):
        run(trace=part(1000, 6000), weights=trained)


def test_a_trace_cannot_be_trained_on_by_changing_the_seed():
    with pytest.raises(InputError, match="Use train_on=warmup"):
        run(trace=part(0, 500), train_episodes=1, train_on="seeds")


def test_a_workload_that_loops_may_repeat_its_warm_up(tmp_path):
    loop = np.tile(ITEM[:700], 6)
    run(trace=Trace(loop[:2100]), warmup=1400, train_episodes=1, save_weights=tmp_path / "w")
    assert run(trace=Trace(np.append(999, loop)), warmup=1401, weights=tmp_path / "w").status == "ok"


def test_on_one_seed_only_the_very_same_workload_may_follow_its_warm_up(tmp_path):
    small = SMALL | {"slot": "10s", "warmup": 500}
    run(train_episodes=1, train_on="warmup", save_weights=tmp_path / "w", **small)
    for settings in ({}, {"capacity": 20}, {"warmup": 900}, {"seed": 1, "warmup": 0}):
        assert run(weights=tmp_path / "w", **small | settings).status == "ok"
    for settings in ({"warmup": 499}, {"requests": 1000}, {"zipf": 1.1}, {"workload": "topical"}):
        with pytest.raises(InputError, match=OVERLAP):
            run(weights=tmp_path / "w", **small | settings)


def test_a_generator_that_ignores_its_seed_cannot_be_trained_on_other_seeds():
    class Fixed:
        @cachebench.hookimpl
        def cachebench_workloads(self):
            return [cachebench.Component("fixed", "", lambda settings, rng: part(0, 500))]

    with pytest.raises(InputError, match=OVERLAP):
        cachebench.run(placer="counter", workload="fixed", plugins=[Plugin(), Fixed()], train_episodes=1)


@pytest.mark.parametrize("name", ["nasa.tsv", "wikipedia-edits.csv", "ml-latest-small", "cloudPhysicsIO.csv"])
def test_the_halves_of_a_real_trace_are_told_apart_and_an_excerpt_is_found(data, name):
    trace = in_time_order(read_trace(next(data.rglob(name)), TraceSettings(), Registry()))
    item, half = np.unique(trace.item, return_inverse=True)[1], len(trace.item) // 2
    early = RequestPattern(item[:half], trace.time_s[:half]).fingerprint(1024)
    assert RequestPattern(item[half:], trace.time_s[half:]).end_of(early, half) == 0
    assert RequestPattern(item[half // 2 :], None).end_of(early, half) == half - half // 2
