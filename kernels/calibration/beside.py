"""What warps can still do while another warpgroup keeps Hopper's tensor cores busy."""

from typing import no_type_check

from tvm.script import tirx as T

from warpsight.kernels.calibration.pipes import instruction
from warpsight.kernels.calibration.runner.layout import (
    BESIDE_TESTS,
    BESIDE_WIDTH,
    CHAINS,
    CLOCKS,
    ROW_COLUMNS,
    UNROLL,
)
from warpsight.kernels.calibration.timing import clock, keep
from warpsight.kernels.hopper import wgmma as mma


@no_type_check
def beside():
    """Warps 0 to 3 multiply for `mma_rounds`. Column 0 gets the cycles of warp 4 in `test`."""

    @T.prim_func
    def kernel(
        clocks: T.Buffer(CLOCKS, "uint32"), test: T.int32, mma_rounds: T.int32, rounds: T.int32
    ):
        T.device_entry()
        T.attr({"tirx.launch_bounds_min_blocks_per_sm": 1})
        T.cta_id([1])
        warp = T.warp_id([8])
        lane = T.lane_id([32])
        pool = T.SMEMPool()
        a = pool.alloc((64, ROW_COLUMNS), "float16", align=1024)
        b = pool.alloc((BESIDE_WIDTH, ROW_COLUMNS), "float16", align=1024)
        words = pool.alloc((32 * 4,), "uint32", align=128)
        pool.commit()

        x = T.alloc_local((CHAINS,), "float32")
        bits = T.alloc_local((4 * CHAINS,), "uint32")
        for c in T.unroll(4 * CHAINS):
            bits[c] = clock() + T.Cast("uint32", lane)
        for c in T.unroll(CHAINS):
            x[c] = T.Cast("float32", bits[c])

        @T.inline
        def repeat(name):
            if test == BESIDE_TESTS.index(name):
                for _round in T.serial(rounds, unroll=False):
                    for i in T.unroll(UNROLL * CHAINS):
                        if name == "load":
                            four = T.meta_var([bits[i % CHAINS * 4 + j] for j in range(4)])
                            T.ptx["ld.volatile.shared.v4.u32"](*four, words.ptr_to([4 * lane]))
                        else:
                            instruction(name, x, bits, i % CHAINS)

        T.cuda.cta_sync()
        if warp < 4:
            acc = T.alloc_local((BESIDE_WIDTH // 2,), "float32")
            for step in T.serial(mma_rounds, unroll=False):
                mma.multiply_shared(acc, a, [0, 0], b, [0, 0], step > 0)
            mma.wait(0)
            keep(acc[0], clocks)
        else:
            began: T.uint32 = clock()
            repeat("alu")
            repeat("ex2")
            repeat("load")
            if warp == 4 and lane == 0:
                clocks[0, 0] = clock() - began
            for c in T.unroll(4 * CHAINS):
                keep(x[c % CHAINS] + T.Cast("float32", bits[c]), clocks)

    return kernel
