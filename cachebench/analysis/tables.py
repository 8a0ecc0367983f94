"""What the tables say. Every cell is plain text, which each format escapes in its own way."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from cachebench.analysis.grouping import NO_CLEAR_DIFFERENCE, Group, Point, verdict
from cachebench.analysis.metrics import HEADLINE, METRICS, RUNTIME, Metric
from cachebench.analysis.statistics import Estimate
from cachebench.results.result import Result

MISSING = "-"


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    numeric: bool = True
    """The columns after the first are aligned to the right."""


def shown_metrics(points: Sequence[Point]) -> list[Metric]:
    """The headline metrics, and satisfaction where there are ratings."""
    rated = any(group.sample("satisfaction") for point in points for group in point.groups.values())
    return [*HEADLINE[:-1], *[METRICS["satisfaction"]] * rated, HEADLINE[-1]]


def point_tables(
    points: Sequence[Point], metrics: Sequence[Metric], uncompared: Sequence[str] = ()
) -> list[list[Table]]:
    """For each point, the values and then the differences if there are any. A metric has one unit throughout."""
    groups = [group for point in points for group in point.groups.values()]
    units = {one: ("s", 1.0) if one.name == RUNTIME else one.unit_for(_largest(groups, one)) for one in metrics}
    compared = [metric for metric in metrics if metric.name not in (RUNTIME, *uncompared)]
    return [[_values(point, units), *filter(None, [_differences(point, compared)])] for point in points]


def _largest(groups: Sequence[Group], metric: Metric) -> float:
    return max((abs(one.mean) for group in groups if (one := group.estimate(metric.name))), default=0)


def describe_setting(runs: Sequence[Result]) -> str:
    workloads = (
        run.files["trace"].get("path") or "a table in memory" if "trace" in run.files else run.workload for run in runs
    )
    scenarios = " and ".join(dict.fromkeys(run.scenario for run in runs))
    return f"scenario {scenarios}, workload {' and '.join(dict.fromkeys(map(str, workloads)))}"


def legend(points: Sequence[Point]) -> list[str]:
    """What holds for all the tables."""
    groups = [group for point in points for group in point.groups.values() if group.finished]
    notes = ["* Modelled, not measured."]
    if any(len(group.finished) > 1 and not group.exact for group in groups):
        notes.append("± is the half-width of a 95% t interval over the seeds. Differences are paired by seed.")
    if any(group.exact for group in groups):
        notes.append(
            "Seeds 'any': nothing in the run is random, so it is exact for these requests and has no interval."
        )
    if any(len(group.finished) == 1 and not group.exact for group in groups):
        notes.append("One seed of a random run gives no interval, so its differences may be chance. Run more seeds.")
    if any(group.kind == "oracle" for point in points for group in point.groups.values()):
        notes.append("An oracle sees the future, so it cannot be deployed.")
    return notes


def _heading(metric: Metric, unit: str) -> str:
    return metric.title + "*" * metric.modelled + (f" ({unit})" if unit else "")


def _values(point: Point, units: Mapping[Metric, tuple[str, float]]) -> Table:
    groups = list(point.groups.values())
    columns = [["policy", *(group.name for group in groups)], ["seeds", *map(_seeds, groups)]]
    for metric, (unit, size) in units.items():
        estimates, largest = [group.estimate(metric.name) for group in groups], _largest(groups, metric)
        # Four figures for the largest value.
        decimals = max(0, 3 - math.floor(math.log10(largest / size))) if unit and largest else 4
        decimals = 2 if metric.name == RUNTIME else decimals
        columns.append([_heading(metric, unit), *(_figure(one, size, decimals) for one in estimates)])
    return Table(point.title, *_transposed(columns), notes=[line for group in groups for line in _remarks(group)])


def _seeds(group: Group) -> str:
    if group.failed:
        return f"{len(group.finished)} of {len(group.runs)}" if group.finished else "failed"
    return "any" if group.exact else str(len(group.runs))


def _remarks(group: Group) -> Iterator[str]:
    if training := next((run.training for run in group.finished if run.training), None):
        history = ["was trained beforehand"] * bool(training.get("trained_on") or training.get("weights"))
        history += ["did not learn during the run"] * bool(training.get("frozen"))
        yield from [f"{group.name} {', and '.join(history)}."] * bool(history)
    seeds: dict[str | None, list[str]] = {}
    for run in group.failed:
        seeds.setdefault(run.error, []).append(str(run.seed))
    for error, theirs in seeds.items():
        yield f"{group.name} failed on seed{'s' * (len(theirs) > 1)} {', '.join(theirs)}: {error}"


def _figure(estimate: Estimate | None, size: float, decimals: int, sign: str = "") -> str:
    if estimate is None:
        return MISSING
    mean = _number(estimate.mean / size, decimals, sign)
    return mean if estimate.half_width is None else f"{mean} ±{_number(estimate.half_width / size, decimals)}"


def _number(value: float, decimals: int, sign: str = "") -> str:
    """With more decimals where it would otherwise pass for zero."""
    if value and not round(value, decimals):
        decimals = min(-math.floor(math.log10(abs(value))), 9)
    return f"{value:{sign}z.{decimals}f}"


def _differences(point: Point, metrics: Sequence[Metric]) -> Table | None:
    baseline = point.baseline
    groups = [group for group in point.groups.values() if group is not baseline and group.finished]
    if baseline is None or not groups:
        return None
    title = f"{point.title}: against" if point.title else "Against"
    columns = [["policy", *(group.name for group in groups)]]
    for metric in metrics:
        unit, size = difference_unit(metric, baseline)
        cells = [_judged(point.difference(group, metric.name), metric, size) for group in groups]
        columns.append([_heading(metric, unit), *cells])
    shares = [_closed(point, group) for group in groups]
    columns.append(["closed", *shares])
    if point.reference:
        goal = f"to {point.reference.name}, which is a reference and need not be a bound"
    else:
        goal = "to its bound of 1, as no oracle here is ahead"
    notes = [f"Closed: the share of the distance in hit ratio {goal}."]
    notes += ["A share in brackets comes from no clear difference."] * any("(" in share for share in shares)
    for group in groups:
        unbeaten = [(one, metric) for metric in metrics if (one := point.unbeaten(group, metric.name))]
        if rivals := " or ".join(f"{metric.title} ({one.name})" for one, metric in unbeaten):
            notes.append(f"{group.name} is not clearly better than the best classic policy in {rivals}.")
        elif group.failed or baseline.failed:
            notes.append(f"{group.name} is not compared, because a run failed.")
        elif not group.same_requests(baseline):
            notes.append(f"{group.name} is not compared, because it met other requests than {baseline.name}.")
    return Table(f"{title} {baseline.name}, {point.reason}", *_transposed(columns), notes=notes)


def _closed(point: Point, group: Group) -> str:
    if (share := point.closed(group)) is None:
        return MISSING
    unclear = share and verdict(point.difference(group, "hit_ratio"), "hit_ratio") == NO_CLEAR_DIFFERENCE
    return f"({share:z.0%})" if unclear else f"{share:z.0%}"


def difference_unit(metric: Metric, baseline: Group) -> tuple[str, float]:
    """Percentage points for a ratio, and otherwise percent of the baseline's mean unless that is zero."""
    if not metric.unit:
        return "points", 0.01
    base = baseline.estimate(metric.name)
    return ("%", abs(base.mean) / 100) if base and base.mean else (metric.unit, 1.0)


def _judged(difference: Estimate | None, metric: Metric, size: float) -> str:
    word = verdict(difference, metric.name)
    if word == NO_CLEAR_DIFFERENCE:
        return word
    return " ".join(filter(None, (_figure(difference, size, 1 if metric.unit else 2, "+"), word)))


def _transposed(columns: Sequence[Sequence[str]]) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
    header, *rows = zip(*columns, strict=True)
    return header, rows
