"""D = W·Xᵀ: a batch of rows X meets a large matrix of weights W, as in a layer of a model.

The weights are the MMA's first operand, so a small batch makes a narrow tile and needs no padding.
A TMA warp fills a ring of stages as in gemm-step7, and each CTA computes one tile.
"""

from typing import no_type_check

from tvm.backend.cuda.lang.pipeline import TCGen05Bar, TMABar
from tvm.script import tirx as T
from tvm.script.tirx import tile as Tx

from warpsight.kernels.blackwell import parts
from warpsight.kernels.blackwell.sizes import (
    BARRIER_BYTES,
    SHARED_LIMIT,
    TILE_M,
    operand_bytes,
)
from warpsight.sim.launch import Launch

TMA_WARP, MMA_WARP = 4, 5  # warps 0 to 3 write back
MAX_WIDTH = 256  # of an MMA
# The type, and how many of its values make a row of 128 bytes.
TYPES = {"fp16": ("float16", 64), "fp8": ("float8_e4m3fn", 128)}


def build(batch: int, dtype: str, N: int, K: int) -> Launch:
    (element, tile_k), width = TYPES[dtype], min(batch, MAX_WIDTH)
    stage_bytes, k_steps = operand_bytes(TILE_M + width), K // tile_k
    stages, part = (SHARED_LIMIT - BARRIER_BYTES) // stage_bytes, min(width, parts.READ_COLUMNS)

    @no_type_check
    @T.prim_func
    def batch_gemm(
        W: T.Buffer((N, K), element),
        X: T.Buffer((batch, K), element),
        D: T.Buffer((N, batch), "float16"),
    ):
        T.device_entry()
        across, down = T.cta_id([batch // width, N // TILE_M])
        warp = T.warp_id([6])
        thread = T.thread_id([6 * 32])
        pool = T.SMEMPool()
        tmem_address = pool.alloc((1,), "uint32")
        full = TMABar(pool, stages)
        empty = TCGen05Bar(pool, stages)
        summed = TCGen05Bar(pool, 1)
        w_ring = pool.alloc_tcgen05_mma_AB((stages, TILE_M, tile_k), element)
        x_ring = pool.alloc_tcgen05_mma_AB((stages, width, tile_k), element)
        pool.commit()

        full.init(1)
        empty.init(1)
        summed.init(1)
        parts.fence_barrier_init()
        if warp == 0:
            parts.allocate_tmem(tmem_address)
        parts.sync_cta()
        tmem_base: T.let = tmem_address[0]
        accumulator = parts.accumulator_at(tmem_base, width)
        top, left = T.meta_var((down * TILE_M, across * width))

        if warp == TMA_WARP:
            if T.cuda.elect_sync():
                ring = parts.RingState(stages, phase=1)
                for k in range(k_steps):
                    empty.wait(ring.stage, ring.phase)
                    full.arrive(ring.stage, stage_bytes)
                    landed = T.meta_var(full.ptr_to([ring.stage]))
                    parts.load_tile(w_ring[ring.stage, :, :], W, top, k, landed)
                    parts.load_tile(x_ring[ring.stage, :, :], X, left, k, landed)
                    ring.advance()

        elif warp == MMA_WARP:
            if T.cuda.elect_sync():
                ring = parts.RingState(stages, phase=0)
                for k in range(k_steps):
                    full.wait(ring.stage, ring.phase)
                    parts.fence_after_sync()
                    w, x = T.meta_var((w_ring[ring.stage, :, :], x_ring[ring.stage, :, :]))
                    Tx.gemm_async(accumulator[:, :], w, x, accum=k > 0)
                    empty.arrive(ring.stage)
                    ring.advance()
                summed.arrive(0)

        elif warp < TMA_WARP:
            summed.wait(0, 0)
            parts.fence_after_sync()
            row = T.alloc_local((part,), "float16")
            for n in T.unroll(width // part):
                parts.read_accumulator(row, accumulator, n * part)
                Tx.copy(D[top + thread, left + n * part : left + (n + 1) * part], row[:])

        parts.sync_cta()
        if warp == 0:
            parts.free_tmem(tmem_base)

    roles = {"write-back": range(4), "TMA": [TMA_WARP], "MMA": [MMA_WARP]}
    return parts.gemm_launch(batch_gemm, N, batch, K, roles)
