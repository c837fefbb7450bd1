"""Occupancy, waves, cluster launch control, and representative SMs against all of them."""

import numpy as np
import pytest

from tests.programs import (
    BLOCK,
    TILE_BYTES,
    init,
    load_tile,
    mma,
    on_rank,
    on_warp,
    one_lane,
    op,
    play,
    program,
    round_gpu,
    shared,
    wgmma,
)
from warpsight.sim.engine.context import blocks_of_cluster, never
from warpsight.sim.hardware.occupancy import occupancy
from warpsight.sim.ir.expr import Apply, Ref
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.ops import (
    BarSync,
    ClcTryCancel,
    Hint,
    MbarrierArrive,
    MbarrierWait,
    NanoSleep,
    StoreInteger,
)
from warpsight.sim.ir.program import Assign, For, Program, While
from warpsight.sim.sampling.prepass import run_prepass


@pytest.mark.parametrize(
    ("fields", "ctas"),
    [
        ({"shared_bytes": 227 * 1024}, 1),
        ({"shared_bytes": 48 * 1024}, 4),
        ({"warps": 8, "registers": 128}, 2),
        ({"warps": 16}, 4),
        ({}, 32),
    ],
)
def test_occupancy_is_set_by_the_scarcest_resource(fields, ctas):
    assert occupancy(program(**{"shared_bytes": 0} | fields), round_gpu()) == ctas


def test_a_cta_that_does_not_fit_is_a_finding_with_both_figures():
    (finding,) = play(op(Hint), shared_bytes=300_000).findings
    assert finding.kind == "resource"
    assert "300,000" in finding.message and "232,448" in finding.message


@pytest.mark.parametrize("full", [True, False])
@pytest.mark.parametrize(("ctas", "cycles"), [(4, 500), (5, 500 + 1000 + 500), (9, 3500)])
def test_one_cta_too_many_costs_a_wave(ctas, cycles, full):
    run = play(op(NanoSleep, 500), ctas=ctas, gpu=round_gpu(sm_count=4), full=full)
    assert run.cycles == cycles
    assert run.blocks["sm"].tolist() == [block % 4 for block in range(ctas)]


def test_a_cluster_takes_neighbouring_blocks_and_sms():
    run = play(op(Hint), ctas=4, cluster=2, gpu=round_gpu(sm_count=5))
    assert run.ctas[["block", "rank", "sm"]].tolist() == [
        (0, 0, 0),
        (1, 1, 1),
        (2, 0, 2),
        (3, 1, 3),
    ]
    square = Program(body=(), grid=(4, 4, 1), cluster=(2, 2, 1))
    assert blocks_of_cluster(square, 3) == [10, 11, 14, 15]


def stealing(work):
    """Do a block's work, then ask for another, until there is none."""
    block, more, parity = Ref(0), Ref(1), Ref(2)
    answer = Apply("read", (shared(16), 16))
    body = (
        *work(block),
        one_lane(op(ClcTryCancel, shared(16), shared(0), 0), op(MbarrierArrive, shared(0), 1, 16)),
        op(MbarrierWait, shared(0), parity),
        Assign(0, parity, apply("xor", parity, 1)),
        Assign(0, block, Apply("cancelled", (answer, 0))),
        Assign(0, more, Apply("cancelled", (answer, 3))),
    )
    return init(0, 1), Assign(0, block, BLOCK), Assign(0, more, 1), While(0, (), more, body)


def test_clc_gives_the_next_block_to_whoever_is_free():
    def work(block):
        return [op(NanoSleep, apply("select", apply("eq", block, 0), 5000, 100))]

    run = play(*stealing(work), ctas=5, gpu=round_gpu(sm_count=2))
    assert run.blocks["sm"].tolist() == [0, 1, 1, 1, 1]
    assert len(run.ctas) == 2
    assert run.cycles == 1 + 5000 + 300 + 30


def test_flops_count_the_whole_grid_whoever_does_the_work():
    body = stealing(lambda block: [For(0, 3, 0, apply("add", block, 1), 1, (one_lane(mma()),))])
    for full in (True, False):
        run = play(*body, ctas=20, gpu=round_gpu(sm_count=3), full=full)
        assert run.flops == sum(range(1, 21)) * 2 * 128 * 128 * 16
    assert len(run.ctas) == 1
    assert "Representative" in run.notes[0]


def streaming(row, steps=16, k=None):
    step = Ref(0)
    load = load_tile(1024, 0, k=k or apply("mul", step, 64), row=apply("mul", row, 128))
    wait = op(MbarrierWait, shared(0), apply("mod", step, 2))
    body = one_lane(load, op(MbarrierArrive, shared(0), 1, TILE_BYTES)), wait
    return init(0, 1), For(0, 0, 0, steps, 1, body)


@pytest.mark.parametrize(
    ("row", "l2_tiles"),
    [
        (BLOCK, 1000),  # nothing is shared
        (apply("floordiv", BLOCK, 8), 1000),  # each wave shares a row
        (apply("mod", BLOCK, 8), 1000),  # later waves find the first one's tiles
        (apply("mod", BLOCK, 8), 40),  # but not in a small L2
    ],
)
def test_one_sm_sees_the_hits_and_queues_that_all_of_them_cause(row, l2_tiles):
    gpu = round_gpu(sm_count=8, hbm_bandwidth=0.064, l2_size=l2_tiles * TILE_BYTES)
    sample, whole = (play(*streaming(row), ctas=32, gpu=gpu, full=full) for full in (False, True))
    assert len(set(sample.ctas["sm"])) == 1
    # A sample takes the SMs to drift apart. In this whole run they stay in step, and queue more.
    assert sample.cycles == pytest.approx(whole.cycles, rel=0.06)
    assert np.mean(sample.ops["missed"]) == np.mean(whole.ops["missed"])


def test_the_prepass_sums_a_straight_loop_and_walks_a_crooked_one():
    straight = run_prepass(program(*streaming(0, 10)), never)
    assert straight.streams[:, 2:].tolist() == [[128, 10, TILE_BYTES]]
    crooked = run_prepass(program(*streaming(0, 10, k=apply("mul", Ref(0), Ref(0)))), never)
    assert np.diff(crooked.streams[:, 1]).tolist() == [2 * (2 * k + 1) for k in range(9)]
    assert straight.loaded == crooked.loaded == 10 * TILE_BYTES


def test_warps_that_pass_on_their_work_are_followed_by_the_prepass():
    count = Apply("read", (shared(64),))
    run = play(
        on_warp(0, op(StoreInteger, shared(64), apply("add", BLOCK, 1))),
        op(BarSync, 0, 0),
        on_warp(1, For(0, 0, 0, count, 1, (one_lane(mma()),))),
        warps=2,
        ctas=3,
        full=False,
    )
    assert len(run.ctas) == 1
    assert run.flops == 6 * 2 * 128 * 128 * 16


@pytest.mark.parametrize("trips", [3, BLOCK])
def test_mmas_are_counted_for_each_block_whether_or_not_blocks_differ(trips):
    loop = For(0, 0, 0, trips, 1, (wgmma(n=64),))
    counted = run_prepass(program(on_rank(1, loop), ctas=4, cluster=2, warps=4), never)
    mmas = [0, 3, 0, 3] if trips == 3 else [0, 1, 0, 3]
    assert counted.flops.tolist() == [2 * 64 * 64 * 16 * n for n in mmas]
    assert counted.math.tolist() == counted.flops.reshape(2, 2).sum(axis=1).tolist()
