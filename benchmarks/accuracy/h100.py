"""The model against our own H100 and H200 measurements."""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
from joblib import Parallel, delayed

import warpsight
from warpsight.cli.options import parse_params
from warpsight.jobs.replay import replay
from warpsight.kernels.catalogue import CATALOGUE
from warpsight.kernels.recordings import RECORDINGS
from warpsight.sim.analysis.compare.comparison import waiting_shares

DATA = Path(__file__).parents[1] / "data"
SWEEP, DRAWN, DRAWN_ON_H200 = "h100.csv", "h100_drawn.csv", "h200_drawn.csv"
# Two fitted parameters come from the first two, and `calibrate` times the others for the clock.
USED = {
    ("hopper-attention", ""),
    ("hopper-gemm", "M=1024 N=1024 K=1024 cluster=1"),
    *(("hopper-gemm", params) for params in ("", "dtype=bf16", "stages=2")),
}
RING = ("stages", "tile_m", "tile_n")
DISTINCT = 1.05  # the card ranks two configurations if they differ by this much


@dataclass
class Row:
    file: str
    kernel: str
    typed: str
    params: dict
    measured: tuple[float, float]  # cycles, µs
    simulated: tuple[float, float]
    at_peak: tuple[float, float]  # the trivial baseline: FLOPs at the peak rate and clock

    @property
    def fitted(self) -> bool:
        return (self.kernel, self.typed) in USED

    def errors(self, figures: tuple[float, float]) -> np.ndarray:
        return np.divide(figures, self.measured) - 1


def _simulate(file: str, known: dict[str, str]) -> Row:
    entry = CATALOGUE[known["kernel"]]
    params = entry.complete(parse_params(known["params"].split()))
    # Traced here, because a child process for each would take several times as long.
    run = warpsight.simulate(resolve_name(entry.factory), file[:4], **params)
    rate = run.gpu["tensor_rate"] if run.flops else 2 * run.gpu["fma_rate"]
    ideal = run.useful_flops / rate / run.gpu["sm_count"]
    measured = float(known["cycles"]), float(known["time_us"])
    at_peak = ideal, ideal / run.gpu["clock_max"]
    simulated = run.cycles, run.time_us
    return Row(file, entry.name, known["params"], params, measured, simulated, at_peak)


def simulate_rows() -> list[Row]:
    return Parallel(-1)(
        delayed(_simulate)(file, known)
        for file in (SWEEP, DRAWN, DRAWN_ON_H200)
        for known in csv.DictReader((DATA / file).read_text(encoding="utf-8").splitlines())
    )


def ranked_alike(rows: list[Row]) -> tuple[int, int]:
    """Of the pairs that differ only in stages or tile and that the card tells apart, how many."""
    agree = []
    for pair in combinations(rows, 2):
        a, b = sorted(pair, key=lambda row: row.measured[1])
        comparable = (a.file, a.kernel) == (b.file, b.kernel) and all(
            a.params[name] == b.params[name] for name in a.params if name not in RING
        )
        if comparable and b.measured[1] > DISTINCT * a.measured[1]:
            agree.append(b.simulated[1] > a.simulated[1])
    return sum(agree), len(agree)


GROUPS: dict[str, Callable[[Row], bool]] = {
    "**H100, drawn at random**": lambda row: row.file == DRAWN,
    "H200, drawn at random": lambda row: row.file == DRAWN_ON_H200,
    "**H100, the sweep**": lambda row: row.file == SWEEP and row.kernel.startswith("hopper"),
    "Its `hopper-gemm`": lambda row: (row.file, row.kernel) == (SWEEP, "hopper-gemm"),
    "Its `hopper-attention`": lambda row: (row.file, row.kernel) == (SWEEP, "hopper-attention"),
    "SIMT at 1024³": lambda row: row.kernel.startswith("simt") and row.params["M"] == 1024,
    "SIMT at 96×160": lambda row: row.kernel.startswith("simt") and row.params["M"] != 1024,
}


def tables(rows: list[Row]) -> list[str]:
    unfitted = [row for row in rows if not row.fitted]
    lines = [
        "| Error, mean (worst) | Configurations | Cycles | Time | FLOPs at peak: cycles | time |"
    ]
    lines += ["|---|--:|--:|--:|--:|--:|"]
    for name, belongs in GROUPS.items():
        group = list(filter(belongs, unfitted))
        errors = np.abs([[*r.errors(r.simulated), *r.errors(r.at_peak)] for r in group])
        cells = (f"{column.mean():.1%} ({column.max():.0%})" for column in errors.T)
        lines.append(f"| {name} | {len(group)} | {' | '.join(cells)} |")

    hopper = [row for row in rows if row.kernel.startswith("hopper") and row.file != DRAWN_ON_H200]
    lines += [
        "",
        "Of the pairs that differ only in stages or tile, and by more than 5% on the card,",
    ]
    lines += ["the model ranks {} of {} as the card does.".format(*ranked_alike(hopper))]
    lines += ["", "| The worst on the H100 | Measured cycles | Error |", "|---|--:|--:|"]
    for row in sorted(hopper, key=lambda row: -abs(row.errors(row.simulated)[0]))[:5]:
        error = row.errors(row.simulated)[0]
        lines.append(f"| `{row.kernel} {row.typed}` | {row.measured[0]:,.0f} | {error:+.0%} |")

    lines += ["", "| Share of time waiting | Role | Measured | Simulated |", "|---|---|--:|--:|"]
    recordings = [warpsight.load(name) for name in RECORDINGS]
    replays = Parallel(-1)(map(delayed(replay), recordings))
    for name, recording, simulation in zip(RECORDINGS, recordings, replays, strict=True):
        for role, (measured, simulated) in waiting_shares(recording, simulation).items():
            lines.append(f"| `{name}` | {role} | {measured:.0%} | {simulated:.0%} |")
    return lines
