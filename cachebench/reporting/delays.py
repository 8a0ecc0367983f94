"""The distribution of delay, and its tail, from the percentiles that each run stores."""

from collections.abc import Iterator

import numpy as np
from matplotlib.ticker import FuncFormatter, NullFormatter

from cachebench.analysis.grouping import Group
from cachebench.analysis.metrics import METRICS
from cachebench.arrays import Array
from cachebench.reporting import chart, headlines
from cachebench.reporting.chart import Chart
from cachebench.reporting.view import View

_KEY = "delay_percentiles_s"
_THINNEST_TAIL = 1e-3


def distributions(view: View) -> Iterator[Chart]:
    if not all(run.metrics.get(_KEY) for group in view.groups for run in group.runs):
        yield from headlines.by_policy(view, [METRICS["delay_p95_s"], METRICS["delay_p99_s"]])
        return
    curves = {group: _pooled(group) for group in view.groups}
    yield _chart(view, curves, tail=False)
    # With one cache and one size, a request takes one of two delays, and there is no tail.
    if max(len(delay_s) for delay_s, _ in curves.values()) > 2:
        yield _chart(view, curves, tail=True)


def _pooled(group: Group) -> tuple[Array, Array]:
    """Delays, and the share of requests that take no longer, averaged over the seeds."""
    steps = [np.array(sorted((float(p) / 100, s) for p, s in run.metrics[_KEY].items())).T for run in group.runs]
    delay_s = np.unique(np.concatenate([theirs for _, theirs in steps]))
    shares = [np.append(0, share)[np.searchsorted(theirs, delay_s, side="right")] for share, theirs in steps]
    return delay_s, np.mean(shares, axis=0)


def _chart(view: View, curves: dict[Group, tuple[Array, Array]], *, tail: bool) -> Chart:
    figure, axes = chart.canvas()
    every = np.concatenate([delay_s[delay_s > 0] for delay_s, _ in curves.values()])
    least_s, most_s = (every.min(), every.max()) if len(every) else (1.0, 1.0)
    # The longest delays of a queue would squeeze the rest into a corner.
    share_shown = 1 - _THINNEST_TAIL if tail else 0.99
    most_s = max(least_s, *(delay_s[np.argmax(share >= share_shown - 1e-9)] for delay_s, share in curves.values()))
    if tail:
        least_s = max(least_s, min(delay_s[np.argmax(share >= 0.5)] for delay_s, share in curves.values()))
    left_s, right_s = least_s / 1.3, most_s * 1.3
    unit, size = METRICS["delay_mean_s"].unit_for(most_s)
    for place, (group, (delay_s, share)) in enumerate(curves.items()):
        x = np.concatenate([[left_s], np.maximum(delay_s, left_s), [max(right_s, delay_s[-1])]])
        y = np.concatenate([[0], share, [1]])
        y, look = np.maximum(1 - y, _THINNEST_TAIL / 10) if tail else y, view.looks[group.label]
        axes.plot(x / size, y, **look.pen(marked=False), drawstyle="steps-post", linewidth=0.9)
        marked = left_s * (right_s / left_s) ** ((np.arange(4) + (place + 0.5) / len(curves)) / 4)
        axes.plot(marked / size, y[np.searchsorted(x, marked, side="right") - 1], **look.pen(joined=False))
    axes.set(xlim=(left_s / size, right_s / size), xlabel=f"Delay ({unit}, modelled)")
    if right_s > 10 * left_s:
        axes.set_xscale("log")
        chart.label_log(axes.xaxis)
    if tail:
        axes.set(yscale="log", ylim=(_THINNEST_TAIL, 1.3), ylabel="Requests that take longer")
        axes.yaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set(ylim=(-0.02, 1.02), ylabel="Requests answered by then")
    axes.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    axes.grid()
    chart.policy_legend(figure, view.looks_of(view.groups))
    column = "share_above" if tail else "share_within"
    rows = [
        view.about(group) | {"delay_s": float(one_s), column: float(1 - within if tail else within)}
        for group, curve in curves.items()
        for one_s, within in zip(*curve, strict=True)
    ]
    if tail:
        return chart.finish("delay_tail", "The tail of delay, over all seeds. Lower is better.", figure, rows)
    caption = "The distribution of delay, over all seeds, in steps of 1%. Higher is better."
    return chart.finish("delay_distribution", caption, figure, rows)
