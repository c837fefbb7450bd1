"""TMA's tile::gather4 and tile::scatter4, and lanes that come to a barrier apart."""

import numpy as np
import pytest

from tests.programs import (
    BLOCK,
    ELECT,
    init,
    log,
    on_warp,
    one_lane,
    op,
    ops,
    play,
    program,
    round_gpu,
    shared,
)
from warpsight import Tensor, TensorMap
from warpsight.sim.analysis.tiles import COPY_COLUMNS, tile_copied
from warpsight.sim.check import check_program
from warpsight.sim.engine.context import never
from warpsight.sim.ir.expr import TENSOR_SHIFT, Apply, Ref
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.ops import (
    BarSync,
    BulkCommit,
    BulkWait,
    MbarrierArrive,
    MbarrierWait,
    NanoSleep,
    TmaLoad,
    TmaPrefetch,
    TmaStore,
)
from warpsight.sim.ir.program import For, If
from warpsight.sim.sampling.prepass import run_prepass
from warpsight.sim.tables import Action

ROW = 512  # bytes


def rows_of(count=4096, box=(256, 1)):
    return {
        "tensors": {"A": Tensor((count, 256), "float16")},
        "maps": [TensorMap("A", "float16", (256, count), (ROW,), box)],
    }


def gather(*rows, column=0, parity=0, size=4 * ROW):
    load = op(TmaLoad, shared(1024), shared(0), 0, 1, 0, (column, *rows), True)
    expect = op(MbarrierArrive, shared(0), 1, size)
    return one_lane(load, expect), op(MbarrierWait, shared(0), parity)


def scatter(*rows):
    store = op(TmaStore, shared(1024), 0, (0, *rows), four_rows=True, line=2)
    return one_lane(store, op(BulkCommit), op(BulkWait, 0))


def findings(*body, **fields):
    run = check_program(program(init(0, 1), *body, **(rows_of() | fields)), round_gpu())
    return {found.code: found.message for found in run.findings}


def test_each_gathered_row_hits_or_misses_and_the_slowest_ends_the_copy():
    again, mixed = gather(7, 2, 90, 2, parity=1), gather(2, 3, -1, 4096)
    run = play(init(0, 1), *gather(2, 7, 90, 1000), *again, *mixed, **rows_of())
    copies = ops(run, Action.TMA_LOAD, "start", "free", "end", "bytes", "missed")
    # The engine takes 2,048 / 128 cycles, HBM 800 and L2 300. Rows outside count only as bytes.
    assert [(free - start, end - free, *sizes) for start, free, end, *sizes in copies] == [
        (16, 800, 2048, 2048),
        (16, 300, 2048, 0),
        (16, 800, 2048, 512),
    ]
    assert run.ranges[["low", "high"]].tolist() == [(1024, 1024 + 2048)]
    assert any("assumed" in note for note in run.notes)
    assert tile_copied(run, *run.ops[COPY_COLUMNS][0].tolist()) is None


def test_prefetched_and_scattered_rows_are_in_l2():
    prefetch = one_lane(op(TmaPrefetch, 0, (0, 5, 6, 7, 8), True), op(NanoSleep, 1000))
    run = play(init(0, 1), prefetch, scatter(1, 2, 3, 4), *gather(1, 4, 5, 8), **rows_of())
    assert ops(run, Action.TMA_STORE, "bytes", "c1", "c4") == [(2048, 1, 4)]
    assert ops(run, Action.TMA_LOAD, "missed") == [(0,)]
    assert run.traffic.stored == 2048


def test_rows_outside_the_tensor_are_padding_and_a_column_outside_is_suspect():
    assert not {"out-of-bounds", "alignment"} & set(findings(*gather(-1, 5, 4096, -1)))
    assert "loads only zeros" in findings(*gather(0, 1, 2, 3, column=256))["out-of-bounds"]


def test_a_gather_needs_a_box_of_one_row():
    found = findings(*gather(0, 1, 2, 3, size=16 * ROW), **rows_of(box=(256, 4)))
    assert "a box of one row, and the box is [4, 256]" in found["alignment"]


@pytest.mark.parametrize(("step", "races"), [(4, False), (3, True)])
def test_ctas_that_scatter_to_the_same_row_race(step, races):
    rows = (apply("add", apply("mul", BLOCK, step), row) for row in range(4))
    found = findings(*gather(8, 9, 10, 11), scatter(*rows), ctas=2)
    assert any("race" in code for code in found) == races


def from_indices(indices, rows):
    """Each CTA gathers the rows in its line of `indices`."""
    ctas, each = indices.shape
    first = apply("add", apply("mul", BLOCK, each), apply("mul", Ref(0), 4))
    places = (apply("add", apply("mul", first, 4), (2 << TENSOR_SHIFT) + 4 * n) for n in range(4))
    read = (Apply("read", (place, 4), "global") for place in places)
    loop = For(0, 0, 0, each // 4, 1, gather(*read, parity=apply("and_", Ref(0), 1)))
    fields = rows_of(rows) | {"arrays": {"indices": indices.ravel().tolist()}, "ctas": ctas}
    fields["tensors"]["indices"] = Tensor(indices.shape, "int32")
    return (init(0, 1), loop), fields


def test_rows_that_ctas_have_in_common_show_how_many_there_are():
    def pool(indices):
        body, fields = from_indices(indices, 1 << 16)
        return run_prepass(program(*body, **fields), never).gathers.pool / ROW

    assert pool(np.random.default_rng(0).integers(1000, size=(40, 64))) == pytest.approx(1000, 0.1)
    assert pool(np.arange(40 * 64).reshape(40, 64)) == np.inf


@pytest.mark.parametrize("rows", [500, 4000, 60_000], ids=["fits", "half fits", "never fits"])
def test_a_sample_estimates_the_misses_of_the_whole_grid(rows):
    body, fields = from_indices(np.random.default_rng(0).integers(rows, size=(96, 128)), rows)
    gpu = round_gpu(sm_count=8, l2_size=2000 * ROW)
    whole, sample = (play(*body, gpu=gpu, full=full, **fields) for full in (True, False))
    assert sample.traffic.from_hbm == pytest.approx(whole.traffic.from_hbm, 0.1)
    assert sample.cycles == pytest.approx(whole.cycles, 0.1)
    assert any("gathered rows hit in L2 is estimated" in note for note in sample.notes)


def test_lanes_that_come_to_an_unaligned_barrier_apart_arrive_once():
    twice = (op(BarSync, 1, 64, spelling="barrier.sync"),) * 2
    apart = on_warp(0, If(0, ELECT, twice, twice))
    run = play(apart, on_warp(1, op(NanoSleep, 500), *twice), warps=2)
    assert not run.findings
    assert run.signals["flips"].tolist() == [0, 1, 0, 1]
    assert log(run)[1] == ("BARRIER_WAIT", 1, 525, "OTHER_WARPS")
