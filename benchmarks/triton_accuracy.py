"""Simulated against measured times of Triton kernels on an H100. It needs Triton, and no GPU.

python benchmarks/triton_accuracy.py    # prints the tables of docs/triton.md, in a few minutes

It reads data/h100_triton.csv, and writes each configuration's two times beside it. The kernels
that are set aside (see corpus/README.md) are in another file, and are not looked at.
"""

import csv
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import warpsight
from warpsight.sim.params import parse_value

DATA = Path(__file__).parent / "data"
EXAMPLES = Path(__file__).parents[1] / "examples" / "with_triton"
TUNING = ("block", "num_")  # how the names start that an autotuner would choose


def simulated_us(kernel: str, spelt: str) -> float:
    params = {name: parse_value(text) for name, text in (p.split("=") for p in spelt.split())}
    target = kernel if kernel.startswith("triton-") else f"{EXAMPLES / kernel}.py:main"
    return warpsight.simulate(target, "h100", **params).time_us


def family_of(row: dict) -> str:
    return " ".join([row["kernel"], *(p for p in row["params"].split() if p.startswith("style"))])


def print_errors(rows: list[dict]) -> None:
    families = defaultdict(list)
    for row in rows:
        families[f"`{family_of(row)}`"].append(row)
    print("| Kernel | Configurations | Measured µs | Mean error | Lowest | Highest |")
    for name, own in {**families, "All": rows}.items():
        times = [row["measured_us"] for row in own]
        errors = [row["simulated_us"] / row["measured_us"] - 1 for row in own]
        figures = f"{fmean(map(abs, errors)):.1%} | {min(errors):+.0%} | {max(errors):+.0%}"
        print(f"| {name} | {len(own)} | {min(times):.1f} to {max(times):.0f} | {figures} |")


def print_choices(rows: list[dict]) -> None:
    """How much slower on the card the configuration is that simulates fastest, for each problem."""
    problems = defaultdict(list)
    for row in rows:
        fixed = [pair for pair in row["params"].split() if not pair.startswith(TUNING)]
        problems[" ".join([row["kernel"], *fixed])].append(row)
    for name, own in problems.items():
        chosen = min(own, key=lambda row: row["simulated_us"])
        loss = chosen["measured_us"] / min(row["measured_us"] for row in own) - 1
        print(f"{loss:6.1%} slower than the best of {len(own)}: {name}")


def main() -> None:
    with (DATA / "h100_triton.csv").open() as file:
        rows = [
            {
                "kernel": row["kernel"],
                "params": row["params"],
                "measured_us": float(row["time_us"]),
                "simulated_us": round(simulated_us(row["kernel"], row["params"]), 2),
            }
            for row in csv.DictReader(file)
        ]
    with (DATA / "h100_triton_simulated.csv").open("w") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    print_errors(rows)
    print_choices(rows)


if __name__ == "__main__":
    main()
