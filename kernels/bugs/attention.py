"""Causal attention in the plainest way: each thread takes one query through an online softmax.

`fault` switches on one mistake that changes only the values. With None, the kernel is correct.
"""

from functools import partial
from typing import no_type_check

from tvm.script import tirx as T

from warpsight.kernels import references
from warpsight.sim.launch import Launch

LENGTH, DEPTH = 32, 8
SHAPE = (1, LENGTH, 1, DEPTH)  # one sample and one head
HIDDEN = -1e30  # a score whose weight is 0


def build(fault: str | None) -> Launch:
    @no_type_check
    @T.prim_func
    def plain_attention(
        Q: T.Buffer(SHAPE, "float32"),
        K: T.Buffer(SHAPE, "float32"),
        V: T.Buffer(SHAPE, "float32"),
        out: T.Buffer(SHAPE, "float32"),
    ):
        T.device_entry()
        T.cta_id([1])
        query = T.thread_id([LENGTH])

        largest: T.float32 = T.float32(HIDDEN)
        total: T.float32 = T.float32(0)
        mixed = T.alloc_local((DEPTH,), "float32")
        for d in T.unroll(DEPTH):
            mixed[d] = T.float32(0)
        for key in T.serial(LENGTH):
            score: T.float32 = T.float32(0)
            for d in T.unroll(DEPTH):
                score = score + Q[0, query, 0, d] * K[0, key, 0, d] * T.float32(DEPTH**-0.5)
            if fault != "no-causal-mask":
                score = T.Select(key <= query, score, T.float32(HIDDEN))
            weight: T.float32 = T.exp(score - T.max(largest, score))  # bug: no-causal-mask
            shrink: T.float32 = T.exp(largest - T.max(largest, score))
            largest = T.max(largest, score)
            total = total * shrink + weight
            for d in T.unroll(DEPTH):
                mixed[d] = mixed[d] * shrink + weight * V[0, key, 0, d]
        for d in T.unroll(DEPTH):
            out[0, query, 0, d] = mixed[d] / total

    reference = partial(references.attention, causal=True)
    return Launch(plain_attention, outputs=("out",), reference=reference)
