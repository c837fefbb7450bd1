"""A small persistent gemm-step4: two CTAs take two tiles each, with an accumulator for each tile.

`fault` switches on one mistake that changes only the values. With None, the kernel is correct.
"""

from typing import no_type_check

from tvm.backend.cuda.lang.pipeline import TCGen05Bar, TMABar
from tvm.backend.cuda.tile_primitive.tma_utils import SwizzleMode, mma_shared_layout
from tvm.script import tirx as T
from tvm.script.tirx import tile as Tx

from warpsight.kernels.blackwell import parts
from warpsight.kernels.blackwell.sizes import TILE_K, TILE_M, WARPGROUP, operand_bytes
from warpsight.sim.launch import Launch

TILES, TILE_N = 2, TILE_M  # D has 2 × 2 tiles, and a CTA takes a row of them
M, N = TILES * TILE_M, TILES * TILE_N
K = 2 * TILE_K + 32  # TMA fills the rest of the last step with zeros


def build(fault: str | None) -> Launch:
    k_steps = K // TILE_K if fault == "k-remainder" else (K + TILE_K - 1) // TILE_K
    b_stride = K - 32 if fault == "row-stride" else K
    swizzle = SwizzleMode.SWIZZLE_64B_ATOM if fault == "swizzle" else SwizzleMode.SWIZZLE_128B_ATOM
    b_layout = mma_shared_layout("float16", swizzle, (TILE_N, TILE_K))

    @no_type_check
    @T.prim_func
    def grid_gemm(
        A: T.Buffer((M, K), "float16"),
        B: T.Buffer((N, K), "float16"),
        D: T.Buffer((M, N), "float16"),
    ):
        b_rows = B.view(N, K, layout=T.TileLayout(T.S[(N, K) : (b_stride, 1)]))  # for its map
        T.device_entry()
        tile_row = T.cta_id([TILES])
        T.warpgroup_id([1])
        warp = T.warp_id([4])
        thread = T.thread_id([WARPGROUP])

        pool = T.SMEMPool()
        tmem_address = pool.alloc((1,), "uint32")
        loaded = TMABar(pool, 1)
        multiplied = TCGen05Bar(pool, 1)
        a_tile = pool.alloc_tcgen05_mma_AB((TILE_M, TILE_K))
        b_tile = pool.alloc_tcgen05_mma_AB((TILE_N, TILE_K))
        d_tile = pool.alloc_tcgen05_mma_AB((TILE_M, TILE_N))
        pool.commit()
        b_operand = b_tile.view(TILE_N, TILE_K, layout=b_layout)  # as the MMA reads it

        loaded.init(1)
        multiplied.init(1)
        parts.fence_barrier_init()
        if warp == 0:
            parts.allocate_tmem(tmem_address)
        parts.sync_cta()
        tmem_base: T.let = tmem_address[0]
        accumulators = parts.accumulator_at(tmem_base, N)

        row = T.alloc_local((TILE_N,), "float16")
        for tile_column in range(TILES):
            m, n = T.meta_var((tile_row * TILE_M, tile_column * TILE_N))
            if warp == 0 and T.cuda.elect_sync() != 0:
                for k in range(k_steps):  # bug: k-remainder
                    phase, full = T.meta_var(((tile_column * k_steps + k) % 2, loaded.ptr_to([0])))
                    loaded.arrive(0, operand_bytes(TILE_M + TILE_N))
                    parts.load_tile(a_tile[:, :], A, m, k, full)
                    b_step = T.meta_var(0 if fault == "k-offset" else k)
                    # bug: k-offset, row-stride, swizzle
                    parts.load_tile(b_tile[:, :], b_rows, n, b_step, full)
                    loaded.wait(0, phase)
                    parts.fence_after_sync()
                    if fault == "accumulate-always":
                        adds = T.meta_var(True)
                    elif fault == "accumulate-never":
                        adds = T.meta_var(False)
                    else:
                        adds = T.meta_var(k > 0)
                    sums = T.meta_var(accumulators[:, n : n + TILE_N])
                    # bug: accumulate-always, accumulate-never, swizzle
                    Tx.gemm_async(sums, a_tile[:, :], b_operand[:, :], accum=adds)
                    multiplied.arrive(0)
                    multiplied.wait(0, phase)
                    parts.fence_after_sync()
            parts.sync_cta()

            first_column = T.meta_var(0 if fault == "tmem-columns" else n)
            parts.read_accumulator(row, accumulators, first_column)  # bug: tmem-columns
            Tx.copy(d_tile[thread, :], row[:])
            parts.fence_proxy()
            parts.sync_cta()
            if thread == 0:
                top, left = T.meta_var((n, m) if fault == "swapped-tiles" else (m, n))
                parts.store_tile(D, top, left, d_tile[:, :])  # bug: swapped-tiles
                parts.wait_for_stores()
            parts.sync_cta()
        if warp == 0:
            parts.free_tmem(tmem_base)

    return parts.gemm_launch(grid_gemm, M, N, K, {"issue": [0], "write-back": range(1, 4)})
