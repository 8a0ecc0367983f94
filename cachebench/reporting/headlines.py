"""Figures of the metrics: against each swept key, against each other, and as paired differences."""

from collections.abc import Iterator, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cachebench.analysis.frames import interval_columns
from cachebench.analysis.grouping import Point, show_value
from cachebench.analysis.metrics import HEADLINE, METRICS, RUNTIME, Metric
from cachebench.analysis.statistics import Estimate
from cachebench.analysis.tables import delays_by_kind, difference_unit, shown_metrics
from cachebench.reporting import chart
from cachebench.reporting.chart import Chart
from cachebench.reporting.style import GREY, Look
from cachebench.reporting.swept_axis import SweptAxis
from cachebench.reporting.view import View, drawn

Lines = dict[str, list[Estimate | None]]


def drawn_metrics(points: Sequence[Point]) -> list[Metric]:
    return [*shown_metrics(points), *delays_by_kind(points)]


def against_key(view: View, key: str) -> Iterator[Chart]:
    points = view.along(key)
    axis = SweptAxis(key, [point.swept[key] for point in points])
    points, x = [points[index] for index in axis.order], axis.positions[axis.order]
    for metric in drawn_metrics(points):
        if not (lines := _lines(view, points, metric)):
            continue
        figure, axes = chart.canvas()
        estimates = [one for line in lines.values() for one in line if one]
        unit, size = metric.unit_for(max(abs(one.mean) for one in estimates))
        span = max(one.mean for one in estimates) - min(one.mean for one in estimates)
        # A short whisker hides behind its own marker, wherever that stands.
        apart = not axis.ordered or any((one.half_width or 0) > span / 40 for one in estimates)
        for (label, line), offset in zip(lines.items(), axis.offsets(len(lines)), strict=True):
            mean, low, high = chart.arrays(line, size)
            axes.vlines(x + offset * apart, low, high, color=view.looks[label].colour, linewidth=0.7, alpha=0.7)
            axes.plot(x + offset * apart, mean, **view.looks[label].pen(joined=axis.ordered))
        axis.label(axes)
        axes.set_ylabel(chart.axis_title(metric, unit))
        axes.grid(axis="y")
        _scale(axes, "y", metric, estimates, size)
        chart.policy_legend(figure, [view.looks[label] for label in lines], joined=axis.ordered)
        caption = f"{metric.title.capitalize()} against {key}{_held(view, key)}."
        yield chart.finish(f"{metric.name}_by_{key}", caption, figure, _rows(view, points, [metric]))


def by_policy(view: View, metrics: Sequence[Metric]) -> Iterator[Chart]:
    for metric in metrics:
        if not (lines := _lines(view, [view.point], metric)):
            continue
        figure, axes = chart.canvas(chart.rows_height_in(len(lines)))
        estimates = [one for (one,) in lines.values() if one]
        unit, size = metric.unit_for(max(abs(one.mean) for one in estimates))
        _dots(axes, [view.looks[label] for label in lines], estimates, size)
        axes.set_xlabel(chart.axis_title(metric, unit))
        _scale(axes, "x", metric, estimates, size)
        yield chart.finish(metric.name, f"{metric.title.capitalize()}.", figure, _rows(view, [view.point], [metric]))


def hits_against_backhaul(view: View) -> Iterator[Chart]:
    axes_of = {key: SweptAxis(key, [point.swept[key] for point in view.along(key)]) for key in view.keys}
    # Along a key with no order, nothing would tell a policy's points apart.
    key = next((key for key, axis in axes_of.items() if axis.ordered), None)
    points, joined = [view.along(key)[index] for index in axes_of[key].order] if key else [view.point], bool(key)
    caption = f"Hit ratio against backhaul{f', along {key}' if key else ''}{_held(view, key)}."
    caption += " Higher and further left is better."
    hit_ratio, backhaul = METRICS["hit_ratio"], METRICS["backhaul_bytes"]
    across, up = _lines(view, points, backhaul), _lines(view, points, hit_ratio)
    if not up:
        return
    figure, axes = chart.canvas()
    estimates = [one for line in across.values() for one in line if one]
    unit, size = backhaul.unit_for(max(one.mean for one in estimates))
    # Many crosses hide the lines. The intervals are then in the figures of each metric, and in the data.
    crossed = len(estimates) <= 24
    for label in up:
        (x, left, right), (y, low, high), look = (
            chart.arrays(across[label], size),
            chart.arrays(up[label], 1),
            view.looks[label],
        )
        if crossed:
            axes.hlines(y, left, right, color=look.colour, linewidth=0.6, alpha=0.45)
            axes.vlines(x, low, high, color=look.colour, linewidth=0.6, alpha=0.45)
        axes.plot(x, y, **look.pen(joined=joined))
    axes.set(xlabel=chart.axis_title(backhaul, unit), ylabel=chart.axis_title(hit_ratio, ""))
    axes.grid()
    _scale(axes, "x", backhaul, estimates, size)
    _scale(axes, "y", hit_ratio, [], 1)
    chart.policy_legend(figure, [view.looks[label] for label in up], joined=joined)
    caption += "" if crossed or not any(one.half_width for one in estimates) else " Intervals are left out for clarity."
    yield chart.finish("hit_ratio_by_backhaul", caption, figure, _rows(view, points, [hit_ratio, backhaul]))


