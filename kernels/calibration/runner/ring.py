"""Launching the ring benchmark on a pattern of tiles, and summing up its clocks."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from warpsight.kernels.calibration.runner.bench import (
    LAUNCHES,
    POOL_BYTES,
    PROMOTE_128B,
    Bench,
    Row,
    box_map,
    upload,
)
from warpsight.kernels.calibration.runner.layout import (
    ASKED,
    ISSUED,
    LANDED,
    MAX_SMS,
    MAX_STAGES,
    MAX_STEPS,
    RING_ROWS,
    ROW_BYTES,
    ROW_COLUMNS,
)

Tiles = dict[int, Any]  # by SM: the tile of each step or, in two rows, those of `a` and of `b`


@dataclass(frozen=True)
class Shape:
    """Tiles are numbered along a matrix's rows first, as a GEMM's k-steps are."""

    a_rows: int
    b_rows: int = 0
    stages: int = 1
    think: int = 0
    multiply: bool = False
    pitch: int = 8192  # bytes from row to row; ROW_BYTES makes each box contiguous
    promotion: int = PROMOTE_128B

    @property
    def stage_bytes(self) -> int:
        return (self.a_rows + self.b_rows) * ROW_BYTES


def schedule_of(shape: Shape, tiles: Tiles) -> tuple[Any, Any]:
    """The kernel's `lengths` and `corners`."""
    if shape.stages > MAX_STAGES or shape.stages * shape.stage_bytes > RING_ROWS * ROW_BYTES:
        raise ValueError(f"{shape} does not fit in shared memory.")
    lengths = np.zeros(MAX_SMS, np.int32)
    corners = np.zeros((MAX_SMS, MAX_STEPS, 2, 2), np.int32)
    rows = np.array([[shape.a_rows], [shape.b_rows]])
    for sm, numbers in tiles.items():
        lengths[sm] = steps = np.shape(numbers)[-1]
        band, column = np.divmod(np.broadcast_to(numbers, (2, steps)), shape.pitch // ROW_BYTES)
        corners[sm, :steps] = np.transpose([column * ROW_COLUMNS, band * rows])
    # TMA fills a box beyond its tensor with zeros, in next to no time.
    if (corners[..., 1].max() + rows.max()) * shape.pitch > POOL_BYTES:
        raise ValueError(f"The tiles of {shape} reach beyond the pool.")
    return lengths, corners


class RingBenchmark:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.lengths = bench.zeros("int32", MAX_SMS)
        self.schedule = bench.zeros("int32", MAX_SMS, MAX_STEPS * 4)
        self.clocks = bench.zeros("uint32", MAX_SMS, MAX_STEPS * 3)
        self.mhz = 0.0  # of the last launch
        self._launches: dict[tuple[int, ...], Callable[..., None]] = {}

    def run(self, shape: Shape, tiles: Tiles, l2: str) -> Any:
        """The clocks of each SM in `tiles`, by step, counted from the kernel's start.

        `l2` is how L2 is found: "dirty" or "clean" with other data, "warm" from the same launch,
        or "kept" from the launch before.
        """
        bench, launch = self.bench, self._launch_for(shape)
        lengths, corners = schedule_of(shape, tiles)
        upload(self.lengths, lengths)
        upload(self.schedule, corners)
        scalars = shape.stages, shape.a_rows, shape.b_rows, shape.think, int(shape.multiply)
        spare, stamps = bench.stamps(bench.sms), bench.stamps(bench.sms)
        if l2 != "kept":
            bench.empty_l2(dirty=l2 == "dirty")
        if l2 == "warm":
            launch(bench.sms, *scalars, spare.data_ptr())
        launch(bench.sms, *scalars, stamps.data_ptr())
        blocks = bench.clocks(stamps)
        if sorted(blocks.stamps["sm"]) != list(range(bench.sms)):
            raise RuntimeError("The ring's CTAs did not get an SM each. Is the GPU in use?")
        self.mhz = blocks.mhz or 0.0
        zero = blocks.zero[np.argsort(blocks.stamps["sm"])].astype(np.uint32)
        clocks = self.clocks.cpu().numpy().reshape(MAX_SMS, MAX_STEPS, 3)
        sms = list(tiles)
        return (clocks[sms, : lengths.max()] - zero[sms, None, None]).astype(np.int64)

    def measure(self, shape: Shape, tiles: Tiles, l2: str, **labels: Any) -> Row:
        runs = [summarize(self.run(shape, tiles, l2), shape.stage_bytes) for _ in range(LAUNCHES)]
        summary = {name: float(np.median([run[name] for run in runs])) for name in runs[0]}
        settings = labels | asdict(shape) | {"bytes": shape.stage_bytes, "sms": len(tiles)}
        return settings | {"l2": l2, "mhz": round(self.mhz)} | summary

    def _launch_for(self, shape: Shape) -> Callable[..., None]:
        key = shape.a_rows, shape.b_rows, shape.pitch, shape.promotion
        if key not in self._launches:
            a = box_map("a", shape.a_rows, shape.pitch, shape.promotion)
            b = box_map("b", shape.b_rows or shape.a_rows, shape.pitch, shape.promotion)
            tables = self.lengths, self.schedule, self.clocks
            self._launches[key] = self.bench.load("ring", a, b, *tables, stamped=True)
        return self._launches[key]


def summarize(clocks: Any, stage_bytes: int) -> Row:
    """The steady state: the first and last eighth of the steps are left out."""
    edge = clocks.shape[1] // 8
    steady = clocks[:, edge : clocks.shape[1] - edge]
    latency = steady[..., LANDED] - steady[..., ASKED]
    periods = np.diff(steady[..., LANDED]).mean(axis=1)
    low, median, high = np.percentile(latency, [10, 50, 90])
    figures = {
        "latency": latency.mean(),
        "p10": low,
        "p50": median,
        "p90": high,
        "issue": np.median(steady[..., ISSUED] - steady[..., ASKED]),
        "period": periods.mean(),
        "bytes_per_cycle": (stage_bytes / periods).sum(),
        "slowest_pace": stage_bytes / periods.max() * len(periods),
    }
    return {name: round(float(value), 1) for name, value in figures.items()}
