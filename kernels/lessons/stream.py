"""Every SM has `in_flight` slots in shared memory, and refills each as soon as its tile lands.

From HBM, every load is of a new tile. From L2, a slot goes round the same few tiles.
"""

from typing import Any, no_type_check

from tvm.backend.cuda.lang.pipeline import TMABar
from tvm.script import tirx as T
from tvm.script.tirx import tile as Tx

from warpsight.kernels.blackwell import parts
from warpsight.sim.launch import Launch
from warpsight.sim.teaching.hierarchy import ROUNDS, TILE_BYTES

CTAS, COLUMNS = 148, 64
FEW = 4  # tiles for each slot, which all fit in L2 together
ROWS = TILE_BYTES // (2 * COLUMNS)


def build(source: str, in_flight: int) -> Launch:
    rows, different = CTAS * in_flight * ROWS, ROUNDS if source == "HBM" else FEW

    @no_type_check
    @T.prim_func
    def stream(
        X: T.Buffer((rows, different * COLUMNS), "float16"), Y: T.Buffer((rows, COLUMNS), "float16")
    ):
        T.device_entry()
        cta = T.cta_id([CTAS])
        lane = T.thread_id([32])
        pool = T.SMEMPool()
        landed = TMABar(pool, in_flight)
        slots = pool.alloc_tcgen05_mma_AB((in_flight, ROWS, COLUMNS))
        pool.commit()
        landed.init(1)
        parts.fence_barrier_init()

        if lane == 0:
            for turn in range(ROUNDS):
                for slot in T.unroll(in_flight):
                    top = T.meta_var((cta * in_flight + slot) * ROWS)
                    if turn > 0:
                        landed.wait(slot, (turn - 1) % 2)
                    landed.arrive(slot, TILE_BYTES)
                    barrier = T.meta_var(landed.ptr_to([slot]))
                    parts.load_tile(slots[slot, :, :], X, top, turn % different, barrier)

            for slot in T.unroll(in_flight):  # the last tiles are the result
                top = T.meta_var((cta * in_flight + slot) * ROWS)
                landed.wait(slot, (ROUNDS - 1) % 2)
                Tx.copy_async(Y[top : top + ROWS, :], slots[slot, :, :], dispatch="tma_auto")
            T.ptx.cp.async_.bulk.commit_group()
            parts.wait_for_stores()

    def reference(x: Any) -> Any:
        return x[:, -COLUMNS:]

    return Launch(stream, roles={"loader": [0]}, outputs=("Y",), reference=reference)
