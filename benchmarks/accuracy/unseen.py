"""The model against the corpus's open TIRx kernels, which it was not built on."""

import csv
import runpy
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

import warpsight
from warpsight.cli.options import parse_params

BENCHMARKS = Path(__file__).parents[1]
CORPUS = runpy.run_path(str(BENCHMARKS / "corpus/configurations.py"))
KERNELS = sorted(set(CORPUS["UNSEEN"]) - CORPUS["SET_ASIDE"])


def _errors(file: str, known: dict[str, str]) -> tuple[float, float]:
    build = runpy.run_path(file)["build"]
    run = warpsight.simulate(build, "h100", **parse_params(known["params"].split()))
    return run.cycles / float(known["cycles"]) - 1, run.time_us / float(known["time_us"]) - 1


def tables() -> list[str]:
    with (BENCHMARKS / "data/h100_corpus.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["kernel"] in KERNELS]
    files = (CORPUS["target"](row["kernel"]).removesuffix(":build") for row in rows)
    errors = np.array(Parallel(-1)(map(delayed(_errors), files, rows)))
    groups = {f"`{name}`": [row["kernel"] == name for row in rows] for name in KERNELS}
    lines = ["| Error, mean (worst) | Configurations | Cycles | Time |", "|---|--:|--:|--:|"]
    for name, chosen in (groups | {"**All**": [True] * len(rows)}).items():
        columns = errors[chosen].T
        cells = (f"{abs(each).mean():.1%} ({each[abs(each).argmax()]:+.0%})" for each in columns)
        lines.append(f"| {name} | {sum(chosen)} | {' | '.join(cells)} |")
    return lines
