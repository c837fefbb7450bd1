"""Small kernels as a user would write them. A test finds a line by the comment that ends it."""

import numpy as np
import tirx_kernels.tirx_lite as txl
from tvm.backend.cuda.lang.pipeline import Pipeline
from tvm.backend.cuda.tile_primitive.tma_utils import SwizzleMode, mma_shared_layout
from tvm.script import tirx as T
from tvm.script.tirx import tile as Tx

from warpsight import Launch, Tensor, TensorMap

TILE = mma_shared_layout("float16", SwizzleMode.SWIZZLE_128B_ATOM, (2, 128, 64))


def ring(steps=6):
    @T.prim_func
    def streamer(A: T.Buffer((512, 64 * steps), "float16")):
        T.device_entry()
        row = T.cta_id([4])
        warp = T.warp_id([2])
        T.lane_id([32])
        pool = T.SMEMPool()
        stages = Pipeline(pool, 2, full="tma", empty="mbar", init_empty=32)
        tiles = pool.alloc((2, 128, 64), "float16", layout=TILE, align=1024)
        pool.commit()
        T.cuda.cta_sync()
        for k in T.serial(steps):
            if warp == 0:
                stages.empty.wait(k % 2, k // 2 % 2 ^ 1)
                if T.cuda.elect_sync():
                    Tx.copy_async(  # the copy
                        tiles[k % 2, :, :],
                        A[row * 128 : row * 128 + 128, k * 64 : k * 64 + 64],
                        dispatch="tma_auto",
                        mbar=stages.full.ptr_to([k % 2]),
                    )
                    stages.full.arrive(k % 2, 128 * 64 * 2)
            else:
                stages.full.wait(k % 2, k // 2 % 2)  # the wait
                stages.empty.arrive(k % 2)

    return streamer


@T.prim_func
def bounded(x: T.Buffer((1024,), "float32"), n: T.int32):
    T.device_entry()
    block = T.cta_id([(n + 63) // 64])
    thread = T.thread_id([64])
    if block * 64 + thread < n:
        x[block * 64 + thread] = T.exp2(x[block * 64 + thread])


@T.prim_func
def ragged(lengths: T.Buffer((3,), "int32"), x: T.Buffer((3, 8, 32), "float32")):
    T.device_entry()
    block = T.cta_id([3])
    lane = T.thread_id([32])
    for i in T.serial(lengths[block]):  # the loop
        x[block, i, lane] = T.float32(0)


def ragged_with_lengths():
    return Launch(ragged, arrays={"lengths": np.array([1, 5, 2])})


@T.prim_func
def clipped(x: T.Buffer((32,), "float32")):
    T.device_entry()
    T.cta_id([1])
    lane = T.thread_id([32])
    if x[lane] > T.float32(1):  # the branch
        x[lane] = T.float32(1)


@T.prim_func
def wrapping(x: T.Buffer((256,), "uint8")):
    T.device_entry()
    T.cta_id([1])
    lane = T.thread_id([32])
    at = T.alloc_local((2,), "uint32")
    both = T.alloc_local((1,), "uint64")
    at[0] = T.uint32(lane) - T.uint32(1)
    T.ptx.shr.u32(at[0], at[0], T.uint32(24))
    T.ptx.mov.b64(both[0], T.uint32(7), at[0])
    T.ptx.mov.b64(at[0], at[1], both[0])
    T.ptx.shfl_sync.idx.b32(at[1], at[1], T.uint32(0), T.uint32(31), T.uint32(0xFFFFFFFF))
    x[at[1] - at[0]] = T.uint8(0)


@T.prim_func
def unmodelled(x: T.Buffer((32,), "float32")):
    T.device_entry()
    T.cta_id([1])
    T.thread_id([32])
    T.cuda.grid_sync()  # the unknown call


@T.prim_func
def unmodelled_ptx(x: T.Buffer((32,), "float32")):
    T.device_entry()
    T.cta_id([1])
    T.thread_id([32])
    T.ptx["discard.global.L2"](x.ptr_to([0]))  # the unknown instruction


def lite():
    @txl.kernel(warps=2, grid=1)
    def opaque_map(source: txl.TensorMap):
        smem = txl.smem_pool()
        landed = txl.MBarrier(smem, 1)
        landed.init(1)
        tile = smem.alloc((32, 64), txl.f16)
        txl.cuda.cta_sync()
        roles = txl.specialize()
        fetcher, watcher = roles.role("fetcher", warps=[0]), roles.role("watcher", warps=[1])
        with fetcher, txl.If(txl.cuda.elect_sync() != txl.uint32(0)), txl.Then():
            copy = "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
            barrier = txl.cuda.cvta_generic_to_shared(landed.ptr_to([0]))
            at = txl.int32(64), txl.int32(32)
            txl.ptx[copy](tile.ptr_to([0, 0]), txl.address_of(source), *at, barrier)
            txl.ptx.mbarrier.arrive.expect_tx.shared.b64(landed.ptr_to([0]), txl.uint32(4096))
        with watcher:
            landed.wait(0, 0)  # the lite wait

    return opaque_map


def lite_described():
    return Launch(
        lite(),
        tensors={"X": Tensor((64, 128), "float16")},
        tensor_maps={"source": TensorMap("X", "float16", (128, 64), (256,), (64, 32))},
    )
