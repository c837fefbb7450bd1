"""Kernels with the operations of libraries' kernels. A comment ends each line that a test finds."""

import numpy as np
import tirx_kernels.tirx_lite as txl
from tvm.backend.cuda.cpp import descriptors
from tvm.script import tirx as T

from warpsight import Launch


def block_scaled():
    kinds = "float32", "float4_e2m1fn", "float4_e2m1fn", "float8_e4m3fn"
    shape = descriptors.encode_instr_descriptor_block_scaled_uint32(128, 128, 64, *kinds, 0, 0)

    @txl.kernel(warps=1, grid=200)
    def scaled():
        slot, base = txl.smem_pool().alloc((1,), txl.u32), txl.local_scalar("uint32")
        alloc = txl.ptx["tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32"]
        alloc(slot.ptr_to([0]), txl.uint32(512))
        txl.ptx.ld.shared.b32(base, slot.ptr_to([0]))
        for k in range(4):
            lane, chosen = txl.local_scalar("uint32"), txl.local_scalar("uint32")
            txl.ptx.elect_sync(lane, chosen, txl.uint32(0xFFFFFFFF))
            with txl.If(chosen == txl.uint32(1)), txl.Then():  # the election
                scale_id = (base + txl.uint32(k << 4)) & txl.uint32(0x30)
                txl.ptx["tcgen05.mma.cta_group::1.kind::mxf4nvf4.block_scale.block16"](
                    *(base, txl.uint64(2 * k), txl.uint64(2 * k), txl.uint32(shape) | scale_id),
                    *(base, base, txl.ptx.pred(txl.uint32(k))),
                )

    return scaled


def gathering():
    """Copies 32 row numbers to shared memory, and writes the rows that they name."""

    @txl.kernel(warps=1, grid=1)
    def gather(rows: txl.gptr[txl.i32, (32,)], out: txl.gptr[txl.f32, (4096,)]):
        held, lane = txl.smem_pool().alloc((32,), txl.i32), txl.lane_id()
        txl.ptx["cp.async.ca.shared.global"](held.ptr_to([lane]), rows.ptr_to([lane]), 4, 4)
        txl.ptx["cp.async.commit_group"]()
        txl.ptx["cp.async.wait_group"](0)
        row = txl.local_scalar("int32")
        txl.ptx.ld.shared.b32(row, held.ptr_to([3]))
        txl.ptx.st.global_.f32(out.ptr_to([row * 32 + lane]), txl.float32(0))  # the gather

    return gather


def warp_level():
    @txl.kernel(warps=4, grid=3)
    def multiply():
        sums, parts = txl.alloc_local([4], "float32"), txl.alloc_local([6], "uint32")
        sums, parts = [sums[i] for i in range(4)], [parts[i] for i in range(6)]
        for _ in range(5):
            txl.ptx["mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"](*sums, *parts, *sums)

    return multiply


@T.prim_func
def dealing(next_row: T.Buffer((1,), "int32"), x: T.Buffer((5, 32), "float32")):
    T.device_entry()
    T.cta_id([2])
    lane = T.thread_id([32])
    row = T.alloc_local((1,), "int32")
    while True:
        if lane == 0:
            row[0] = T.cuda.atomic_add(next_row.ptr_to([0]), 1)
        row[0] = T.tvm_warp_shuffle(T.uint32(0xFFFFFFFF), row[0], 0, 32, 32)
        if row[0] >= 5:  # the last row
            break
        x[row[0], lane] = T.float32(0)


@T.prim_func
def converging(x: T.Buffer((32,), "float32")):
    T.device_entry()
    T.cta_id([1])
    lane = T.thread_id([32])
    while True:
        x[lane] = x[lane] * T.float32(0.5)
        if x[lane] < T.float32(1):
            break


@T.prim_func
def counting(lengths: T.Buffer((3,), "int32"), x: T.Buffer((3, 8, 32), "float32")):
    T.device_entry()
    T.cta_id([1])
    lane = T.thread_id([32])
    if lane < 3:
        lengths[lane] = T.Cast("int32", x[lane, 0, 0])


def after(first, second):
    """Two launches that are given the same lengths."""
    arrays = {"lengths": np.array([1, 5, 2])}
    return Launch(first, arrays=arrays, then=[Launch(second, arrays=arrays)])


@T.prim_func
def normalising(x: T.Buffer((4, 128), "float32")):
    T.device_entry()
    row = T.cta_id([4])
    column = T.thread_id([128])
    scratch = T.alloc_buffer((4,), "float32", scope="shared")
    total: T.float32 = x[row, column]
    x[row, column] = x[row, column] / T.cuda.cta_sum(total, 4, scratch.ptr_to([0]))
