"""Lane i of each warp reads X[offset + stride × i], in many stretches of X, and adds them up."""

from typing import Any, no_type_check

from tvm.script import tirx as T

from warpsight.sim.launch import Launch

CTAS, WARPS, LANES, LOADS = 148, 8, 32, 32


def build(stride: int, offset: int) -> Launch:
    stretch = LANES * max(stride, 1)  # whole lines, so that every load is aligned alike
    length = CTAS * WARPS * LOADS * stretch + LANES

    @no_type_check
    @T.prim_func
    def strided(X: T.Buffer((length,), "float32"), Y: T.Buffer((CTAS, WARPS, LANES), "float32")):
        T.device_entry()
        cta = T.cta_id([CTAS])
        warp = T.warp_id([WARPS])
        lane = T.lane_id([LANES])

        values = T.alloc_local((LOADS,), "float32")
        for load in T.unroll(LOADS):
            start = T.meta_var(((cta * WARPS + warp) * LOADS + load) * stretch)
            values[load] = X[start + offset + stride * lane]
        total: T.float32 = T.float32(0)
        for load in T.unroll(LOADS):
            total = total + values[load]
        Y[cta, warp, lane] = total

    def reference(x: Any) -> Any:
        steps = WARPS * LOADS * stretch, LOADS * stretch, stretch, stride
        return x[offset:].as_strided((CTAS, WARPS, LOADS, LANES), steps).double().sum(2)

    return Launch(strided, outputs=("Y",), reference=reference)
