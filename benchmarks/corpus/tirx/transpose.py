"""Y = Xᵀ in fp32, a tile of 32×32 for each CTA.

With `staged`, the tile turns in shared memory and a warp stores a row. Without it, a warp stores a
column: 4 bytes in each of 32 sectors.
"""

from tvm.script import tirx as T

from warpsight import Launch
from warpsight.kernels.entry import require_multiple

TILE, WARPS = 32, 8


def build(rows: int = 2048, columns: int = 2048, staged: bool = True) -> Launch:
    require_multiple("rows", rows, TILE)
    require_multiple("columns", columns, TILE)

    @T.prim_func
    def transpose(X: T.Buffer((rows, columns), "float32"), Y: T.Buffer((columns, rows), "float32")):
        T.device_entry()
        across, down = T.cta_id([columns // TILE, rows // TILE])
        lane, warp = T.thread_id([TILE, WARPS])
        top, left = T.meta_var((down * TILE, across * TILE))

        if staged:
            tile = T.alloc_shared((TILE, TILE + 1), "float32")  # padded against bank conflicts
            for i in T.unroll(TILE // WARPS):
                tile[i * WARPS + warp, lane] = X[top + i * WARPS + warp, left + lane]
            T.cuda.cta_sync()
            for i in T.unroll(TILE // WARPS):
                Y[left + i * WARPS + warp, top + lane] = tile[lane, i * WARPS + warp]
        else:
            for i in T.unroll(TILE // WARPS):
                Y[left + lane, top + i * WARPS + warp] = X[top + i * WARPS + warp, left + lane]

    return Launch(transpose, outputs=("Y",), reference=lambda x: x.T.contiguous())
