"""The tables that hold the model against our own H100 and H200 measurements."""

from collections import Counter, defaultdict
from itertools import combinations
from statistics import fmean

from results import DATA, FILES, WITH_COUNTERS, Row, mean_and_worst, read

import warpsight
from warpsight.cli.options import parse_params
from warpsight.sim.analysis.stalls.diagnosis import diagnose

TUNING = ("block", "num_", "tile", "stages", "cluster", "persistent", "threads", "box", "style")
TUNING += ("warps", "width")
DISTINCT = 1.05  # the card ranks two configurations if they differ by this much
SATURATED, NEARLY_IDLE = 75, 50  # percent of a unit's peak. Between them, counters decide nothing
# Each unit's counters, and the bottlenecks that blame it. Stores go under the name of the epilogue.
UNITS = {
    "Busy tensor cores": (["tensor_percent"], {"tensor core", "narrow MMAs"}),
    "A busy L2 or HBM": (
        ["l2_percent", "hbm_percent"],
        {"load bandwidth", "epilogue", "uncoalesced accesses"},
    ),
    "A busy L1 or shared memory": (["l1_percent"], {"shared memory", "uncoalesced accesses"}),
}
IDLE, AT_A_LIMIT = "No unit near its limit", {"tensor core", "load bandwidth", "shared memory"}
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


def of_sets(rows: list[Row], *names: str) -> list[Row]:
    return [row for row in rows if row.set in names]


def _by_kernel(rows: list[Row], *more: str) -> list[str]:
    kernels, agree = defaultdict(list), ranked_alike(rows)
    for row in rows:
        kernels[f"`{row.kernel}`, {row.language}"].append(row)
    return [
        *HEAD,
        *(_line(name, own) for name, own in kernels.items()),
        _line("**All**", rows),
        *more,
        "",
        "Take two configurations that solve the same problem, and differ by over 5% on the H100.",
        f"The model puts {sum(agree)} of {len(agree)} such pairs in the card's order.",
    ]


def aside_table(rows: list[Row]) -> list[str]:
    on_h200 = of_sets(rows, "h200-aside", "h200-aside-triton")
    return _by_kernel(of_sets(rows, "aside", "aside-triton"), _line("All, on an H200", on_h200))


def corpus_table(rows: list[Row]) -> list[str]:
    warm = _line("TIRx kernels under 100 µs, with `--warm`", of_sets(rows, "warm"))
    return _by_kernel(of_sets(rows, "corpus", "triton"), warm)


def drawn_table(rows: list[Row]) -> list[str]:
    sets = {"Drawn, H100": "drawn", "Drawn, H200": "h200", "Ragged shapes, H100": "shapes"}
    return HEAD + [_line(title, of_sets(rows, name)) for title, name in sets.items()]


def bottleneck_table(rows: list[Row]) -> list[str]:
    """What Warpsight names as the limit, against the unit that the card's counters find busiest."""
    named = {(row.set, row.kernel, row.params): row.bottleneck for row in rows}
    found: dict[str, list[str]] = {unit: [] for unit in (*UNITS, IDLE)}
    for name in WITH_COUNTERS:
        for row in read(FILES[name][1]):
            busy = {unit: max(float(row[c]) for c in UNITS[unit][0]) for unit in UNITS}
            unit = max(busy, key=busy.__getitem__)
            if not NEARLY_IDLE < busy[unit] < SATURATED:
                bottleneck = named[name, row["kernel"], row["params"]]
                found[unit if busy[unit] >= SATURATED else IDLE].append(bottleneck)
    lines = ["| The counters show | Configurations | Warpsight agrees | Or else it names |"]
    lines += ["|---|--:|--:|---|"]
    for unit, names in found.items():
        others = Counter(name for name in names if not _agrees(unit, name))
        instead = ", ".join(f"{name} ({count})" for name, count in others.most_common())
        lines.append(f"| {unit} | {len(names)} | {len(names) - others.total()} | {instead} |")
    return lines


def _agrees(unit: str, bottleneck: str) -> bool:
    return bottleneck not in AT_A_LIMIT if unit == IDLE else bottleneck in UNITS[unit][1]


def waiting_table() -> list[str]:
    lines = ["| Share of time waiting | Role | Measured | Simulated |", "|---|---|--:|--:|"]
    for row in read(DATA / "h100_waiting.csv"):
        run = warpsight.simulate(row["kernel"], "h100", **parse_params(row["params"].split()))
        roles = (role for role in diagnose(run).roles if role.name.startswith(row["role"]))
        shares = f"{float(row['waiting']):.0%} | {fmean(role.waiting for role in roles):.0%}"
        title = f"{row['kernel']} {row['params']}".strip()
        lines.append(f"| `{title}` | {row['role']} | {shares} |")
    return lines
