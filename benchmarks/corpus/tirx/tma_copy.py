"""Y = X in fp16, by TMA alone. One thread loads a CTA's boxes, and stores each as it lands."""

import torch
from tvm.backend.cuda.lang.pipeline import TMABar
from tvm.script import tirx as T
from tvm.script.tirx import tile as Tx

from warpsight import Launch
from warpsight.kernels.entry import require_multiple

BOX_COLUMNS = 64  # a row of the 128-byte swizzle


def build(rows: int = 4096, columns: int = 4096, box_rows: int = 64, boxes: int = 4) -> Launch:
    require_multiple("rows", rows, box_rows, "a box")
    require_multiple("columns", columns, boxes * BOX_COLUMNS, "a CTA's boxes")

    @T.prim_func
    def tma_copy(X: T.Buffer((rows, columns), "float16"), Y: T.Buffer((rows, columns), "float16")):
        T.device_entry()
        across, down = T.cta_id([columns // (boxes * BOX_COLUMNS), rows // box_rows])
        T.warp_id([1])
        T.lane_id([32])
        pool = T.SMEMPool()
        full = TMABar(pool, boxes)
        tiles = pool.alloc_tcgen05_mma_AB((boxes, box_rows, BOX_COLUMNS), "float16")
        pool.commit()
        full.init(1)
        T.ptx.fence.proxy.async_.shared__cta()
        T.cuda.cta_sync()

        top = T.meta_var(down * box_rows)
        if T.cuda.elect_sync():
            for box in T.unroll(boxes):
                left = T.meta_var((across * boxes + box) * BOX_COLUMNS)
                full.arrive(box, box_rows * BOX_COLUMNS * 2)
                Tx.copy_async(
                    tiles[box, :, :],
                    X[top : top + box_rows, left : left + BOX_COLUMNS],
                    dispatch="tma_auto",
                    mbar=full.ptr_to([box]),
                )
            for box in T.unroll(boxes):
                left = T.meta_var((across * boxes + box) * BOX_COLUMNS)
                full.wait(box, 0)
                Tx.copy_async(
                    Y[top : top + box_rows, left : left + BOX_COLUMNS],
                    tiles[box, :, :],
                    dispatch="tma_auto",
                )
            T.ptx.cp.async_.bulk.commit_group()
            T.ptx.cp.async_.bulk.wait_group.read(0)  # shared memory must outlive the stores

    return Launch(tma_copy, outputs=("Y",), reference=torch.clone)
