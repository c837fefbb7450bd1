"""C = A + B in fp32. Each thread adds `width` neighbours, with one load from each vector."""

import torch
from tvm.script import tirx as T

from warpsight import Launch
from warpsight.kernels.entry import require_multiple


def build(n: int = 2**20, width: int = 4, threads: int = 256) -> Launch:
    require_multiple("n", n, width * threads, "a CTA's share")

    @T.prim_func
    def vector_add(
        A: T.Buffer((n,), "float32"), B: T.Buffer((n,), "float32"), C: T.Buffer((n,), "float32")
    ):
        T.device_entry()
        cta = T.cta_id([n // (width * threads)])
        thread = T.thread_id([threads])
        first = T.meta_var((cta * threads + thread) * width)
        for i in T.vectorized(width):
            C[first + i] = A[first + i] + B[first + i]

    return Launch(vector_add, useful_flops=n, outputs=("C",), reference=torch.add)
