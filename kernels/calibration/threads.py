"""Threads' own loads and stores of global memory, and CTAs that are over at once.

The profiler times these, so they note no clocks. Addresses come as integers.
"""

from typing import Any, no_type_check

from tvm.script import tirx as T

from warpsight.kernels.calibration.runner.layout import (
    CLOCKS,
    ROW_BYTES,
    SCATTER_LINES,
    STREAM_DEPTH,
    STREAM_THREADS,
)
from warpsight.kernels.calibration.timing import keep


def _at(base: Any, offset: Any) -> Any:
    return T.reinterpret("handle", base + T.Cast("int64", offset))


@no_type_check
def stream():
    """Threads load 16 bytes at a time, and store them again unless `target` is 0."""

    @T.prim_func
    def kernel(
        clocks: T.Buffer(CLOCKS, "uint32"),
        source: T.int64,
        target: T.int64,
        ctas: T.int32,
        trips: T.int32,
    ):
        T.device_entry()
        cta = T.cta_id([ctas])
        thread = T.thread_id([STREAM_THREADS])
        words = T.alloc_local((STREAM_DEPTH, 4), "uint32")
        mixed: T.uint32 = T.uint32(0)
        for trip in T.serial(trips, unroll=False):
            place: T.int32 = (trip * ctas + cta) * STREAM_DEPTH * STREAM_THREADS + thread
            for i in T.unroll(STREAM_DEPTH):
                address = T.meta_var(_at(source, 16 * (place + i * STREAM_THREADS)))
                T.ptx["ld.global.v4.u32"](*[words[i, j] for j in range(4)], address)
            for i in T.unroll(STREAM_DEPTH):
                if target != 0:
                    address = T.meta_var(_at(target, 16 * (place + i * STREAM_THREADS)))
                    T.ptx["st.global.v4.u32"](address, *[words[i, j] for j in range(4)])
                mixed = mixed ^ words[i, 0] ^ words[i, 1] ^ words[i, 2] ^ words[i, 3]
        keep(T.Cast("float32", mixed), clocks)

    return kernel


@no_type_check
def scatter():
    """In each trip a thread stores 4 bytes to a line of its own. L2 holds them all."""

    @T.prim_func
    def kernel(clocks: T.Buffer(CLOCKS, "uint32"), target: T.int64, ctas: T.int32, trips: T.int32):
        T.device_entry()
        cta = T.cta_id([ctas])
        thread = T.thread_id([STREAM_THREADS])
        for trip in T.serial(trips, unroll=False):
            line: T.int32 = ((trip * ctas + cta) * STREAM_THREADS + thread) % SCATTER_LINES
            T.ptx["st.global.u32"](_at(target, line * ROW_BYTES), T.Cast("uint32", trip))

    return kernel


@no_type_check
def short_ctas():
    """They read an argument and exit. An SM holds many, so none waits for a place."""

    @T.prim_func
    def kernel(clocks: T.Buffer(CLOCKS, "uint32"), ctas: T.int32, never: T.int32):
        T.device_entry()
        T.cta_id([ctas])
        thread = T.thread_id([128])
        if thread == never:
            clocks[0, 0] = T.uint32(0)

    return kernel
