"""The arithmetic pipes: one instruction, repeated in independent chains or in a single one."""

from typing import no_type_check

from tvm.script import tirx as T

from warpsight.kernels.calibration.runner.layout import CHAINS, CLOCKS, UNROLL
from warpsight.kernels.calibration.timing import clock, keep

MMA = "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"


@T.inline
@no_type_check
def instruction(name, x, bits, c):
    """The next of chain `c`, which is in `x[c]` or `bits[c]`, or for an MMA in `x[4c : 4c + 4]`."""
    if name == "fma":
        T.ptx["fma.rn.f32"](x[c], x[c], x[c], x[c])
    elif name == "alu":
        T.ptx["prmt.b32"](bits[c], bits[c], bits[c], bits[c])
    elif name == "convert":
        T.ptx["cvt.rn.f16x2.f32"](bits[c], x[c], x[c])
        x[c] = T.reinterpret("float32", bits[c])
    elif name == "ex2":
        T.ptx["ex2.approx.ftz.f32"](x[c], x[c])
    elif name == "shuffle":
        T.ptx.shfl_sync.bfly.b32(bits[c], bits[c], T.uint32(1), 31, T.uint32(0xFFFFFFFF))
    else:
        sums = T.meta_var([x[4 * c + i] for i in range(4)])
        T.ptx[MMA](*sums, *[bits[i] for i in range(6)], *sums)


@no_type_check
def pipes(name):
    """One CTA of `warps` warps. Column 0 gets the cycles until the last of them is done.

    A round of "branch" is a single FMA, so that most of its time is the loop's own.
    """

    @T.prim_func
    def kernel(
        clocks: T.Buffer(CLOCKS, "uint32"), warps: T.int32, chains: T.int32, rounds: T.int32
    ):
        T.device_entry()
        T.cta_id([1])
        thread = T.thread_id([1024])

        x = T.alloc_local((4 * CHAINS,), "float32")
        bits = T.alloc_local((CHAINS,), "uint32")
        for c in T.unroll(CHAINS):
            bits[c] = clock() + T.Cast("uint32", thread)  # the compiler cannot know these
        for c in T.unroll(4 * CHAINS):
            x[c] = T.Cast("float32", clock() + T.Cast("uint32", thread))

        @T.inline
        def repeat(count):
            if chains == count and thread < 32 * warps:
                for _round in T.serial(rounds, unroll=False):
                    for i in T.unroll(1 if name == "branch" else UNROLL * CHAINS):
                        instruction("fma" if name == "branch" else name, x, bits, i % count)

        T.cuda.cta_sync()
        began: T.uint32 = clock()
        repeat(1)
        repeat(CHAINS)
        T.cuda.cta_sync()
        if thread == 0:
            clocks[0, 0] = clock() - began
        for c in T.unroll(4 * CHAINS):
            keep(x[c] + T.Cast("float32", bits[c % CHAINS]), clocks)

    return kernel
