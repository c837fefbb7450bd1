"""The tables that hold the model against our own H100 and H200 measurements."""

from collections import defaultdict
from itertools import combinations
from statistics import fmean

from results import DATA, Row, mean_and_worst, read

import warpsight
from warpsight.cli.options import parse_params
from warpsight.sim.analysis.stalls.diagnosis import diagnose

TUNING = ("block", "num_", "tile", "stages", "cluster", "persistent", "threads", "box", "style")
DISTINCT = 1.05  # the card ranks two configurations if they differ by this much
HEAD = [
    "| Error, mean (worst) | Configurations | Cycles | Time | Time by a roofline |",
    "|---|--:|--:|--:|--:|",
]


def _line(name: str, rows: list[Row]) -> str:
    cycles = mean_and_worst(row.cycles / row.known_cycles - 1 for row in rows)
    time = mean_and_worst(row.error for row in rows)
    baseline = mean_and_worst(row.roofline_us / row.known_us - 1 for row in rows)
    return f"| {name} | {len(rows)} | {cycles} | {time} | {baseline} |"


def ranked_alike(rows: list[Row]) -> list[bool]:
    """For each pair of ways to solve one problem that the card tells apart."""
    problems = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.known_us):
        fixed = (pair for pair in row.params.split() if not pair.startswith(TUNING))
        problems[row.set, row.kernel, *fixed].append(row)
    pairs = (pair for own in problems.values() for pair in combinations(own, 2))
    return [b.time_us > a.time_us for a, b in pairs if b.known_us > DISTINCT * a.known_us]


def corpus_table(rows: list[Row]) -> list[str]:
    cold = [row for row in rows if row.set in ("corpus", "triton")]
    kernels = defaultdict(list)
    for row in cold:
        language = "Triton" if row.set == "triton" else "TIRx"
        kernels[f"`{row.kernel}`, {language}"].append(row)
    warm, agree = [row for row in rows if row.set == "warm"], ranked_alike(cold)
    return [
        *HEAD,
        *(_line(name, own) for name, own in kernels.items()),
        _line("**All**", cold),
        _line("TIRx kernels under 100 µs, with `--warm`", warm),
        "",
        "Take two configurations that solve the same problem, and differ by over 5% on the card.",
        f"The model puts {sum(agree)} of {len(agree)} such pairs in the card's order.",
    ]


def drawn_table(rows: list[Row]) -> list[str]:
    sets = {"H100": "drawn", "H200": "h200"}
    return HEAD + [_line(chip, [r for r in rows if r.set == name]) for chip, name in sets.items()]


def waiting_table() -> list[str]:
    lines = ["| Share of time waiting | Role | Measured | Simulated |", "|---|---|--:|--:|"]
    for row in read(DATA / "h100_waiting.csv"):
        run = warpsight.simulate(row["kernel"], "h100", **parse_params(row["params"].split()))
        roles = (role for role in diagnose(run).roles if role.name.startswith(row["role"]))
        shares = f"{float(row['waiting']):.0%} | {fmean(role.waiting for role in roles):.0%}"
        title = f"{row['kernel']} {row['params']}".strip()
        lines.append(f"| `{title}` | {row['role']} | {shares} |")
    return lines
