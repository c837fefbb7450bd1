"""A small gemm-step8: one pair of CTAs takes two tiles through a two-stage ring.

`fault` switches on one mistake in how the two work together. With None, the kernel is correct.
"""

from typing import no_type_check

from tvm.backend.cuda.lang.pipeline import MBarrier, PipelineState, TCGen05Bar, TMABar
from tvm.script import tirx as T
from tvm.script.tirx import tile as Tx

from warpsight.kernels.blackwell import parts
from warpsight.kernels.blackwell.sizes import PAIR, TILE_K, TILE_M, WARPGROUP, operand_bytes
from warpsight.sim.launch import Launch

TILES, K_STEPS, STAGES = 2, 6, 2
M, N, K = TILES * PAIR * TILE_M, 128, K_STEPS * TILE_K
HALF_N = N // PAIR
TMA_WARP, MMA_WARP = 4, 5  # warps 0 to 3 write back
LEADER = 0  # a rank in the cluster
BOTH = 0b11  # a mask of ranks


def build(fault: str | None) -> Launch:
    own_bytes = operand_bytes(TILE_M + HALF_N)
    expected_bytes = own_bytes if fault == "pair-bytes" else PAIR * own_bytes

    @no_type_check
    @T.prim_func
    def pair_gemm(
        A: T.Buffer((M, K), "float16"),
        B: T.Buffer((N, K), "float16"),
        D: T.Buffer((M, N), "float16"),
    ):
        T.device_entry()
        T.cta_id([PAIR])
        rank = T.cta_id_in_cluster([PAIR])
        warp = T.warp_id([6])
        thread = T.thread_id([6 * 32])

        pool = T.SMEMPool()
        tmem_address = pool.alloc((1,), "uint32")
        tma2mma = TMABar(pool, STAGES)
        mma2tma = TCGen05Bar(pool, STAGES)
        mma2ld = TCGen05Bar(pool, 1)
        ld2mma = MBarrier(pool, 1)
        a_ring = pool.alloc_tcgen05_mma_AB((STAGES, TILE_M, TILE_K))
        b_ring = pool.alloc_tcgen05_mma_AB((STAGES, HALF_N, TILE_K))
        pool.commit()

        tma2mma.init(1)
        mma2tma.init(1)
        mma2ld.init(1)
        ld2mma.init(PAIR * WARPGROUP)
        parts.fence_barrier_init()
        parts.sync_cluster()
        if warp == 0:
            parts.allocate_tmem(tmem_address, PAIR)
        parts.sync_cluster()
        tmem_base: T.let = tmem_address[0]
        accumulator = parts.accumulator_at(tmem_base, N)

        if warp == TMA_WARP:
            report_to = tma2mma.remote_view(rank if fault == "peer-load" else LEADER)
            if T.cuda.elect_sync():
                ring = PipelineState(STAGES, phase=1)
                for tile in range(TILES):
                    top = T.meta_var((tile * PAIR + rank) * TILE_M)
                    for k in range(K_STEPS):
                        mma2tma.wait(ring.stage, ring.phase)
                        if fault == "peer-load":
                            tma2mma.arrive(ring.stage, own_bytes)  # bug: peer-load
                        elif rank == LEADER:
                            tma2mma.arrive(ring.stage, expected_bytes)  # bug: pair-bytes
                        full = T.meta_var(report_to.ptr_to([ring.stage]))
                        parts.load_tile(a_ring[ring.stage, :, :], A, top, k, full, PAIR)
                        b_top = T.meta_var(0 if fault == "pair-same-rows" else rank * HALF_N)
                        # bug: pair-same-rows
                        parts.load_tile(b_ring[ring.stage, :, :], B, b_top, k, full, PAIR)
                        ring.advance()

        elif warp == MMA_WARP:
            if rank == LEADER and T.cuda.elect_sync() != 0:
                ring = PipelineState(STAGES, phase=0)
                for tile in range(TILES):
                    ld2mma.wait(0, (tile + 1) % 2)
                    for k in range(K_STEPS):
                        tma2mma.wait(ring.stage, ring.phase)
                        parts.fence_after_sync()
                        a, b = T.meta_var((a_ring[ring.stage, :, :], b_ring[ring.stage, :, :]))
                        # bug: peer-load
                        Tx.gemm_async(accumulator[:, :], a, b, accum=k > 0, cta_group=PAIR)
                        mma2tma.arrive(ring.stage, cta_group=PAIR, cta_mask=BOTH)
                        ring.advance()
                    mma2ld.arrive(0, cta_group=PAIR, cta_mask=BOTH)

        elif warp < TMA_WARP:
            row = T.alloc_local((N,), "float16")
            for tile in range(TILES):
                mma2ld.wait(0, tile % 2)
                parts.fence_after_sync()
                parts.read_accumulator(row, accumulator)
                parts.fence_before_sync()
                ld2mma.arrive(0, remote=LEADER)
                Tx.copy(D[(tile * PAIR + rank) * TILE_M + thread, :], row[:])

        parts.sync_cluster()
        if warp == 0:
            parts.free_tmem(tmem_base, PAIR)

    roles = {"write-back": range(4), "TMA": [TMA_WARP], "MMA": [MMA_WARP]}
    return parts.gemm_launch(pair_gemm, M, N, K, roles)
