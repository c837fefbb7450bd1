"""A tile of 8 rows of 128 bytes lies in shared memory, and is read by columns or by rows.

Each lane reads 16 bytes at a time, so eight lanes are served together.
"""

from typing import Any, no_type_check

from tvm.script import tirx as T

from warpsight.sim.launch import Launch
from warpsight.sim.teaching.banks import CHUNK_BYTES, SIDE, address, tile_bytes

CTAS, THREADS, LAPS = 148, 256, 8
FLOAT_BYTES = 4
CHUNK = CHUNK_BYTES // FLOAT_BYTES


def build(layout: str, way: str) -> Launch:
    def place(row: Any, chunk: Any) -> Any:
        return address(layout, row, chunk) // CHUNK_BYTES

    @no_type_check
    @T.prim_func
    def banks(X: T.Buffer((SIDE, SIDE, CHUNK), "float32"), Y: T.Buffer((CTAS, THREADS), "float32")):
        T.device_entry()
        cta = T.cta_id([CTAS])
        thread = T.thread_id([THREADS])
        tile = T.alloc_shared((tile_bytes(layout) // CHUNK_BYTES, CHUNK), "float32")
        group, member = T.meta_var((thread // SIDE, thread % SIDE))

        if group < SIDE:
            for i in T.vectorized(CHUNK):
                tile[place(group, member), i] = X[group, member, i]
        T.cuda.cta_sync()

        chunk = T.alloc_local((CHUNK,), "float32")
        total: T.float32 = T.float32(0)
        for step in T.serial(LAPS * SIDE, unroll=False):
            index = T.meta_var((group + step) % SIDE)  # of the column or the row
            at = T.meta_var(place(member, index) if way == "column" else place(index, member))
            for i in T.vectorized(CHUNK):
                chunk[i] = tile[at, i]
            total = total + (chunk[0] + chunk[1] + chunk[2] + chunk[3])
        Y[cta, thread] = total

    def reference(x: Any) -> Any:
        sums = x.double().sum((1, 2) if way == "column" else (0, 2))
        return LAPS * sums.repeat(CTAS, THREADS // SIDE)

    return Launch(
        banks, roles={"reader": range(THREADS // 32)}, outputs=("Y",), reference=reference
    )
