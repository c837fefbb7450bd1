"""One CTA on each SM works through tiles. A chain of multiplications stands for a tile's work.

With a static schedule, CTA i takes tiles i, i + 148, and so on. With cluster launch control the
grid has a CTA for each tile, and a running CTA cancels one that has not started and does its work.
"""

import math
from typing import Any, no_type_check

from tvm.backend.cuda.lang.clc import query_cancel_first_ctaid_x
from tvm.backend.cuda.lang.pipeline import TMABar
from tvm.script import tirx as T

from warpsight.kernels.blackwell import parts
from warpsight.kernels.blackwell.sizes import SHARED_LIMIT
from warpsight.sim.launch import Launch
from warpsight.sim.teaching.waves import steps_of, tile_grid

SMS, LANES = 148, 32
CHAIN, FACTOR = 512, 0.9999  # the multiplications of one step
ANSWER_BYTES = 16
TRY_CANCEL = "clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128"


def build(size: int, uneven: bool, schedule: str) -> Launch:
    tiles = math.prod(tile_grid(size))
    ctas = tiles if schedule == "clc" else min(tiles, SMS)

    @no_type_check
    @T.prim_func
    def waves(X: T.Buffer((LANES,), "float32"), Y: T.Buffer((tiles, LANES), "float32")):
        T.device_entry()
        cta = T.cta_id([ctas])
        lane = T.thread_id([LANES])
        pool = T.SMEMPool()
        answered = TMABar(pool, 1)
        answer = pool.alloc((4,), "uint32", align=ANSWER_BYTES)
        pool.commit(SHARED_LIMIT)  # as much as a GEMM takes, so that an SM has room for one CTA
        answered.init(1)
        parts.fence_barrier_init()
        T.cuda.warp_sync()

        start: T.float32 = X[lane]
        asked = parts.RingState(1, phase=0)
        tile: T.uint32 = T.uint32(cta)
        while tile < tiles:
            value: T.float32 = start
            for _step in T.serial(steps_of(T.int32(tile), uneven), unroll=False):
                for _link in T.serial(CHAIN):
                    value = value * T.float32(FACTOR)
            Y[tile, lane] = value

            if schedule == "static":
                tile = tile + SMS
            else:
                if lane == 0:
                    answered.arrive(0, ANSWER_BYTES)
                    T.ptx[TRY_CANCEL](answer.ptr_to([0]), answered.ptr_to([0]))
                answered.wait(0, asked.phase)
                asked.advance()
                query_cancel_first_ctaid_x(tile, answer.ptr_to([0]))  # all ones if none is left
                T.cuda.warp_sync()

    def reference(x: Any) -> Any:
        lengths = [CHAIN * steps_of(tile, uneven) for tile in range(tiles)]
        return x.double() * x.new_tensor(FACTOR).double() ** x.new_tensor(lengths)[:, None]

    return Launch(waves, roles={"worker": [0]}, outputs=("Y",), reference=reference)
