"""A GEMM's ring of stages, with the GEMM taken out: it loads whichever tiles it is told to.

A stage is a box of `a` and, unless `b_rows` is 0, a box of `b`. Each SM is given the
corners of both for every step, so one build can hit or miss, and share tiles or keep them apart.
"""

from typing import no_type_check

from tvm.backend.cuda.lang.pipeline import MBarrier, PipelineState, TMABar
from tvm.script import tirx as T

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
from warpsight.kernels.calibration.timing import clock, keep, pause, publish_barriers
from warpsight.kernels.hopper import wgmma

CONSUMERS = 8  # warps; then come the producer, and an observer that is never too busy to look
PRODUCER, OBSERVER, THREADS = CONSUMERS, CONSUMERS + 1, 32 * (CONSUMERS + 2)
SETTLE_CYCLES = 4000  # until every SM has its CTA, so that none gets two
LOAD = "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"


@no_type_check
def ring(hopper):
    """A consumer holds a stage for `think` cycles or, on Hopper, can `multiply` its boxes."""

    @T.prim_func
    def kernel(
        a: T.TensorMap(),
        b: T.TensorMap(),
        lengths: T.Buffer((MAX_SMS,), "int32"),
        corners: T.Buffer((MAX_SMS, MAX_STEPS * 4), "int32"),
        clocks: T.Buffer((MAX_SMS, MAX_STEPS * 3), "uint32"),
        sms: T.int32,
        stages: T.int32,
        a_rows: T.int32,
        b_rows: T.int32,
        think: T.int32,
        multiply: T.int32,
    ):
        T.device_entry()
        T.attr({"tirx.launch_bounds_min_blocks_per_sm": 1})
        T.cta_id([sms])
        warp = T.warp_id([THREADS // 32])
        lane = T.lane_id([32])

        pool = T.SMEMPool()
        full = TMABar(pool, MAX_STAGES)
        empty = MBarrier(pool, MAX_STAGES)
        tiles = pool.alloc((RING_ROWS, ROW_COLUMNS), "float16", align=1024)
        # Kept here while the ring runs, so that its own loads are the only traffic.
        my_corners = pool.alloc((MAX_STEPS * 4,), "int32", align=16)
        noted = pool.alloc((MAX_STEPS * 3,), "uint32")
        pool.commit()

        sm: T.int32 = T.Cast("int32", T.cuda.mov_sreg(32, "smid"))
        steps: T.int32 = lengths[sm]
        for i in range(warp * 32 + lane, steps * 4, THREADS):
            my_corners[i] = corners[sm, i]
        full.init(1)
        empty.init(CONSUMERS + 1)
        publish_barriers()
        if warp == PRODUCER:
            T.ptx.prefetch.tensormap(T.address_of(a))
            T.ptx.prefetch.tensormap(T.address_of(b))
        pause(SETTLE_CYCLES)
        T.cuda.cta_sync()

        at = PipelineState(stages, phase=0)
        top = T.meta_var(at.stage * (a_rows + b_rows))

        @T.inline
        def release(slot):
            if lane == 0:
                empty.arrive(slot)

        if warp == PRODUCER:
            if T.cuda.elect_sync():
                corner = T.alloc_local((4,), "int32")
                for step in range(steps):
                    for i in T.unroll(4):
                        corner[i] = my_corners[4 * step + i]
                    empty.wait(at.stage, at.phase ^ 1)
                    asked: T.uint32 = clock()
                    full.arrive(at.stage, (a_rows + b_rows) * ROW_BYTES)
                    barrier = T.meta_var(full.ptr_to([at.stage]))
                    a_box, b_box = T.meta_var([tiles.ptr_to([r, 0]) for r in (top, top + a_rows)])
                    T.ptx[LOAD](a_box, T.address_of(a), corner[0], corner[1], barrier)
                    if b_rows > 0:
                        T.ptx[LOAD](b_box, T.address_of(b), corner[2], corner[3], barrier)
                    noted[3 * step + ISSUED] = clock()
                    noted[3 * step + ASKED] = asked
                    at.advance()
        elif warp == OBSERVER:
            if T.cuda.elect_sync():
                for step in range(steps):
                    full.wait(at.stage, at.phase)
                    noted[3 * step + LANDED] = clock()
                    empty.arrive(at.stage)
                    at.advance()
        elif multiply == 0:
            for _step in range(steps):
                full.wait(at.stage, at.phase)
                pause(think)
                release(at.stage)
                at.advance()
        elif hopper:
            # As in hopper-gemm with 128×256 tiles: a step frees the stage of the one before it.
            acc = T.alloc_local((128,), "float32")
            previous: T.int32 = 0
            for step in range(steps):
                full.wait(at.stage, at.phase)
                rows = T.meta_var([top + warp // 4 * 64, 0])
                wgmma.multiply_shared(acc, tiles, rows, tiles, [top + a_rows, 0], step > 0)
                wgmma.wait(1)
                if step > 0:
                    release(previous)
                previous = at.stage
                at.advance()
            wgmma.wait(0)
            keep(acc[0], clocks)

        T.cuda.warp_sync()
        T.cuda.cta_sync()
        for i in range(warp * 32 + lane, steps * 3, THREADS):
            clocks[sm, i] = noted[i]

    return kernel
