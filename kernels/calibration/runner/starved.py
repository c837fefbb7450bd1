"""What a stage's latency depends on when the whole card is busy. One cause is varied at a time."""

from dataclasses import replace

import numpy as np

from warpsight.kernels.calibration.runner.bench import Bench, Row
from warpsight.kernels.calibration.runner.layout import HOPPER, ROW_BYTES
from warpsight.kernels.calibration.runner.ring import RingBenchmark, Shape
from warpsight.kernels.calibration.runner.tiles import (
    fresh,
    in_laps,
    of_gemm,
    resident,
    spread_over,
)

STAGE = Shape(128, 256)  # that of a GEMM with 128×256 tiles


def under_load(bench: Bench) -> list[Row]:
    """A hit's latency against all SMs' traffic, which a longer hold on each stage thins out."""
    ring, sms, rows = RingBenchmark(bench), range(bench.sms), []
    for shape in (Shape(128), STAGE):
        for think in (16000, 8000, 4000, 2000, 1000, 500, 0):
            held = replace(shape, think=think)
            rows.append(ring.measure(held, resident(sms, held), "warm", case="hit"))
        for count in (8, 16, bench.sms // 4, bench.sms // 2):
            some = spread_over(bench.sms, count)
            rows.append(ring.measure(shape, resident(some, shape), "warm", case="hit"))
    return rows


def hbm_load(bench: Bench) -> list[Row]:
    """A miss's latency against the bytes in flight, while twice L2's size is read."""
    ring, rows = RingBenchmark(bench), []
    for sixths, stages in ((1, 1), (2, 1), (3, 1), (4, 1), (6, 1), (3, 2), (4, 2), (5, 2)):
        shape, sms = Shape(128, stages=stages), spread_over(bench.sms, bench.sms * sixths // 6)
        steps = 2 * bench.l2_bytes // shape.stage_bytes // len(sms)
        tiles = fresh(sms, steps=steps)
        rows += [ring.measure(shape, tiles, l2, steps=steps) for l2 in ("clean", "dirty")]
    return rows


def sharing(bench: Bench) -> list[Row]:
    """Several SMs ask for the same tile at about the same time."""
    ring, sms, rows = RingBenchmark(bench), range(bench.sms), []
    for shape in (STAGE, replace(STAGE, stages=4)):
        for n in (1, 2, 8, 16, bench.sms):
            rows.append(ring.measure(shape, resident(sms, shape, n), "warm", case="hit", sharers=n))
            rows.append(ring.measure(shape, fresh(sms, n), "dirty", case="miss", sharers=n))
    return rows


def capacity(bench: Bench) -> list[Row]:
    """Latency against the working set, at light load. Eight sharers span both halves of L2."""
    ring, shape, rows = RingBenchmark(bench), replace(STAGE, think=8000), []
    for sharers in (8, 1):
        for sixteenths in (*range(2, 13), 16, 24):
            count = bench.l2_bytes * sixteenths // 16 // shape.stage_bytes
            tiles = in_laps(range(bench.sms), count, sharers)
            size = len(np.unique(list(tiles.values()))) * shape.stage_bytes
            rows.append(ring.measure(shape, tiles, "warm", working_set=size, sharers=sharers))
    return rows


def gemm_loads(bench: Bench) -> list[Row]:
    """All causes together: the loads of a 4096³ GEMM, with its MMAs on Hopper and without."""
    ring = RingBenchmark(bench)
    shapes = [STAGE, replace(STAGE, pitch=ROW_BYTES), replace(STAGE, promotion=0)]
    shapes += [replace(STAGE, stages=stages) for stages in (2, 4)]
    if bench.card.arch == HOPPER:
        shapes += [replace(STAGE, stages=stages, multiply=True) for stages in (2, 3, 4)]
    return [ring.measure(shape, of_gemm(bench.sms, shape, 4096), "dirty") for shape in shapes]
