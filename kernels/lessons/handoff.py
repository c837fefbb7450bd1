"""Y = X. A loader warp hands tiles to a reader warp through one place in shared memory.

`full` tells the reader that a tile has landed, and `empty` tells the loader that it has been read.
With its defaults the kernel is right. Each other value of a parameter is a classic mistake.
"""

from typing import no_type_check

from tvm.backend.cuda.lang.pipeline import MBarrier, TMABar
from tvm.script import tirx as T
from tvm.script.tirx import tile as Tx

from warpsight.kernels.blackwell import parts
from warpsight.sim.launch import Launch
from warpsight.sim.teaching.handoff import TILE_BYTES, TILES

LOADER, READER = 0, 1
COLUMNS = 64
ROWS = TILE_BYTES // (2 * COLUMNS)


def build(first_parity: int, announced: int, arrivals: int, reader_flips: bool) -> Launch:
    shape = ROWS, TILES * COLUMNS

    @no_type_check
    @T.prim_func
    def handoff(X: T.Buffer(shape, "float16"), Y: T.Buffer(shape, "float16")):
        T.device_entry()
        T.cta_id([1])
        warp = T.warp_id([2])
        lane = T.lane_id([32])
        pool = T.SMEMPool()
        full = TMABar(pool, 1)
        empty = MBarrier(pool, 1)
        tile = pool.alloc_tcgen05_mma_AB((ROWS, COLUMNS))
        pool.commit()
        full.init(1)
        empty.init(arrivals)
        parts.fence_barrier_init()
        T.cuda.cta_sync()

        if warp == LOADER and lane == 0:
            for n in range(TILES):
                empty.wait(0, (first_parity + n) % 2)
                full.arrive(0, announced)
                parts.load_tile(tile[:, :], X, 0, n, full.ptr_to([0]))

        if warp == READER:
            for n in range(TILES):
                full.wait(0, n % 2 if reader_flips else 0)
                Tx.warp.copy(Y[:, n * COLUMNS : (n + 1) * COLUMNS], tile[:, :])
                parts.fence_proxy()
                T.cuda.warp_sync()  # every lane has read its part
                if lane == 0:
                    empty.arrive(0)

    roles = {"loader": [LOADER], "reader": [READER]}
    return Launch(handoff, roles=roles, outputs=("Y",), reference=lambda x: x)
