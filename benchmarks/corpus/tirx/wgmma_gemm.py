"""D = A·Bᵀ in fp16, as a first Hopper GEMM is written: one tile a CTA, and no roles.

All warps finish a step's MMAs and meet, and then one thread refills that stage. The result goes
straight from registers to global memory.
"""

from tvm.backend.cuda.lang.pipeline import TMABar
from tvm.script import tirx as T
from tvm.script.tirx import tile as Tx

from warpsight import Launch
from warpsight.kernels import references
from warpsight.kernels.entry import require_multiple
from warpsight.kernels.hopper import wgmma
from warpsight.kernels.hopper.shapes import MMA_ROWS, TILE_K, WARP_ROWS


def build(
    M: int = 4096,
    N: int = 4096,
    K: int = 4096,
    tile_m: int = 128,
    tile_n: int = 128,
    stages: int = 3,
) -> Launch:
    require_multiple("M", M, tile_m)
    require_multiple("N", N, tile_n)
    require_multiple("K", K, TILE_K)
    steps = K // TILE_K

    @T.prim_func
    def wgmma_gemm(
        A: T.Buffer((M, K), "float16"),
        B: T.Buffer((N, K), "float16"),
        D: T.Buffer((M, N), "float16"),
    ):
        T.device_entry()
        across, down = T.cta_id([N // tile_n, M // tile_m])
        warp = T.warp_id([tile_m // WARP_ROWS])
        lane = T.lane_id([32])
        top, left = T.meta_var((down * tile_m, across * tile_n))
        pool = T.SMEMPool()
        full = TMABar(pool, stages)
        a_tiles = pool.alloc_tcgen05_mma_AB((stages, tile_m, TILE_K), "float16")
        b_tiles = pool.alloc_tcgen05_mma_AB((stages, tile_n, TILE_K), "float16")
        pool.commit()
        full.init(1)
        T.ptx.fence.proxy.async_.shared__cta()
        T.cuda.cta_sync()
        acc = T.alloc_local((tile_n // 2,), "float32")
        pair = T.alloc_local((2,), "float16")

        @T.inline
        def load(step):
            stage, k = T.meta_var((step % stages, step * TILE_K))
            tma = T.meta_var({"dispatch": "tma_auto", "mbar": full.ptr_to([stage])})
            if warp == 0 and lane == 0 and step < steps:
                full.arrive(stage, (tile_m + tile_n) * TILE_K * 2)
                Tx.copy_async(a_tiles[stage, :, :], A[top : top + tile_m, k : k + TILE_K], **tma)
                Tx.copy_async(b_tiles[stage, :, :], B[left : left + tile_n, k : k + TILE_K], **tma)

        for step in T.serial(stages):
            load(step)
        for step in T.serial(steps):
            stage = T.meta_var(step % stages)
            full.wait(stage, step // stages % 2)
            rows = T.meta_var([stage, warp // 4 * MMA_ROWS, 0])
            wgmma.multiply_shared(acc, a_tiles, rows, b_tiles, [stage, 0, 0], step > 0)
            wgmma.wait(0)
            T.cuda.cta_sync()
            load(step + stages)

        for n in T.unroll(tile_n // 4):
            row = T.meta_var(top + warp * WARP_ROWS + lane // 4 + 8 * wgmma.row_of(2 * n))
            for i in T.unroll(2):
                pair[i] = T.Cast("float16", acc[2 * n + i])
            for i in T.vectorized(2):
                D[row, left + wgmma.column_of(2 * n, lane) + i] = pair[i]

    return Launch(
        wgmma_gemm, useful_flops=2 * M * N * K, outputs=("D",), reference=references.matmul
    )
