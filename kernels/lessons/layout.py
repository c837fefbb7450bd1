"""One MMA makes a tile, and Y shows where a layout keeps each element of its 16 × 16 corner.

Y is the storage itself: TMEM by lane and column, registers by lane and register, or shared memory
in the order of its addresses.
"""

from typing import Any, no_type_check

from tvm.backend.cuda.lang.pipeline import TCGen05Bar
from tvm.script import tirx as T
from tvm.script.tirx import tile as Tx
from tvm.tirx.layout import S, TileLayout

from warpsight.kernels import references
from warpsight.kernels.blackwell import parts
from warpsight.kernels.blackwell.sizes import TILE_K, TILE_M, WARPGROUP
from warpsight.sim.launch import Launch
from warpsight.sim.teaching.layouts import LAYOUTS, SIDE

TMEM_COLUMNS = 32  # the least that can be allocated
IN_MEMORY = {
    "row-major": TileLayout(S[SIDE, SIDE]),
    "tiled": TileLayout(S[8, 8]).tile(TileLayout(S[2, 2]), [2, 2], [8, 8]),
}


def build(layout: str) -> Launch:
    holders, each = LAYOUTS[layout].storage
    # 32x32b gives each thread one TMEM lane. 16x256b spreads 16 lanes over the whole warp.
    shape = "16x256b.x2" if layout == "registers" else "32x32b.x16"
    in_memory = IN_MEMORY.get(layout)

    @no_type_check
    @T.prim_func
    def show_layout(
        A: T.Buffer((TILE_M, TILE_K), "float16"),
        B: T.Buffer((SIDE, TILE_K), "float16"),
        Y: T.Buffer((holders, each), "float32"),
    ):
        T.device_entry()
        T.cta_id([1])
        warp = T.warp_id([4])
        thread = T.thread_id([WARPGROUP])
        pool = T.SMEMPool()
        tmem_address = pool.alloc((1,), "uint32")
        multiplied = TCGen05Bar(pool, 1)
        a_tile = pool.alloc_tcgen05_mma_AB((TILE_M, TILE_K))
        b_tile = pool.alloc_tcgen05_mma_AB((SIDE, TILE_K))
        storage = pool.alloc((holders, each), "float32")
        pool.commit()

        multiplied.init(1)
        parts.fence_barrier_init()
        if warp == 0:
            parts.allocate_tmem(tmem_address, columns=TMEM_COLUMNS)
        Tx.cta.copy(a_tile[:, :], A[:, :])
        Tx.cta.copy(b_tile[:, :], B[:, :])
        parts.fence_proxy()
        parts.sync_cta()
        tmem_base: T.let = tmem_address[0]
        accumulator = parts.accumulator_at(tmem_base, SIDE)
        if thread == 0:
            Tx.gemm_async(accumulator[:, :], a_tile[:, :], b_tile[:, :], accum=False)
            multiplied.arrive(0)
        multiplied.wait(0, 0)
        parts.fence_after_sync()

        if warp == 0:
            mine = T.alloc_local((each,), "float32")
            registers = T.meta_var([mine[i] for i in range(each)])
            T.ptx[f"tcgen05.ld.sync.aligned.{shape}.b32"](*registers, tmem_base)
            T.ptx.tcgen05.wait__ld.sync.aligned()
            if in_memory is not None:
                tile = storage.view(SIDE, SIDE, layout=in_memory)
                if thread < SIDE:
                    for column in T.unroll(SIDE):
                        tile[thread, column] = mine[column]
                T.cuda.warp_sync()
                if thread < holders:
                    for i in T.unroll(each):
                        mine[i] = storage[thread, i]
            if thread < holders:
                for i in T.unroll(each):
                    Y[thread, i] = mine[i]

        parts.sync_cta()
        if warp == 0:
            parts.free_tmem(tmem_base, columns=TMEM_COLUMNS)

    def reference(a: Any, b: Any) -> Any:
        return references.matmul(a[:SIDE], b).flatten()[LAYOUTS[layout].contents()].view(-1, each)

    return Launch(show_layout, roles={"all work": range(4)}, outputs=("Y",), reference=reference)
