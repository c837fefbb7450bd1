"""The tables that hold the model against published B200 times, and the fit of its parameters."""

import numpy as np
from results import (
    DATA,
    Row,
    known,
    mean_and_worst,
    read,
    seen_on_b200,
    set_aside_on_b200,
    simulate,
)

from warpsight.kernels.upstream.registry import published_times
from warpsight.sim.gpu import load_gpu

FITTED = ("launch_overhead", "tmem_cold_start", "clock_droop", "clock_droop_bf16")
NUDGE = 0.1  # of a parameter's value, to learn how each time depends on it
ROBUST_TO = 0.05  # a larger error counts by its size and not by its square


def fit() -> dict[str, float]:
    """One Gauss-Newton step from the present values. Times are nearly linear in them."""
    rows = [row for name in ("b200", "short") for row in known(name) if row.use == "fit"]
    gpu = load_gpu("b200")

    def errors(**settings: float) -> np.ndarray:
        return np.array([row.error for row in simulate(rows, **settings)])

    now = errors()
    slopes = np.array([errors(**{name: gpu[name] * (1 + NUDGE)}) - now for name in FITTED]).T
    weights = np.maximum(abs(now), ROBUST_TO) ** -0.5
    steps = np.linalg.lstsq(slopes * weights[:, None], -now * weights)[0]
    return {name: gpu[name] * (1 + NUDGE * step) for name, step in zip(FITTED, steps, strict=True)}


def unfitted_kernels() -> dict[str, list[Row]]:
    """From the rows that `breadth.py` keeps, one for each kernel of tirx-kernels."""
    rows = [
        Row("registry", "b200", row["name"], row["config"], published)._replace(
            time_us=float(row["time_us"]), has_mmas=row["has_mmas"] == "True"
        )
        for row in read(DATA / "registry_times.csv")
        if row["time_us"] and (published := published_times(row["name"]).get(row["config"]))
    ]
    seen, aside = seen_on_b200(), set_aside_on_b200()
    return {
        "Never seen": [row for row in rows if row.kernel not in seen],
        "Set aside from the fit": [row for row in rows if row.kernel in seen & aside],
    }


def kernels_table() -> list[str]:
    lines = ["| Error in time | Kernels | Median | Mean (worst) |", "|---|--:|--:|--:|"]
    for name, rows in unfitted_kernels().items():
        errors = [row.error for row in rows]
        median = np.median(np.abs(errors))
        lines.append(f"| {name} | {len(rows)} | {median:.1%} | {mean_and_worst(errors)} |")
    return lines


def sizes_table(rows: list[Row]) -> list[str]:
    groups = {
        "`gemm` and `fa4`, sizes held out": ("b200", "validate"),
        "`gemm` and `fa4`, sizes fitted": ("b200", "fit"),
        "Short kernels, fitted": ("short", "fit"),
    }
    lines = ["| Error in time, mean (worst) | Configurations | Warpsight | A roofline |"]
    lines += ["|---|--:|--:|--:|"]
    for name, key in groups.items():
        own = [row for row in rows if (row.set, row.use) == key]
        baseline = mean_and_worst(row.roofline_us / row.known_us - 1 for row in own)
        ours = mean_and_worst(row.error for row in own)
        lines.append(f"| {name} | {len(own)} | {ours} | {baseline} |")
    return lines


def ladder_table(rows: list[Row]) -> list[str]:
    lines = ["| At 4096³ | From the | Published, µs | Simulated, µs | Difference |"]
    lines += ["|---|---|--:|--:|--:|"]
    ladder = [row for row in rows if row.set == "ladder"]
    for row in ladder:
        if row.params.startswith("M=4096"):
            title = " ".join([row.kernel, *row.params.split()[3:]])
            times = f"{row.known_us:.0f} | {row.time_us:.0f}"
            lines.append(f"| `{title}` | {row.use} | {times} | {row.error:+.0%} |")
    course = [row.error for row in ladder if row.use == "course"]
    summary = (
        f"Over all {len(course)} of the course's times, from 2048³ to 8192³, the mean error is"
    )
    return [*lines, "", f"{summary} {mean_and_worst(course)}."]
