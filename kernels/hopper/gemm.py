"""D = A·Bᵀ on Hopper: TMA fills a ring of stages, and a warpgroup for each 64 rows empties it.

A tile may reach past the edge of a matrix. TMA reads zeros there and writes nothing, so such a
tile is worked on like any other.
"""

from math import ceil
from typing import Any, no_type_check

from tvm.backend.cuda.lang.pipeline import MBarrier, PipelineState, TMABar
from tvm.script import tirx as T
from tvm.script.tirx import tile as Tx

from warpsight.kernels import references
from warpsight.kernels.hopper import GEMM, wgmma
from warpsight.kernels.hopper.shapes import (
    DTYPES,
    MMA_ROWS,
    RAGGED_NOTE,
    SWIZZLE_COLUMNS,
    TILE_K,
    WARP_ROWS,
    GemmShape,
    tma_dispatch,
)
from warpsight.sim.launch import Launch


def gemm(**params: Any) -> Launch:
    """The parameters are GemmShape's."""
    complete: dict[str, Any] = GEMM.complete(params)
    shape = GemmShape(**complete)
    roles = {"consumer": range(shape.mma_warps)}
    if shape.specialize:
        roles["producer"] = range(shape.mma_warps, shape.mma_warps + 1)
    return Launch(
        _kernel(shape),
        roles=roles,
        useful_flops=2 * shape.M * shape.N * shape.K,
        outputs=("D",),
        reference=references.matmul,
        notes=[RAGGED_NOTE] * shape.ragged,
    )


