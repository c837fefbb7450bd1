"""What a tensor map's type and modes do to the values that are loaded through it."""

import ctypes

import numpy as np
import pytest
import torch
import tvm
from tvm.backend.cuda.lang.pipeline import TMABar
from tvm.script import tirx as T

import warpsight
from tests import programs
from tests.standin.kernels import compiled
from warpsight.sim.engine.tensor_maps import describe, fields_of
from warpsight.sim.hardware.descriptors import operand_bytes
from warpsight.sim.launch import Tensor, TensorMap
from warpsight.sim.values.operands import chunks_of

LOAD = "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes"
TF32 = 11


@T.prim_func
def copy(x: T.TensorMap(), y: T.Buffer((32,), "float32")):
    T.device_entry()
    _ = T.cta_id([1])
    lane = T.thread_id([32])
    pool = T.SMEMPool()
    full = TMABar(pool, 1)
    tile = pool.alloc((32,), "float32", align=128)
    pool.commit()
    full.init(1)
    T.ptx.fence.proxy.async_.shared__cta()
    T.cuda.cta_sync()
    if lane == 0:  # an expect_tx by itself has no result, and nothing else here has registers
        T.ptx["mbarrier.expect_tx.relaxed.cta.shared::cta.b64"](full.ptr_to([0]), T.uint32(128))
        T.ptx[LOAD](tile.ptr_to([0]), T.address_of(x), 0, full.ptr_to([0]))
    T.cuda.cta_sync()
    if lane == 0:
        full.arrive(0, 0)
    full.wait(0, 0)
    y[lane] = tile[lane]


def loaded(values, step=1, fill=0, dtype=-1):
    with warpsight.virtual_gpu():
        x, y = torch.tensor(values, device="cuda"), torch.empty(32, device="cuda")
        words = (ctypes.c_uint64 * 16)()
        pointer, start = ctypes.c_void_p(ctypes.addressof(words)), ctypes.c_void_p(x.data_ptr())
        encode = tvm.get_global_func("runtime.cuTensorMapEncodeTiled")
        encode(pointer, "float32", 1, start, len(values), 32, step, 0, 0, 0, fill, dtype)
        compiled(copy)(pointer, y)
        return y.tolist()[: len(values)]


def test_a_tf32_map_rounds_to_nearest_even():
    unit = 2.0**-10
    values = [1 + unit * part for part in (0.25, 0.5, 0.75, 1.5)]
    assert loaded(values) == values
    assert loaded(values, dtype=TF32) == [1, 1, 1 + unit, 1 + 2 * unit]


@pytest.mark.parametrize(("mode", "said"), [({"fill": 1}, "NaN"), ({"step": 2}, "element strides")])
def test_a_mode_with_no_rule_is_refused(mode, said):
    with pytest.raises(warpsight.InputError, match=said):
        loaded([1.0] * 4, **mode)


def test_a_map_in_memory_keeps_its_modes_until_they_are_replaced():
    program = programs.program(tensors={"X": Tensor((), "float32")})
    host = TensorMap("X", "float32", (32,), (), (32,), 4, 0, 0, True, True, False)
    fields = fields_of(host, program)
    assert describe(fields, program) == host
    changed = describe(fields | {("swizzle_atomicity", 0): 3, ("elemtype", 0): 7}, program)
    assert (changed.swizzle_pattern, changed.rounds_to_tf32) == ((128, 64), False)


def test_a_transposed_tf32_operand_has_atoms_of_four_rows():
    descriptor = 1 << 61 | 2048 // 16 << 32 | 512 // 16 << 16  # the strides along K and along M
    chunks = chunks_of((descriptor,), 64, 32, 4)
    assert chunks[1].tolist() == [start + n for start in (8, 40) for n in (2, 3, 0, 1, 6, 7, 4, 5)]
    assert np.array_equal(chunks[4:], chunks[:4] + 2048 // 16)
    read = {at for low, high in operand_bytes(descriptor, 64, 8, 1) for at in range(low, high, 16)}
    assert read == set((16 * chunks).ravel().tolist())
