"""CPU time to a proven gap of 1%: the minlp solver beside HiGHS and SCIP, each on one thread.

Our presolve is timed, but building the other solvers' models is not. If another solver runs out of time, its ratio is
only a lower bound, and is marked ">".
"""

import time
from functools import cache, partial

import numpy as np
import pytest

from cachebench_minlp.solver.search import solve
from tests.plugins.minlp.support import captured_problems, highs, ring_problem, scip

GAP, NODE_LIMIT, LIMIT_S = 0.01, 10_000, 15
RUNS = {
    "P5": {"task_share": 0},
    "P6": {},
    "P6, no common queue": {"placer.common_queue": False},
    "P5, one cache": {"scenario": "single"},
}


def best_of_scip(problem, gap, limit_s):
    """Returns the better of SCIP's default and fast settings. The fast ones are sometimes quicker, often far slower."""
    usual = scip(problem, gap, limit_s)
    hurried = scip(problem, gap, 2 * usual.cpu_s, hurried=True) if usual.cpu_s < limit_s / 4 else usual
    return hurried if hurried.finished and hurried.cpu_s < usual.cpu_s else usual


PEERS = {"HiGHS": highs, "SCIP": best_of_scip}


@cache
def captured(run):
    """Returns the problems of six evenly spaced plans of a run, from the first (nearly empty caches) to the last."""
    problems = captured_problems(requests=25_000, **RUNS[run])
    return [problems[plan] for plan in np.linspace(0, len(problems) - 1, 6).astype(int)]


def random(items, task_share):
    return [ring_problem(0, items, task_share)]


CASES = [
    *(
        (f"captured {run}", partial(captured, run), peer)
        for run in RUNS
        for peer in PEERS
        if "P5" in run or peer == "SCIP"
    ),
    *(
        (f"random {name}, {items:,} x 8", partial(random, items, task_share), peer)
        for items in (2000, 10_000)
        for name, task_share, peer in (("P5", 0, "HiGHS"), ("P5", 0, "SCIP"), ("P6", 0.3, "SCIP"))
    ),
]


@pytest.fixture(scope="module")
def ratios():
    return []


def timed(problem):
    start_s = time.process_time()
    found = solve(problem, GAP, NODE_LIMIT)
    return time.process_time() - start_s, found


@pytest.mark.parametrize(("name", "problems", "peer"), CASES, ids=[f"{name}, {peer}" for name, _, peer in CASES])
def test_minlp_beside_a_general_solver(benchmark, capsys, ratios, name, problems, peer):
    problems, lines, own = problems(), [""], []
    benchmark.group = "minlp"
    benchmark.pedantic(lambda: [timed(problem) for problem in problems], rounds=2, warmup_rounds=1)
    for problem in problems:
        ours_s, found = sorted((timed(problem) for _ in range(3)), key=lambda run: run[0])[1]
        theirs = PEERS[peer](problem, GAP, LIMIT_S)
        assert found.gap <= GAP
        assert found.value <= theirs.bound + 1e-5 * abs(theirs.bound)
        assert found.bound >= theirs.value - 1e-5 * abs(theirs.value)
        own.append(theirs.cpu_s / ours_s)
        lines.append(
            f"{name:29}{len(problem.options):8,} options  ours {1e3 * ours_s:7.2f} ms, gap {found.gap:.2%}, "
            f"{found.nodes:2} nodes  {peer:5} {1e3 * theirs.cpu_s:8.1f} ms  "
            f"{' ' if theirs.finished else '>'}{own[-1]:.1f}x"
        )
    ratios += own
    benchmark.extra_info["ratios"] = own
    with capsys.disabled():
        print(*lines, f"  this case: {summary(own)}; all cases so far: {summary(ratios)}", sep="\n")


def summary(ratios):
    return f"median {np.median(ratios):.1f}x, worst {min(ratios):.1f}x"
