"""The configurations whose real times are known, and the file that keeps their simulated ones."""

import csv
import random
import runpy
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from joblib import Parallel, delayed

import warpsight
from warpsight.cli.options import parse_params
from warpsight.kernels.published import TIMES
from warpsight.kernels.upstream.registry import published_times, registry
from warpsight.sim.analysis.stalls.diagnosis import diagnose
from warpsight.sim.hardware.memory import size_of

ROOT = Path(__file__).parents[2]
DATA = ROOT / "benchmarks/data"
KEPT = DATA / "simulated.csv"
CORPUS = runpy.run_path(str(ROOT / "benchmarks/corpus/configurations.py"))
# By the name of each set: its GPU and its file.
FILES = {
    "aside": ("h100", DATA / "h100_corpus_set_aside.csv"),
    "aside-triton": ("h100", DATA / "h100_triton_set_aside.csv"),
    "h200-aside": ("h200", DATA / "h200_corpus_set_aside.csv"),
    "h200-aside-triton": ("h200", DATA / "h200_triton_set_aside.csv"),
    "corpus": ("h100", DATA / "h100_corpus.csv"),
    "warm": ("h100", DATA / "h100_corpus.csv"),
    "triton": ("h100", DATA / "h100_triton.csv"),
    "drawn": ("h100", DATA / "h100_drawn.csv"),
    "shapes": ("h100", DATA / "h100_shapes.csv"),
    "h200": ("h200", DATA / "h200_drawn.csv"),
    "b200": ("b200", TIMES),
    "ladder": ("b200", DATA / "b200_ladder.csv"),
}
SETS = (*FILES, "short")
WITH_COUNTERS = ("aside", "aside-triton", "corpus", "triton")  # of Nsight Compute
SHORT_US = 12  # the published configurations from which the cost of a launch is fitted
LONGEST_WARM_US = 100  # in a longer kernel, what L2 holds at the start hardly matters


class Row(NamedTuple):
    set: str
    gpu: str
    kernel: str
    params: str
    known_us: float
    known_cycles: float = 0  # if they were measured
    use: str = ""  # "fit" or "validate"; or for the ladder, who published it
    time_us: float = 0
    cycles: int = 0
    roofline_us: float = 0  # the baseline: its FLOPs or its tensors' bytes, at the peak rate
    has_mmas: bool = False
    bottleneck: str = ""

    @property
    def error(self) -> float:
        return self.time_us / self.known_us - 1

    @property
    def target(self) -> str:
        if self.language == "Triton" and not self.kernel.startswith("triton-"):
            return f"{ROOT / 'examples/with_triton' / self.kernel}.py:main"
        return self.kernel if self.gpu == "b200" else CORPUS["target"](self.kernel)

    @property
    def language(self) -> str:
        return "Triton" if self.set.endswith("triton") else "TIRx"


def read(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def set_aside_on_b200() -> set[str]:
    """Half of the kernels that have published times, but for `gemm` and `fa4`."""
    names = {name for name in registry() if published_times(name)}
    others = sorted(names - {"fp16_bf16_gemm", "flash_attention4"})
    return set(random.Random(0).sample(others, len(others) // 2))


def seen_on_b200() -> set[str]:
    return set((DATA / "registry_seen.txt").read_text("utf-8").split())


def known(name: str) -> Iterator[Row]:
    if name == "short":
        for kernel in sorted(seen_on_b200() - set_aside_on_b200()):
            for label, time_us in published_times(kernel).items():
                if time_us < SHORT_US and kernel != "fp16_bf16_gemm":
                    yield Row(name, "b200", kernel, f"config={label}", round(time_us, 2), use="fit")
        return
    (gpu, path), prefix = FILES[name], "warm_" * (name == "warm")
    for row in read(path):
        figures = float(row[f"{prefix}time_us"]), float(row.get(f"{prefix}cycles", 0))
        if name != "warm" or figures[0] < LONGEST_WARM_US:
            yield Row(name, gpu, row["kernel"], row["params"], *figures, row.get("use", ""))


def run_of(row: Row, settings: Mapping[str, float]) -> warpsight.Run:
    params = parse_params(row.params.split())
    return warpsight.simulate(row.target, row.gpu, settings=settings, **params)


def simulated(row: Row, settings: Mapping[str, float]) -> Row:
    is_warm = row.set == "warm" or row.use == "course"
    run = run_of(row, {**settings, "l2_warm": int(is_warm)})
    gpu, size = run.gpu, sum(size_of(tensor) for tensor in run.tensors.values() if tensor.shape)
    rate = gpu["tensor_rate"] if run.flops else 2 * gpu["fma_rate"]
    flops = run.useful_flops or run.flops or 0
    at_peak = flops / (rate * gpu["sm_count"] * gpu["clock_max"]), size / gpu["hbm_bandwidth"] / 1e6
    return row._replace(
        time_us=round(run.time_us, 3),
        cycles=run.cycles,
        roofline_us=round(max(at_peak), 3),
        has_mmas=bool(run.flops),
        bottleneck=(diagnose(run).bottleneck or "") if row.set in WITH_COUNTERS else "",
    )


def simulate(rows: Iterable[Row], **settings: float) -> list[Row]:
    return Parallel(-1)(delayed(simulated)(row, settings) for row in rows)


def kept() -> list[Row]:
    return [msgspec.convert([*row.values()], Row, strict=False) for row in read(KEPT)]


def keep(rows: list[Row]) -> None:
    """In place of the earlier rows of their sets."""
    others = [row for row in kept() if row.set not in {each.set for each in rows}]
    ordered = sorted([*others, *rows], key=lambda row: SETS.index(row.set))
    with KEPT.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([Row._fields, *ordered])


def mean_and_worst(errors: Iterable[float]) -> str:
    each = np.array([*errors])
    return f"{abs(each).mean():.1%} ({each[abs(each).argmax()]:+.0%})"
