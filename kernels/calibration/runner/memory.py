"""The benchmarks of TMA, L2 and HBM."""

from functools import partial
from itertools import product

import numpy as np

from warpsight.kernels.calibration.runner.bench import (
    LAUNCHES,
    POOL_BYTES,
    Bench,
    Row,
    box_map,
    upload,
)
from warpsight.kernels.calibration.runner.layout import (
    ASKED,
    CLOCKS,
    LANDED,
    ROW_BYTES,
    STREAM_DEPTH,
    STREAM_THREADS,
    UNROLL,
)
from warpsight.kernels.calibration.runner.ring import RingBenchmark, Shape
from warpsight.kernels.calibration.runner.tiles import fresh, resident, spread_over

BOX_ROWS = (1, 2, 4, 8, 16, 32, 64, 128, 256)
FEW_SMS = 4  # enough to average over near and far ones, and too few to queue


def tma(bench: Bench) -> list[Row]:
    """One stage at a time on an idle card, and then one SM with a deep ring."""
    ring, sms, rows = RingBenchmark(bench), spread_over(bench.sms, FEW_SMS), []
    for shape in [*map(Shape, BOX_ROWS), Shape(8, 8), Shape(128, 256)]:
        rows.append(ring.measure(shape, resident(sms, shape), "warm", case="hit"))
        rows.append(ring.measure(shape, fresh(sms), "clean", case="miss"))
    deep = Shape(128, 256, stages=4)
    return [*rows, ring.measure(deep, resident([0], deep), "warm", case="one SM")]


def bandwidth(bench: Bench) -> list[Row]:
    """Deep rings on every SM, each with tiles of its own."""
    ring, sms, deep = RingBenchmark(bench), range(bench.sms), Shape(128, 256, stages=4)
    return [
        ring.measure(deep, resident(sms, deep), "warm", case="l2"),
        ring.measure(deep, fresh(sms), "clean", case="hbm"),
        ring.measure(deep, fresh(sms), "dirty", case="hbm after a flush"),
    ]


def write_back(bench: Bench) -> list[Row]:
    """How much longer the whole card takes to read far more than L2, if L2 is found dirty."""
    ring, deep, rows = RingBenchmark(bench), Shape(128, 256, stages=4), []
    tiles = fresh(range(bench.sms), steps=3 * bench.l2_bytes // bench.sms // deep.stage_bytes)
    for l2 in ("clean", "dirty"):
        launches = [(ring.run(deep, tiles, l2), ring.mhz) for _ in range(LAUNCHES)]
        us = [(c[..., LANDED].max() - c[..., ASKED].min()) / mhz for c, mhz in launches]
        rows.append({"l2": l2, "us": float(np.median(us))})
    return rows


def stream(bench: Bench) -> list[Row]:
    """Threads read, or copy, far more than L2 holds."""
    launch, ctas = bench.load("stream", bench.zeros("uint32", *CLOCKS)), 4 * bench.sms
    source, target = (pool.data_ptr() for pool in bench.pools.values())
    a_trip = ctas * STREAM_THREADS * STREAM_DEPTH * 16
    cases = list(product((False, True), (POOL_BYTES // a_trip // part for part in (2, 1))))
    times = bench.time_us([partial(launch, source, target * copy, ctas, n) for copy, n in cases])
    return [
        {"copy": copy, "bytes": trips * a_trip, "time_us": us}
        for (copy, trips), us in zip(cases, times, strict=True)
    ]


def scatter(bench: Bench) -> list[Row]:
    launch, ctas = bench.load("scatter", bench.zeros("uint32", *CLOCKS)), 4 * bench.sms
    target, trips = bench.pools["b"].data_ptr(), (64, 128)
    times = bench.time_us([partial(launch, target, ctas, each) for each in trips])
    return [
        {"lines": each * ctas * STREAM_THREADS, "time_us": us}
        for each, us in zip(trips, times, strict=True)
    ]


def copies(bench: Bench) -> list[Row]:
    """A map's first use after a flush, and stores of growing size and number."""
    rows = []
    for box_rows in (8, 64, 128):
        box = box_map("a", box_rows, ROW_BYTES)
        run = bench.timed("copies", box, box)
        for ctas, stores in (
            (1, 1),
            (1, 4),
            (1, 32),
            (bench.sms, 1),
            (bench.sms, 4),
            (bench.sms, 32),
        ):
            clocks = run(ctas, box_rows, stores, 3, before=bench.empty_l2)[:ctas, :7]
            names = ("first", "known_map", "fresh_map", "again", "issued", "read", "complete")
            settings = {"bytes": box_rows * ROW_BYTES, "sms": ctas, "stores": stores}
            rows.append(settings | dict(zip(names, np.median(clocks, axis=0), strict=True)))
    return rows


def loads(bench: Bench) -> list[Row]:
    """A thread's load, by where it finds its data. The lines are visited in random order."""
    run, rows = bench.timed("chase"), []
    room, words = 2**16, 2 * ROW_BYTES // 8  # lines 256 bytes apart, so that no fetch brings two
    chain = bench.zeros("int64", room, words)
    for source, lines in (("shared", 1), ("l1", 16), ("l2", 8192), ("hbm", 8192)):
        order = np.random.default_rng(0).permutation(room)[:lines]
        pointers = np.zeros((room, words), np.int64)
        pointers[order, 0] = chain.data_ptr() + np.roll(order, -1) * words * 8
        upload(chain, pointers)
        first = 0 if source == "shared" else int(pointers[order[0], 0])
        # The half lap that is timed has either never been read, or was read a lap ago.
        lap = 8192 // UNROLL
        short = lap // 2 if source == "hbm" else lap
        before = (lambda: bench.empty_l2(dirty=False)) if source == "hbm" else None
        few, more = (run(first, n, before=before)[0, 0] for n in (short, short + lap // 2))
        rows.append({"source": source, "cycles": (more - few) / (lap // 2 * UNROLL)})
    return rows
