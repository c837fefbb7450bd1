"""One launch writes a tensor map for each sequence, and the next copies through them."""

import ctypes

import numpy as np
import pytest
import torch
import tvm
from tvm.script import tirx as T

import warpsight
from tests.standin.kernels import compiled
from warpsight.sim.frontends.tirx.tracer import trace
from warpsight.sim.gpu import load_gpu
from warpsight.sim.simulation import simulate_program
from warpsight.standin.capture import as_launch

FENCE = "fence.proxy.tensormap::generic"
PUBLISH = "tensormap_cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned"
LOAD = "cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes"
STARTS, ROWS = [0, 3, 11, 16], 8


def preparing(space):
    """It edits each map where it will lie, or in shared memory."""
    replace = f"tensormap_replace.tile.{{}}.{space}.b1024.b{{}}".format

    @T.prim_func
    def prepare(
        whole: T.TensorMap(),
        x: T.Buffer((16, 32), "float32"),
        starts: T.Buffer((4,), "int32"),
        maps: T.Buffer((3, 16), "uint64"),
        order: T.Buffer((3,), "int32"),
    ):
        T.device_entry()
        i = T.cta_id([3])
        lane = T.thread_id([32])
        staged = T.alloc_buffer((16,), "uint64", scope="shared", align=128)
        word = T.alloc_local((1,), "uint64")
        edited = T.meta_var(maps.ptr_to([i, 0]) if space == "global" else staged.ptr_to([0]))
        if lane < 16:
            source = T.reinterpret("uint64", T.address_of(whole)) + T.cast(8 * lane, "uint64")
            T.ptx.ld.global_.b64(word[0], T.reinterpret("handle", source))
            if space == "global":
                maps[i, lane] = word[0]
            else:
                staged[lane] = word[0]
        T.cuda.warp_sync()
        if lane == 0:
            order[i] = 2 - i
            first = T.reinterpret("uint64", x.ptr_to([starts[i], 0]))
            T.ptx[replace("global_address", 64)](edited, first)
            length = T.cast(starts[i + 1] - starts[i], "uint32")
            T.ptx[replace("global_dim", 32)](edited, 1, length)
        if space == "global":
            T.ptx[f"{FENCE}.release.gpu"]()
        else:
            T.ptx[PUBLISH](maps.ptr_to([i, 0]), staged.ptr_to([0]))

    return prepare


@T.prim_func
def pad(
    maps: T.Buffer((3, 16), "uint64"),
    order: T.Buffer((3,), "int32"),
    y: T.Buffer((3, ROWS, 32), "float32"),
):
    T.device_entry()
    block = T.cta_id([3])
    lane = T.thread_id([32])
    tile = T.alloc_buffer((ROWS, 32), "float32", scope="shared", align=128)
    full = T.alloc_buffer((1,), "uint64", scope="shared", align=8)
    if lane == 0:
        i: T.int32 = order[block]
        T.ptx.mbarrier.init.shared.b64(full.ptr_to([0]), T.uint32(1))
        T.ptx.fence.mbarrier_init.release.cluster()
        T.ptx[f"{FENCE}.acquire.gpu"](maps.ptr_to([i, 0]))
        T.ptx.mbarrier.arrive.expect_tx.shared.b64(full.ptr_to([0]), T.uint32(ROWS * 128))
        T.ptx[LOAD](tile.ptr_to([0, 0]), maps.ptr_to([i, 0]), 0, 0, full.ptr_to([0]))
    T.cuda.warp_sync()
    T.cuda.mbarrier_wait(full.ptr_to([0]), 0)
    for row in T.serial(ROWS):
        y[block, row, lane] = tile[row, lane]


def pad_sequences(space="global"):
    x, y = torch.randn(16, 32, device="cuda"), torch.empty(3, ROWS, 32, device="cuda")
    maps = torch.empty(3, 16, device="cuda", dtype=torch.uint64)
    starts = torch.tensor(STARTS, device="cuda", dtype=torch.int32)
    order = torch.empty(3, device="cuda", dtype=torch.int32)
    whole = (ctypes.c_uint64 * 16)()
    pointer = ctypes.c_void_p(ctypes.addressof(whole))
    layout = 32, 16, 128, 32, ROWS, 1, 1, 0, 0, 0, 0
    encode = tvm.get_global_func("runtime.cuTensorMapEncodeTiled")
    encode(pointer, "float32", 2, ctypes.c_void_p(x.data_ptr()), *layout)
    compiled(preparing(space))(pointer, x, starts, maps, order)
    compiled(pad)(maps, order, y)
    return x, y


@pytest.mark.parametrize("space", ["global", "shared::cta"])
def test_each_sequence_is_cut_off_at_its_own_end(space):
    with warpsight.virtual_gpu() as gpu:
        x, y = (each.cpu().numpy() for each in pad_sequences(space))
    sequences = np.split(x, STARTS[1:-1])[::-1]
    assert np.array_equal(y, [np.pad(rows, ((0, ROWS - len(rows)), (0, 0))) for rows in sequences])
    assert [run.findings for run in gpu.runs] == [[], []]


def test_a_workload_is_timed_with_the_maps_and_the_order_that_its_first_launch_writes():
    workload = trace(as_launch(lambda: pad_sequences() and None, {}, "pad", "sm_100a"), "sm_100a")
    run = simulate_program(workload.then[0], load_gpu("b200"), full=True)
    copies = run.ops[run.ops["map"] >= 0]
    blocks = run.ctas["block"][run.warps["cta"][run.spans["warp"][copies["span"]]]]
    seen = [run.maps[number] for number in copies["map"][np.argsort(blocks)]]
    assert [(each.tensor, each.offset // 128, each.dims[1]) for each in seen] == [
        ("x", 11, 5),
        ("x", 3, 8),
        ("x", 0, 3),
    ]
