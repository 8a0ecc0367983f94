"""Runs every built-in policy on every workload, and writes docs/leaderboard.md and its figure."""

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from benchmarks.studies import DOCS, GENERATED, SEEDS, TRACES, arguments, cell, command, study, table
from cachebench.config.registry import CONF
from cachebench.reporting.style import COLOURS, GREY, SETTINGS

POLICIES = sorted(file.stem for file in (CONF / "policy").glob("*.yaml"))
BUDGETS = [0, 0.1, 2]
KINDS = {"predictive": COLOURS[0], "classic": COLOURS[1], "oracle": GREY}

INTRODUCTION = f"""\
# Leaderboard

`python -m benchmarks.leaderboard{{flags}}` writes this page.

Every policy has its defaults, and is run on seeds {SEEDS[0]} to {SEEDS[-1]}. ± is the half-width of a 95% t interval,
not corrected for the number of rows. Delay, energy and utility are [modelled](scenarios.md), and utility's zero is a
network with no caches and no queues. An oracle sees the future.

{{traces}}

![Utility of each policy on each workload](leaderboard.svg)

The line marks the best classic policy. Each policy's page says what its defaults were chosen on."""
WITHOUT_TRACES = """\
No figures are published for real traces. `--traces` adds them, in some hours, if `CACHEBENCH_DATA` names
[their folder](architecture.md#working-on-it)."""
WITH_TRACES = """\
Traces are scored on their second half, and `ideal`, which needs a generator's true rates, has no row for them. They are
from GroupLens (Harper and Konstan, 2015), the Internet Traffic Archive (Dumoulin; Arlitt and Williamson) and JODIE
(Kumar, Zhang and Leskovec, 2019)."""


def best_classic(point, metric):
    return max((group for group in point.groups.values() if group.kind == "classic"), key=lambda g: g.mean(metric))


def ranking(workload, point):
    classic = best_classic(point, "utility")
    delays = {"download_delay_mean_s": "Download delay (s)"}
    if classic.estimate("task_delay_mean_s"):
        delays["task_delay_mean_s"] = "Task delay (s)"
    ratios = {"hit_ratio": "Hit ratio"}
    if classic.estimate("satisfaction"):
        ratios["satisfaction"] = "Satisfaction"
    rows = [
        [
            f"`{group.label}`" + " (oracle)" * (group.kind == "oracle"),
            cell(group.estimate("utility"), 4),
            "" if group is classic else cell(group.difference(classic, "utility"), 4, sign="+"),
            *(cell(group.estimate(name), 4) for name in ratios),
            cell(group.estimate("backhaul_bytes"), 1, 1e9),
            *(cell(group.estimate(name)) for name in delays),
            cell(group.estimate("energy_j"), 1, 1e3),
        ]
        for group in sorted(point.groups.values(), key=lambda group: -group.mean("utility"))
    ]
    header = ["Policy", "Utility", f"Paired, against `{classic.label}`", *ratios.values(), "Backhaul (GB)"]
    return f"## {workload}\n\n`{command(workload)}`\n\n" + table([*header, *delays.values(), "Energy (kJ)"], rows)


def duels(points, label):
    """One policy against its nearest rivals, where there are several seeds to pair."""
    rows = []
    for workload in GENERATED:
        groups, classic = points[workload].groups, best_classic(points[workload], "utility")
        gain, room = (groups[one].difference(classic, "utility").mean for one in (label, "ideal"))
        rivals = [groups[label].difference(groups[one], "utility") for one in ("decay", "gbdt", "minlp")]
        rows.append([workload, *(cell(one, 4, sign="+") for one in rivals), f"{gain / room:.0%}"])
    header = ["Workload", "Against `decay`", "`gbdt`", "`minlp`", "Closed from the best classic policy to `ideal`"]
    return f"## `{label}` beside its rivals\n\nPaired differences in utility.\n\n{table(header, rows)}"


def allowances(args, points):
    def both(group):
        return f"{cell(group.estimate('hit_ratio'), 4)}, {group.mean('backhaul_bytes') / 1e9:.1f} GB"

    rows = []
    for workload in TRACES:
        labels = ["tgn_ddpg", "decay"]
        swept = study(args, "allowances", workload, labels, energy_weight=0, prefetch_budget=BUDGETS).points
        rows += [[workload, f"`{label}`", *(both(point.groups[label]) for point in swept)] for label in labels]
        classic = best_classic(points[workload], "hit_ratio")
        rows.append([workload, f"`{classic.label}`, the best classic", *[both(classic)] * len(BUDGETS)])
    header = ["Trace", "Policy", *(f"`prefetch_budget={budget}`" for budget in BUDGETS)]
    return f"## What an allowance buys\n\nHit ratio and backhaul, with `energy_weight=0`.\n\n{table(header, rows)}"


def draw(points, path):
    first = next(iter(points.values())).groups
    labels = sorted(first, key=lambda label: first[label].mean("utility"))
    figure = Figure((9, 0.9 + 0.15 * len(labels)), layout="constrained")
    for axes, (workload, point) in zip(figure.subplots(1, len(points), sharey=True), points.items(), strict=True):
        for label, group in point.groups.items():
            utility, colour = group.estimate("utility"), KINDS[group.kind]
            face = "white" if group.kind == "oracle" else colour
            axes.errorbar(utility.mean, labels.index(label), xerr=utility.half_width, fmt="o", color=colour, mfc=face)
        axes.axvline(best_classic(point, "utility").mean("utility"), color=KINDS["classic"], linewidth=0.5)
        axes.set(title=workload, yticks=range(len(labels)), yticklabels=labels, ylim=(-0.7, len(labels) - 0.3))
        axes.set_xlabel("Utility (modelled)")
        axes.grid(axis="y")
    marks = [Line2D([], [], ls="", marker="o", color=c, mfc="white" if k == "oracle" else c) for k, c in KINDS.items()]
    figure.legend(marks, KINDS, loc="outside lower center", ncols=len(KINDS))
    figure.savefig(path, metadata={"Date": None})


def main():
    parser = arguments(__doc__)
    parser.add_argument("--traces", action="store_true", help="also runs the real traces")
    args = parser.parse_args()
    points = {workload: study(args, "leaderboard", workload, POLICIES).points[0] for workload in GENERATED}
    sections = [duels(points, "tgn_ddpg")]
    if args.traces:
        on_traces = [policy for policy in POLICIES if policy != "ideal"]
        points |= {workload: study(args, "leaderboard", workload, on_traces).points[0] for workload in TRACES}
        sections.append(allowances(args, points))
    sections += map(ranking, points, points.values())
    introduction = INTRODUCTION.format(
        flags=" --traces" * args.traces, traces=WITH_TRACES if args.traces else WITHOUT_TRACES
    )
    (DOCS / "leaderboard.md").write_text("\n\n".join([introduction, *sections]) + "\n", encoding="utf-8")
    with matplotlib.rc_context(SETTINGS):
        draw(points, DOCS / "leaderboard.svg")


if __name__ == "__main__":
    main()
