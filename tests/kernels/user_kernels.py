"""Small kernels as a user would write them, for the tests of `measure`."""

from dataclasses import replace

import numpy as np
import torch
from tvm.script import tirx as T

from warpsight.sim.launch import Launch, Tensor, TensorMap

SIZE = 256


@T.prim_func  # noqa: RET503
def scale(x: T.handle, y: T.handle, n: T.int32, factor: T.float32):
    X = T.match_buffer(x, (n,), "float32")
    Y = T.match_buffer(y, (n,), "float32")
    T.device_entry()
    block = T.cta_id([T.ceildiv(n, 64)])
    thread = T.thread_id([64])
    if block * 64 + thread >= n:
        return 0
    Y[block * 64 + thread] = X[block * 64 + thread] * factor


def doubled(factor=2.0):
    """Right only with the default factor."""
    two = torch.tensor([2.0])
    return Launch(
        scale,
        scalars={"n": 1000, "factor": factor},
        outputs=("Y",),
        reference=lambda x: x * two + torch.zeros(1000, device=x.device),
    )


@T.prim_func
def sleeper(Y: T.Buffer((32,), "float32")):
    """Takes seconds: a hang to a short time-out, and yet it ends if nothing stops it."""
    T.device_entry()
    T.cta_id([1])
    thread = T.thread_id([32])
    for _nap in T.serial(8000):
        T.cuda.nano_sleep(T.uint64(1_000_000))
    Y[thread] = T.float32(1)


@T.prim_func
def _copy_by_map(source: T.TensorMap(), Y: T.Buffer((SIZE,), "float32")):
    T.device_entry()
    T.cta_id([1])
    thread = T.thread_id([SIZE])
    pool = T.SMEMPool()
    full = pool.alloc((1,), "uint64")
    tile = pool.alloc((SIZE,), "float32", align=128)
    pool.commit()
    done = T.alloc_local((1,), "uint32")
    if thread == 0:
        T.ptx.mbarrier.init.shared.b64(full.ptr_to([0]), T.uint32(1))
        T.ptx.fence.proxy.async_.shared__cta()
        T.ptx.mbarrier.arrive.expect_tx.shared.b64(full.ptr_to([0]), T.uint32(SIZE * 4))
        T.ptx["cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"](
            tile.ptr_to([0]), T.address_of(source), 0, 0, full.ptr_to([0])
        )
    T.cuda.cta_sync()
    done[0] = T.uint32(0)
    while done[0] == 0:
        T.ptx.mbarrier.try_wait.parity.shared.b64(done[0], full.ptr_to([0]), T.uint32(0))
    Y[thread] = tile[thread]


copy_by_map = Launch(
    _copy_by_map,
    tensors={"X": Tensor((4, 64), "float32")},
    tensor_maps={"source": TensorMap("X", "float32", (64, 4), (256,), (64, 4))},
    outputs=("Y",),
    reference=torch.flatten,
)
# The map begins at the third row, and takes the floats for integers.
copy_from_an_offset = replace(
    copy_by_map,
    tensors={"X": Tensor((6, 64), "float32")},
    tensor_maps={"source": TensorMap("X", "uint32", (64, 4), (256,), (64, 4), offset=512)},
    reference=lambda x: x[2:].flatten(),
)


@T.prim_func
def _add_to_counters(step: T.Buffer((32,), "int32"), counters: T.Buffer((32,), "int32")):
    T.device_entry()
    T.cta_id([1])
    thread = T.thread_id([32])
    counters[thread] += step[thread]


# Right only if each launch finds the counters as they were given.
counting = Launch(
    _add_to_counters,
    arrays={"counters": np.full(32, 7)},
    outputs=("counters",),
    reference=lambda step: step + 7,
)
