"""Made-up runs, for testing what works on finished results."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from cachebench.results import store
from cachebench.results.machine import describe_machine
from cachebench.results.version import MODEL

# Written by version 0.1.0: run policy=minlp requests=1500 items=60 vehicles=10 pedestrians=10
FORMAT_1 = Path(__file__).parent / "format_1"
HOSTILE = [
    "<script>alert(1)</script>",
    "=1+1",
    '"><img src=x onerror=alert(2)>',
    r"_$\frac{1$ \input{x} 100% #1 & a^b ~",
    "[a](b) *c* `d` | e @f &amp;",
]


@cache
def _template():
    return store.load(FORMAT_1)[0]


def fake(label, hit_ratio, seed=0, *, kind="classic", swept=None, exact=False, error=None, **metrics):
    run = replace(
        _template(),
        policy=label,
        label=label,
        kind=kind,
        seed=seed,
        swept=swept or {},
        seed_matters=not exact,
        model=MODEL,
        machine=describe_machine(),
        metrics=_template().metrics | {"hit_ratio": hit_ratio} | metrics,
    )
    return replace(run, status="failed", error=error, metrics={}) if error else run


def seeds(label, hit_ratios, **keywords):
    return [fake(label, hit_ratio, seed, **keywords) for seed, hit_ratio in enumerate(hit_ratios)]
