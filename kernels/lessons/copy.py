"""Y = X. Each CTA brings tile after tile into shared memory, and sends it out again."""

from typing import no_type_check

from tvm.backend.cuda.lang.pipeline import TMABar
from tvm.script import tirx as T
from tvm.script.tirx import tile as Tx

from warpsight.kernels.blackwell import parts
from warpsight.kernels.blackwell.sizes import operand_bytes
from warpsight.sim.launch import Launch
from warpsight.sim.teaching.copies import COLUMNS, THREADS, TILES

CTAS = 16  # few, so that memory's bandwidth plays no part


def build(mover: str, rows: int) -> Launch:
    shape = CTAS * rows, TILES * COLUMNS

    @no_type_check
    @T.prim_func
    def copy(X: T.Buffer(shape, "float16"), Y: T.Buffer(shape, "float16")):
        T.device_entry()
        cta = T.cta_id([CTAS])
        thread = T.thread_id([THREADS])
        pool = T.SMEMPool()
        landed = TMABar(pool, 1)
        tile = pool.alloc_tcgen05_mma_AB((rows, COLUMNS))
        pool.commit()
        landed.init(1)
        parts.fence_barrier_init()
        T.cuda.cta_sync()

        for n in range(TILES):
            box = T.meta_var(
                (slice(cta * rows, (cta + 1) * rows), slice(n * COLUMNS, (n + 1) * COLUMNS))
            )
            if mover == "threads":
                Tx.cta.copy(tile[:, :], X[box])
                T.cuda.cta_sync()  # the tile is whole
                Tx.cta.copy(Y[box], tile[:, :])
                T.cuda.cta_sync()  # nobody still reads it
            elif thread == 0:
                landed.arrive(0, operand_bytes(rows))
                Tx.copy_async(tile[:, :], X[box], dispatch="tma_auto", mbar=landed.ptr_to([0]))
                landed.wait(0, n % 2)  # the tile is whole
                Tx.copy_async(Y[box], tile[:, :], dispatch="tma_auto")
                T.ptx.cp.async_.bulk.commit_group()
                parts.wait_for_stores()  # TMA no longer reads it

    return Launch(copy, roles={"copier": range(4)}, outputs=("Y",), reference=lambda x: x)
