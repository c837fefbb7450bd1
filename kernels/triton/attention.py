"""FlashAttention's forward pass in Triton, on tensors of shape [batch, seq, heads, 128]."""

from functools import partial
from typing import Any

import torch
import triton
import triton.language as tl

from warpsight.kernels import references
from warpsight.kernels.triton.scratch import scratch_memory
from warpsight.sim.launch import Launch

HEAD_DIM = 128


@triton.jit
def attend(
    queries, k, v, out, top, total, rows, first, last, BLOCK_N: tl.constexpr, MASKED: tl.constexpr
):
    """The online softmax over keys `first` to `last`. Scores are in powers of two."""
    scale: tl.constexpr = 1.4426950408889634 / queries.shape[1] ** 0.5
    for start in range(first, last, BLOCK_N):
        keys = k.load([start, 0])
        scores = tl.dot(queries, keys.T)
        if MASKED:
            is_past = start + tl.arange(0, BLOCK_N)[None, :] <= rows[:, None]
            scores = tl.where(is_past, scores, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, 1) * scale)
        weights = tl.exp2(scores * scale - new_top[:, None])
        correction = tl.exp2(top - new_top)
        total = total * correction + tl.sum(weights, 1)
        values = v.load([start, 0])
        out = tl.dot(weights.to(values.dtype), values, out * correction[:, None])
        top = new_top
    return out, top, total


@triton.jit
def rows_of_head(tensor, seq_len, heads, BLOCK: tl.constexpr, D: tl.constexpr):
    """A tensor descriptor, made on the device, for this program's sample and head."""
    sample, head = tl.program_id(1) // heads, tl.program_id(1) % heads
    first = tensor + (sample.to(tl.int64) * seq_len * heads + head) * D
    return tl.make_tensor_descriptor(first, [seq_len, D], [heads * D, 1], [BLOCK, D])


@triton.jit
def flash_attention(
    q,
    k,
    v,
    o,
    seq_len,
    heads,
    D: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    CAUSAL: tl.constexpr,
):
    q, o = rows_of_head(q, seq_len, heads, BLOCK_M, D), rows_of_head(o, seq_len, heads, BLOCK_M, D)
    k, v = rows_of_head(k, seq_len, heads, BLOCK_N, D), rows_of_head(v, seq_len, heads, BLOCK_N, D)
    first = (tl.num_programs(0) - 1 - tl.program_id(0)) * BLOCK_M  # the longest rows start first
    rows, queries = first + tl.arange(0, BLOCK_M), q.load([first, 0])
    out = tl.zeros((BLOCK_M, D), tl.float32)
    top, total = tl.full((BLOCK_M,), -float("inf"), tl.float32), tl.zeros((BLOCK_M,), tl.float32)
    unmasked = first if CAUSAL else seq_len
    out, top, total = attend(queries, k, v, out, top, total, rows, 0, unmasked, BLOCK_N, False)
    if CAUSAL:
        last = first + BLOCK_M
        out, top, total = attend(queries, k, v, out, top, total, rows, first, last, BLOCK_N, True)
    o.store([first, 0], (out / total[:, None]).to(o.dtype))


def launch(
    q: Any, k: Any, v: Any, o: Any, causal: bool, block_m: int, block_n: int, **options: int
) -> None:
    batch, seq_len, heads, depth = q.shape
    triton.set_allocator(scratch_memory)
    flash_attention[seq_len // block_m, batch * heads](
        q, k, v, o, seq_len, heads, depth, block_m, block_n, causal, **options
    )


def attention(batch: int, seq_len: int, heads: int, causal: bool, **tuning: int) -> Launch:
    shape = batch, seq_len, heads, HEAD_DIM
    q, k, v, o = (torch.randn(shape, dtype=torch.float16, device="cuda") for _ in range(4))
    return Launch(
        partial(launch, q, k, v, o, causal, **tuning),
        useful_flops=4 * batch * heads * seq_len**2 * HEAD_DIM // (2 if causal else 1),
        outputs=("o",),
        reference=partial(references.attention, causal=causal),
    )
