"""Softmax along rows in fp32. A warp keeps one row in registers, and reduces it with shuffles."""

from tvm.script import tirx as T

from warpsight import Launch
from warpsight.kernels.entry import require_multiple


def build(rows: int = 8192, columns: int = 1024, warps: int = 4) -> Launch:
    require_multiple("rows", rows, warps, "a row for each warp")
    require_multiple("columns", columns, 32, "a warp's lanes")
    share = columns // 32

    @T.prim_func
    def row_softmax(
        X: T.Buffer((rows, columns), "float32"), Y: T.Buffer((rows, columns), "float32")
    ):
        T.device_entry()
        cta = T.cta_id([rows // warps])
        lane, warp = T.thread_id([32, warps])
        row = T.meta_var(cta * warps + warp)
        x = T.alloc_local((share,), "float32")

        for i in T.unroll(share):
            x[i] = X[row, i * 32 + lane]
        peak: T.float32 = x[0]
        for i in T.unroll(share):
            peak = T.max(peak, x[i])
        peak = T.cuda.warp_max(peak)

        total: T.float32 = 0.0
        for i in T.unroll(share):
            x[i] = T.exp(x[i] - peak)
            total += x[i]
        scale: T.float32 = 1.0 / T.cuda.warp_sum(total)
        for i in T.unroll(share):
            Y[row, i * 32 + lane] = x[i] * scale

    return Launch(row_softmax, outputs=("Y",), reference=lambda x: x.softmax(-1))