@no_type_check
def _kernel(shape):
    M, N, K, dtype = shape.M, shape.N, shape.K, DTYPES[shape.dtype]
    tile_m, tile_n, stages, cluster = shape.tile_m, shape.tile_n, shape.stages, shape.cluster
    mma_warps, store_slots = shape.mma_warps, shape.store_slots
    k_steps = ceil(K / TILE_K)
    b_share = tile_n // cluster  # each CTA of a cluster loads its share of B for all of them
    multicast = {"cta_mask": 2**cluster - 1} if cluster > 1 else {}
    dispatch = tma_dispatch(shape)

    def corner(cta, nth):
        """The first row and column of a CTA's nth tile. Tiles go down a band, then across."""
        tile = cta // cluster + nth * shape.clusters
        band_tiles = shape.band * shape.tiles_across
        row = tile // band_tiles * shape.band + tile % shape.band
        return (row * cluster + cta % cluster) * tile_m, tile % band_tiles // shape.band * tile_n

    def inside(first, rows):
        """Where to load from. Rows past the edge are never stored, so any will do for them."""
        return T.min(first, rows - 1) if shape.ragged else first

    @T.prim_func
    def hopper_gemm(
        A: T.Buffer((M, K), dtype), B: T.Buffer((N, K), dtype), D: T.Buffer((M, N), dtype)
    ):
        T.device_entry()
        T.attr({"tirx.launch_bounds_min_blocks_per_sm": 1})
        cta = T.cta_id([shape.clusters * cluster])
        if cluster > 1:  # noqa: SIM108 (TVMScript would evaluate both arms of an expression)
            rank = T.cta_id_in_cluster([cluster])
        else:
            rank = T.meta_var(0)
        warp = T.warp_id([mma_warps + shape.specialize])
        lane = T.lane_id([32])

        pool = T.SMEMPool()
        full = TMABar(pool, stages)
        empty = MBarrier(pool, stages)
        a_tiles = pool.alloc_tcgen05_mma_AB((stages, tile_m, TILE_K), dtype)
        b_tiles = pool.alloc_tcgen05_mma_AB((stages, tile_n, TILE_K), dtype)
        staging = pool.alloc_tcgen05_mma_AB(
            (mma_warps * store_slots, WARP_ROWS, SWIZZLE_COLUMNS), dtype
        )
        pool.commit()

        full.init(1)
        empty.init(mma_warps * cluster)  # a load overwrites the stage in every CTA of the cluster
        T.ptx.fence.mbarrier_init.release.cluster()
        T.ptx.fence.proxy.async_.shared__cta()
        if cluster > 1:
            T.cuda.cluster_sync()
        else:
            T.cuda.cta_sync()

        tiles: T.let = T.ceildiv(shape.tiles - cta // cluster, shape.clusters)
        steps: T.let = tiles * k_steps
        write = PipelineState(stages, phase=1)  # the ring starts empty, so the first waits pass
        read = PipelineState(stages, phase=0)
        loaded = T.alloc_local((1,), "int32")  # counts on across tiles, so loads run ahead
        loaded[0] = 0

        # With no producer, warp 0 loads between its MMAs, each time that it has released a stage.
        is_producer = T.meta_var(warp == mma_warps if shape.specialize else False)
        also_loads = T.meta_var(False if shape.specialize else warp == 0 and loaded[0] < steps)

        @T.inline
        def load():
            m, n = T.meta_var(corner(cta, loaded[0] // k_steps))
            k = T.meta_var(loaded[0] % k_steps * TILE_K)
            share = T.meta_var(rank * b_share)
            a_row, b_row = T.meta_var((inside(m, M), inside(n + share, N)))
            tma = T.meta_var({"dispatch": dispatch, "mbar": full.ptr_to([write.stage])})
            if T.cuda.elect_sync():
                full.arrive(write.stage, shape.stage_bytes)
                Tx.copy_async(
                    a_tiles[write.stage, :, :], A[a_row : a_row + tile_m, k : k + TILE_K], **tma
                )
                Tx.copy_async(
                    b_tiles[write.stage, share : share + b_share, :],
                    B[b_row : b_row + b_share, k : k + TILE_K],
                    **tma,
                    **multicast,
                )
            write.advance()
            loaded[0] = loaded[0] + 1

        @T.inline
        def release(stage):
            if cluster > 1:
                if lane < cluster:
                    empty.arrive(stage, remote=lane)
            elif lane == 0:
                empty.arrive(stage)

        @T.inline
        def store_without_tma(slot, row, column):
            """Neighbouring lanes take neighbouring elements, so that their writes are coalesced."""
            top: T.int64 = T.Cast("int64", row)  # D may have more than 2³¹ elements
            left: T.int32 = column
            for i in range(T.min(WARP_ROWS, M - row)):
                for half in T.unroll(SWIZZLE_COLUMNS // 32):
                    j = T.meta_var(32 * half + lane)
                    if left + j < N:
                        D[top + i, left + j] = staging[slot, i, j]

        if is_producer:
            for _step in range(steps):
                empty.wait(write.stage, write.phase)
                load()
        else:
            acc = T.alloc_local((tile_n // 2,), "float32")
            previous: T.int32 = 0
            if also_loads:
                for _step in range(T.min(stages, steps)):
                    load()

            for nth in range(tiles):
                # Step k issues its MMAs, then frees the stage of step k − 1, so that the tensor
                # cores never run dry.
                for k in range(k_steps):
                    full.wait(read.stage, read.phase)
                    rows = T.meta_var([read.stage, warp // 4 * MMA_ROWS, 0])
                    wgmma.multiply_shared(acc, a_tiles, rows, b_tiles, [read.stage, 0, 0], k > 0)
                    wgmma.wait(1)
                    if k > 0:
                        release(previous)
                        if also_loads:
                            empty.wait(write.stage, write.phase)
                            load()
                    previous = read.stage
                    read.advance()
                wgmma.wait(0)
                release(previous)
                if also_loads:
                    empty.wait(write.stage, write.phase)
                    load()

                # Each warp stores its own 16 rows, so it needs no barrier with the others.
                m, n = T.meta_var(corner(cta, nth))
                row: T.let = m + warp * WARP_ROWS
                for strip in T.unroll(tile_n // SWIZZLE_COLUMNS):
                    slot = T.meta_var(warp * store_slots + strip % store_slots)
                    column = T.meta_var(n + strip * SWIZZLE_COLUMNS)
                    in_bounds = T.meta_var(T.And(row < M, column < N) if shape.ragged else True)
                    T.ptx.cp.async_.bulk.wait_group.read(store_slots - 1)
                    T.cuda.warp_sync()
                    wgmma.stage_strip(staging, [slot, 0, 0], acc, strip, lane)
                    if not shape.tma_stores:
                        store_without_tma(slot, row, column)
                    elif T.cuda.elect_sync():
                        if in_bounds:
                            Tx.copy_async(
                                D[row : row + WARP_ROWS, column : column + SWIZZLE_COLUMNS],
                                staging[slot, :, :],
                                dispatch=dispatch,
                            )
                        # Even an empty group, since the wait above counts one for each strip.
                        T.ptx.cp.async_.bulk.commit_group()
            T.ptx.cp.async_.bulk.wait_group.read(0)  # shared memory must outlive the stores

        if cluster > 1:
            T.cuda.cluster_sync()  # and it must outlive the peer's arrivals

    return hopper_gemm
