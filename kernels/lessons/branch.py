"""Each thread takes one side of a branch. Both sides are chains of the same length."""

from typing import Any, no_type_check

from tvm.script import tirx as T

from warpsight.sim.launch import Launch
from warpsight.sim.teaching.divergence import CONDITIONS

CTAS, STEPS = 148, 512
UP, DOWN = 1.001, 0.999


def build(condition: str, threads: int) -> Launch:
    holds = CONDITIONS[condition]

    @no_type_check
    @T.prim_func
    def branch(X: T.Buffer((CTAS, threads), "float32"), Y: T.Buffer((CTAS, threads), "float32")):
        T.device_entry()
        cta = T.cta_id([CTAS])
        thread = T.thread_id([threads])

        value: T.float32 = X[cta, thread]
        if holds(thread):
            for _step in T.serial(STEPS):
                value = value * T.float32(UP)
        else:
            for _step in T.serial(STEPS):
                value = value * T.float32(DOWN)
        Y[cta, thread] = value

    def reference(x: Any) -> Any:
        return x * x.new_tensor([(UP if holds(t) else DOWN) ** STEPS for t in range(threads)])

    return Launch(branch, outputs=("Y",), reference=reference)