def differences(view: View) -> Iterator[Chart]:
    point, baseline = view.point, view.point.baseline
    groups = [group for group in view.groups if point.difference(group, "hit_ratio")]
    if baseline is None or not groups:
        return
    figure = Figure((2 * chart.COLUMN_IN + 0.16, chart.rows_height_in(len(groups)) + 0.4), layout="constrained")
    rows: list[dict[str, Any]] = [view.about(group) | {"against": baseline.label} for group in groups]
    for axes, metric in zip(figure.subplots(1, 4, sharey=True), HEADLINE, strict=False):
        estimates = [point.difference(group, metric.name) for group in groups]
        unit, size = difference_unit(metric, baseline)
        axes.axvline(0, color=GREY, linewidth=0.7)
        _dots(axes, view.looks_of(groups), estimates, size)
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.set_xlabel(chart.axis_title(metric, unit), fontsize=7)
        axes.set_title("better →" if metric.better > 0 else "← better", fontsize=7, color=GREY, pad=2)
        for row, estimate in zip(rows, estimates, strict=True):
            row |= interval_columns(f"{metric.name}_diff", estimate)
    figure.supxlabel(f"Difference from {view.looks[baseline.label].name}", fontsize=8)
    caption = f"Differences from {baseline.name}{f' at {point.title}' if view.keys else ''}, paired by seed."
    if any(row["hit_ratio_diff_low"] is not None for row in rows):
        caption += " An interval that spans zero shows no clear difference."
    elif not all(group.exact for group in (baseline, *groups)):
        caption += " With one seed, any of them may be chance."
    yield chart.finish("differences", caption, figure, rows)


def _held(view: View, key: str | None) -> str:
    held = " ".join(f"{other}={show_value(view.point.swept[other])}" for other in view.keys if other != key)
    return f", at {held}" if held else ""


def _lines(view: View, points: Sequence[Point], metric: Metric) -> Lines:
    found = [{group.label: group.estimate(metric.name) for group in drawn(point)} for point in points]
    lines = {label: [estimates.get(label) for estimates in found] for label in view.looks}
    return {label: line for label, line in lines.items() if any(line)}


def _dots(axes: Axes, looks: Sequence[Look], estimates: Sequence[Estimate | None], size: float) -> None:
    mean, low, high = chart.arrays(estimates, size)
    axes.hlines(range(len(looks)), low, high, colors=[look.colour for look in looks], linewidth=1)
    for row, look in enumerate(looks):
        axes.plot(mean[row], row, **look.pen(joined=False), markersize=4.5)
    chart.name_rows(axes, looks)
    axes.grid(axis="x")


def _scale(axes: Axes, side: str, metric: Metric, estimates: Sequence[Estimate], size: float) -> None:
    """Logarithmic where the means span decades, and never into values that the metric cannot take."""
    means = [one.mean / size for one in estimates]
    axis = axes.xaxis if side == "x" else axes.yaxis
    if metric.unit and chart.spans_decades(means):
        top = max(one.high or one.mean for one in estimates) / size
        axes.set(**{f"{side}scale": "log", f"{side}lim": (min(means) / 1.6, top * 1.4)})
        chart.label_log(axis)
    elif metric.name != "utility":
        low, high = axes.get_xlim() if side == "x" else axes.get_ylim()
        high = high if metric.unit else min(high, 1.02)
        axes.set(**{f"{side}lim": (0 if metric.name == RUNTIME else max(low, -0.02 * high), high)})


def _rows(view: View, points: Sequence[Point], metrics: Sequence[Metric]) -> list[dict[str, Any]]:
    return [
        view.about(group, point)
        | {key: value for one in metrics for key, value in interval_columns(one.name, group.estimate(one.name)).items()}
        for point in points
        for group in drawn(point)
    ]
