from importlib import import_module

import numpy as np
import pytest
import torch
from tirx_kernels import runner
from tvm.backend.cuda.lang.pipeline import TMABar
from tvm.script import tirx as T

import warpsight
from warpsight import Launch, Tensor, TensorMap

ROWS, WIDTH, COLUMN = 16, 64, 64
SOURCES = np.array([9, -1, 3, 3, 15, 0, ROWS, 7], np.int32)  # two are outside the tensor
TARGETS = np.array([5, 0, 7, 2, 1, 6, 3, 4], np.int32)
GATHER = "cp.async.bulk.tensor.2d.shared::cluster.global.tile::gather4.mbarrier::complete_tx::bytes"
SCATTER = "cp.async.bulk.tensor.2d.global.shared::cta.tile::scatter4.bulk_group"
# The PTX ISA's tables: which 16 bytes of a row lie at each place, for the rows in turn.
PATTERNS = {
    0: "01234567",
    3: "01234567 10325476 23016745 32107654 45670123 54761032 67452301 76543210",
    4: "01234567 23016745 45670123 67452301",
    6: "01234567 45670123",
}


def shuffled_rows(swizzle):
    """Gathers eight rows of X. Scatters them to Y, and copies shared memory as it is to `raw`."""

    @T.prim_func
    def kernel(
        x: T.TensorMap(),
        y: T.TensorMap(),
        sources: T.Buffer((8,), "int32"),
        targets: T.Buffer((8,), "int32"),
        raw: T.Buffer((8 * WIDTH,), "float16"),
    ):
        T.device_entry()
        _ = T.cta_id([1])
        lane = T.thread_id([32])
        pool = T.SMEMPool()
        full = TMABar(pool, 1)
        tile = pool.alloc((8 * WIDTH,), "float16", align=1024)
        pool.commit()
        full.init(1)
        T.ptx.fence.proxy.async_.shared__cta()
        T.cuda.cta_sync()
        # Kernels load their indices as wide unsigned words, and then read those as int32.
        words = T.alloc_local((4,), "uint64")
        rows = T.meta_var(words.view("int32"))
        for i in T.unroll(4):
            T.ptx.ld.global_.u64(words[i], sources.ptr_to([2 * i]))
        if lane == 0:
            full.arrive(0, 8 * WIDTH * 2)
            for i in T.unroll(2):
                four = T.meta_var([rows[4 * i + j] for j in range(4)])
                to = T.meta_var(tile.ptr_to([4 * WIDTH * i]))
                T.ptx[GATHER](to, T.address_of(x), COLUMN, *four, full.ptr_to([0]))
        full.wait(0, 0)
        for i in T.unroll(8 * WIDTH // 32):
            raw[32 * i + lane] = tile[32 * i + lane]
        if lane == 0:
            for i in T.unroll(2):
                four = T.meta_var([targets[4 * i + j] for j in range(4)])
                T.ptx[SCATTER](T.address_of(y), 0, *four, tile.ptr_to([4 * WIDTH * i]))
            T.ptx.cp.async_.bulk.commit_group()
            T.ptx.cp.async_.bulk.wait_group(0)

    def reference(*tensors):
        (x,) = (tensor.numpy() for tensor in tensors if tensor.is_floating_point())
        inside = (SOURCES >= 0) & (SOURCES < ROWS)
        gathered = x[SOURCES % ROWS, COLUMN:] * inside[:, None]
        row, chunk = np.mgrid[:8, :8]
        table = np.array(
            [list(map(int, line)) for line in PATTERNS.get(swizzle, PATTERNS[4]).split()]
        )
        raw = gathered.reshape(8, 8, 8)[row, table[row % len(table), chunk]]
        return torch.tensor(raw.ravel()), torch.tensor(gathered[np.argsort(TARGETS)])

    return Launch(
        kernel,
        tensors={"X": Tensor((ROWS, 2 * WIDTH), "float16"), "Y": Tensor((8, WIDTH), "float16")},
        tensor_maps={
            "x": TensorMap("X", "float16", (2 * WIDTH, ROWS), (4 * WIDTH,), (WIDTH, 1), swizzle),
            "y": TensorMap("Y", "float16", (WIDTH, 8), (2 * WIDTH,), (WIDTH, 1), swizzle),
        },
        arrays={"sources": SOURCES, "targets": TARGETS},
        outputs=("raw", "Y"),
        reference=reference,
    )


@pytest.mark.parametrize("swizzle", PATTERNS)
def test_gathered_rows_lie_as_a_box_would_and_scatter_back(swizzle):
    run = warpsight.verify(shuffled_rows(swizzle))
    assert (run.verification.status, run.verification.relative_error) == ("right", 0)
    assert not run.findings


@pytest.mark.slow
def test_sparse_mla_passes_its_own_test(monkeypatch):
    """Its MMAs also do two products at once, with a different A in each half of TMEM."""
    monkeypatch.setenv(runner.PREPARE_CUDA_ARCH_ENV, "sm_100a")
    with warpsight.virtual_gpu() as gpu:
        mla = import_module("tirx_kernels.ported.flashmla.sparse_prefill_head64_phase1")
        mla.run_test(s_q=1, s_kv=512, topk=128, inject_invalid_indices=True)  # it asserts
    assert len(gpu.runs) == 1


def test_the_swizzle_that_flips_8_bytes_is_checked_and_has_no_values():
    assert not warpsight.check(shuffled_rows(5)).failed
    with pytest.raises(warpsight.InputError, match="flips 8 bytes"):
        warpsight.verify(shuffled_rows(5))
