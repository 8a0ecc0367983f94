"""A Gibbs sweep over MovieLens beside SMURFF's, at the same rank and on one thread, and the whole MovieLens run."""

import os
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
import smurff
from threadpoolctl import threadpool_limits

import cachebench
from cachebench_rpsa.tensor.gibbs import Sampler
from tests.plugins.rpsa.support import movielens_ratings, settings_of

DATA = os.environ.get("CACHEBENCH_DATA")
ROUNDS, WARMUP = 60, 10
pytestmark = pytest.mark.skipif(not DATA, reason="set CACHEBENCH_DATA to the folder of real traces")


def ours(index, value, rank):
    s = settings_of("tensor")
    sampler = Sampler(rank, s.spread, s.time_spread, np.random.default_rng(0))
    sampler.observe(*index, value)
    return sampler.sweep


def peer(entries, modes, rank):
    """Every sweep is burn-in, so that SMURFF predicts and saves nothing."""
    options = {"num_latent": rank, "num_threads": 1, "burnin": 2 * (ROUNDS + WARMUP), "nsamples": 1, "verbose": 0}
    session = smurff.TrainSession(["normal"] * modes, seed=0, **options)
    session.setTrain(entries, smurff.SampledNoise())
    session.init()
    # The C++ step alone: the Python wrapper adds a pass over the data for its status line.
    return super(smurff.TrainSession, session).step


def peer_tensor(index, value, rank):
    return peer(smurff.SparseTensor((value, index)), 3, rank)


def peer_matrix(index, value, rank):
    """SMURFF on the user-item matrix. Without the time mode, it does less work than our sampler."""
    return peer(scipy.sparse.coo_matrix((value, index[:2])).tocsr(), 2, rank)


@pytest.mark.parametrize("rank", [10, 32])
@pytest.mark.parametrize(
    "sampler", [ours, peer_tensor, peer_matrix], ids=["cachebench", "smurff_tensor", "smurff_matrix"]
)
def test_gibbs_sweep(benchmark, sampler, rank):
    benchmark.group = f"Gibbs sweep, rank {rank}"
    *index, stars = movielens_ratings(Path(DATA))
    sweep = sampler(tuple(index), (stars - stars.mean()) / stars.std(), rank)
    with threadpool_limits(1):
        benchmark.pedantic(sweep, rounds=ROUNDS, warmup_rounds=WARMUP)


def test_movielens_run(benchmark):
    benchmark.group = "rpsa on MovieLens"
    cachebench.run("rpsa", scenario="single", requests=2000)
    terms = {"trace": Path(DATA) / "ml-latest-small", "scenario": "single", "capacity": 100, "warmup": "50%"}
    result = benchmark.pedantic(cachebench.run, ("rpsa",), terms, rounds=1)
    benchmark.extra_info |= {"hit_ratio": result.metrics["hit_ratio"], "timing": result.timing}
    assert result.metrics["hit_ratio"] > cachebench.run("s3fifo", **terms).metrics["hit_ratio"]
