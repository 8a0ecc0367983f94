"""Runs both patented policies without each of their parts, and writes docs/ablations.md."""

from benchmarks.studies import DOCS, SEEDS, arguments, cell, command, study, table
from cachebench.analysis.metrics import METRICS

DDPG = {"DDPG's training": {"placer.train": False}, "DDPG, with the MINLP solver in its place": {"placer": "minlp"}}
TGN_DDPG = {
    "user groups": {"predictor.groups": False},
    "virtual edges": {"predictor.virtual_edges": False},
    "freshness": {"predictor.freshness_gate": False, "predictor.freshness_weights": False},
    "the feature decoder": {"predictor.decoder": False},
    **DDPG,
    "the head (our addition)": {"predictor.head": False, "predictor.min_requests": 32},
}
RPSA = {
    "the FM": {"scorer.clicks": False},
    "the tensor": {"predictor.ratings": False},
    "the decay": {"predictor.repeat_decay": 1},
}
# Each is judged by what it is built to raise.
STUDIES = [
    ("tgn_ddpg", "vehicular", "utility", TGN_DDPG),
    ("tgn_ddpg", "fog", "utility", DDPG),
    ("rpsa", "fog", "satisfaction", RPSA),
]
VERDICTS = {-1: "helps", 0: "does not clearly help", 1: "does not help: it is better without"}

INTRODUCTION = f"""\
# Ablations

`python -m benchmarks.ablations` writes this page. Each row takes one part out of a policy. The changes are paired over
seeds {SEEDS[0]} to {SEEDS[-1]}, with the half-width of a 95% t interval. A part helps if the policy's own goal is
clearly lower without it."""


def section(args, policy, workload, goal, parts):
    variants = {part: {"policy": policy, **overrides} for part, overrides in parts.items()}
    groups = study(args, f"ablations-{policy}", workload, [policy, variants], against=policy).points[0].groups
    columns = {goal: (4, 1.0), "hit_ratio": (4, 1.0), "backhaul_bytes": (2, 1e9)}
    rows = [["nothing", "", *(cell(groups[policy].estimate(name), *style) for name, style in columns.items()), ""]]
    for part, overrides in parts.items():
        changes = {name: groups[part].difference(groups[policy], name) for name in columns}
        words = " ".join(f"{key}={value}".lower() for key, value in overrides.items())
        cells = [cell(changes[name], *style, sign="+") for name, style in columns.items()]
        rows.append([part, f"`{words}`", *cells, VERDICTS[changes[goal].sign]])
    header = ["Without", "Override", METRICS[goal].title.capitalize(), "Hit ratio", "Backhaul (GB)", "The part"]
    return f"## {policy} in {workload}\n\n`{command(workload)}`\n\n{table(header, rows)}"


def main():
    args = arguments(__doc__).parse_args()
    sections = [section(args, *one) for one in STUDIES]
    (DOCS / "ablations.md").write_text("\n\n".join([INTRODUCTION, *sections]) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
