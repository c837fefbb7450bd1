"""RMSNorm in fp16. A CTA keeps one row in registers, so it reads the row only once."""

import torch
from tvm.script import tirx as T

from warpsight import Launch
from warpsight.kernels.entry import require_multiple

WIDTH = 8  # the elements in a load of 16 bytes
EPSILON = 1e-6


def reference(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    x = x.float()
    return x * (x.square().mean(-1, keepdim=True) + EPSILON).rsqrt() * weight


def build(rows: int = 2048, columns: int = 4096, threads: int = 256) -> Launch:
    require_multiple("columns", columns, WIDTH * threads, "a load by each thread")
    warps, loads = threads // 32, columns // (WIDTH * threads)

    @T.prim_func
    def rmsnorm(
        X: T.Buffer((rows, columns), "float16"),
        W: T.Buffer((columns,), "float16"),
        Y: T.Buffer((rows, columns), "float16"),
    ):
        T.device_entry()
        row = T.cta_id([rows])
        thread = T.thread_id([threads])
        warp_sums = T.alloc_shared((warps,), "float32")
        x = T.alloc_local((loads, WIDTH), "float16")
        y = T.alloc_local((WIDTH,), "float16")

        squares: T.float32 = 0.0
        for load in T.unroll(loads):
            for i in T.vectorized(WIDTH):
                x[load, i] = X[row, (load * threads + thread) * WIDTH + i]
        for load in T.unroll(loads):
            for i in T.unroll(WIDTH):
                squares += T.Cast("float32", x[load, i]) * T.Cast("float32", x[load, i])
        squares = T.cuda.warp_sum(squares)
        if thread % 32 == 0:
            warp_sums[thread // 32] = squares
        T.cuda.cta_sync()

        squares = 0.0
        for warp in T.unroll(warps):
            squares += warp_sums[warp]
        scale: T.float32 = T.rsqrt(squares / columns + EPSILON)
        for load in T.unroll(loads):
            first = T.meta_var((load * threads + thread) * WIDTH)
            for i in T.vectorized(WIDTH):
                y[i] = W[first + i]
            for i in T.unroll(WIDTH):
                y[i] = y[i] * T.Cast("float16", T.Cast("float32", x[load, i]) * scale)
            for i in T.vectorized(WIDTH):
                Y[row, first + i] = y[i]

    return Launch(rmsnorm, outputs=("Y",), reference=reference)
