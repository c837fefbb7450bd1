"""Step 4: TMA moves the tiles.

One thread now runs the whole K loop. With a single stage the load and the MMA still take turns,
so every K-step pays the full latency of a load.
"""

from typing import no_type_check

from tvm.backend.cuda.lang.pipeline import TCGen05Bar, TMABar
from tvm.script import tirx as T
from tvm.script.tirx import tile as Tx

from warpsight.kernels.blackwell import parts
from warpsight.kernels.blackwell.sizes import (
    TILE_K,
    TILE_M,
    WARPGROUP,
    operand_bytes,
)
from warpsight.sim.launch import Launch


def build(M: int, N: int, K: int, tile_n: int, tma_store: bool = True) -> Launch:
    @no_type_check
    @T.prim_func
    def gemm_step4(
        A: T.Buffer((M, K), "float16"),
        B: T.Buffer((N, K), "float16"),
        D: T.Buffer((M, N), "float16"),
    ):
        T.device_entry()
        tile_row, tile_column = T.cta_id([M // TILE_M, N // tile_n])
        T.warpgroup_id([1])
        warp = T.warp_id([4])
        thread = T.thread_id([WARPGROUP])

        pool = T.SMEMPool()
        tmem_address = pool.alloc((1,), "uint32")
        loaded = TMABar(pool, 1)
        multiplied = TCGen05Bar(pool, 1)
        a_tile = pool.alloc_tcgen05_mma_AB((TILE_M, TILE_K))
        b_tile = pool.alloc_tcgen05_mma_AB((tile_n, TILE_K))
        d_tile = pool.alloc_tcgen05_mma_AB((TILE_M, tile_n))
        pool.commit()

        loaded.init(1)
        multiplied.init(1)
        parts.fence_barrier_init()
        if warp == 0:
            parts.allocate_tmem(tmem_address)
        parts.sync_cta()
        tmem_base: T.let = tmem_address[0]
        accumulator = parts.accumulator_at(tmem_base, tile_n)

        m = T.meta_var(tile_row * TILE_M)
        n = T.meta_var(tile_column * tile_n)
        if warp == 0 and T.cuda.elect_sync() != 0:
            for k in range(K // TILE_K):
                # The phase ends when this thread has arrived and this many bytes have landed.
                loaded.arrive(0, operand_bytes(TILE_M + tile_n))
                parts.load_tile(a_tile[:, :], A, m, k, loaded.ptr_to([0]))
                parts.load_tile(b_tile[:, :], B, n, k, loaded.ptr_to([0]))
                loaded.wait(0, k % 2)
                parts.fence_after_sync()
                Tx.gemm_async(accumulator[:, :], a_tile[:, :], b_tile[:, :], accum=k > 0)
                multiplied.arrive(0)
                multiplied.wait(0, k % 2)  # the next loads overwrite the tiles
                parts.fence_after_sync()
        parts.sync_cta()  # the sum is complete

        row = T.alloc_local((tile_n,), "float16")
        parts.read_accumulator(row, accumulator)
        if tma_store:
            Tx.copy(d_tile[thread, :], row[:])
            parts.fence_proxy()
        else:  # as in step 3, to show what the loads gain alone
            Tx.copy(D[m + thread, n : n + tile_n], row[:])
        parts.sync_cta()  # every row has left TMEM
        if tma_store and thread == 0:
            parts.store_tile(D, m, n, d_tile[:, :])
            parts.wait_for_stores()
        if warp == 0:
            parts.free_tmem(tmem_base)

    return parts.gemm_launch(gemm_step4, M, N, K, {"issue": [0], "write-back": range(1, 4)})
