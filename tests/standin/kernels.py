"""Small kernels, and host code that launches them as it would on a card."""

import torch
import tvm
from tvm.script import tirx as T


def compiled(kernel):
    return tvm.compile(kernel, target="cuda", tir_pipeline="tirx")


def doubling(rows=2, shift=0, accumulates=False):
    @T.prim_func
    def double(x: T.Buffer((rows, 32), "float32"), y: T.Buffer((rows, 32), "float32")):
        T.device_entry()
        row = T.cta_id([rows])
        lane = T.thread_id([32])
        if accumulates:
            y[row, lane] = y[row, lane] + x[row, lane] * T.float32(2)
        else:
            y[row, lane] = x[row + shift, lane] * T.float32(2)

    return double


@T.prim_func
def fill_rows(lengths: T.Buffer((2,), "int32"), x: T.Buffer((2, 64, 32), "float32")):
    T.device_entry()
    block = T.cta_id([2])
    lane = T.thread_id([32])
    for row in T.serial(lengths[block]):
        x[block, row, lane] = T.float32(1)


@T.prim_func
def fill_as_floats_say(counts: T.Buffer((1,), "float32"), x: T.Buffer((8, 32), "float32")):
    T.device_entry()
    T.cta_id([1])
    lane = T.thread_id([32])
    for row in T.serial(T.cast(counts[0], "int32")):
        x[row, lane] = T.float32(1)


@T.prim_func
def count_by_bucket(x: T.Buffer((2, 32), "float32"), counts: T.Buffer((2048,), "int32")):
    T.device_entry()
    block = T.cta_id([2])
    lane = T.thread_id([32])
    bucket: T.int32 = T.cast(x[block, lane], "int32")
    T.cuda.atomic_add(counts.ptr_to([bucket]), T.int32(1))


@T.prim_func
def fill_if_positive(flag: T.Buffer((1,), "float32"), x: T.Buffer((64, 32), "float32")):
    T.device_entry()
    T.cta_id([1])
    lane = T.thread_id([32])
    if flag[0] > T.float32(0):
        for row in T.serial(64):
            x[row, lane] = T.float32(1)


@T.prim_func
def hangs(x: T.Buffer((32,), "float32")):
    T.device_entry()
    T.cta_id([1])
    lane = T.thread_id([32])
    barrier = T.alloc_buffer((1,), "uint64", scope="shared")
    if lane == 0:
        T.ptx.mbarrier.init.shared.b64(barrier.ptr_to([0]), T.uint32(1))
    T.cuda.cta_sync()
    T.cuda.mbarrier_wait(barrier.ptr_to([0]), 0)
    x[lane] = T.float32(1)


def twice_then_reads(rows=2):
    x, y, z = (torch.randn(rows, 32, device="cuda") for _ in range(3))
    double = compiled(doubling(rows))
    double(x, y)
    assert x.sum().item() != 0  # an input is no result
    double(y + 1, z)
    assert (z - 4 * x - 2).abs().max().item() < 1e-5
    raise AssertionError("this comes after a result was read")


def ragged():
    lengths = torch.tensor([1, 2], dtype=torch.int32).cuda() * 3
    compiled(fill_rows)(lengths, torch.zeros(2, 64, 32, device="cuda"))
