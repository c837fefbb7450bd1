"""The sum of each column in fp32, as for a bias's gradient. It only reads, in a long loop.

A CTA takes 32 columns. Its warps share the rows, and add their sums up in shared memory.
"""

from tvm.script import tirx as T

from warpsight import Launch
from warpsight.kernels.entry import require_multiple


def build(rows: int = 4096, columns: int = 4096, warps: int = 8) -> Launch:
    require_multiple("rows", rows, warps, "a row for each warp")
    require_multiple("columns", columns, 32, "a warp's lanes")

    @T.prim_func
    def column_sum(X: T.Buffer((rows, columns), "float32"), Y: T.Buffer((columns,), "float32")):
        T.device_entry()
        cta = T.cta_id([columns // 32])
        lane, warp = T.thread_id([32, warps])
        column = T.meta_var(cta * 32 + lane)
        sums = T.alloc_shared((warps, 32), "float32")

        total: T.float32 = 0.0
        for step in T.serial(rows // warps):
            total += X[step * warps + warp, column]
        sums[warp, lane] = total
        T.cuda.cta_sync()
        if warp == 0:
            for other in T.unroll(warps - 1):
                total += sums[other + 1, lane]
            Y[column] = total

    return Launch(
        column_sum, useful_flops=rows * columns, outputs=("Y",), reference=lambda x: x.sum(0)
    )
