"""The Hopper kernels' parameters, what nvcc makes of them, and their results on a GPU."""

import re
import subprocess
import sys

import pytest

import warpsight
from warpsight.kernels.hardware.bundle import add_to_bundle
from warpsight.kernels.hardware.compile import compile_kernel, cuda_source, find_nvcc, generate
from warpsight.kernels.hardware.runner.batch import Options, run_bundle
from warpsight.kernels.hardware.runner.card import local_arch
from warpsight.kernels.hardware.runner.faults import Unfit
from warpsight.kernels.hopper import ATTENTION, GEMM
from warpsight.kernels.hopper.shapes import SHARED_BYTES
from warpsight.sim.errors import InputError
from warpsight.sim.frontends.tirx.target import load_launch
from warpsight.sim.frontends.tirx.tracer import trace

needs_nvcc = pytest.mark.skipif(not find_nvcc(), reason="needs nvcc")


def launch_of(entry, params):
    return load_launch(entry.factory, entry.complete(params))


def test_listing_the_kernels_loads_neither_tvm_nor_torch():
    code = "import sys, warpsight.kernels.hopper; print({'tvm', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("entry", "params", "way_out"),
    [
        (GEMM, {"K": 100}, "16 bytes.*Try 96 or 104"),
        (GEMM, {"tile_m": 256, "tile_n": 256}, "registers. Halve tile_m or tile_n"),
        (GEMM, {"tile_n": 96}, "one of 64, 128, 256"),
        (GEMM, {"cluster": 4}, "one of 1, 2"),
        (GEMM, {"dtype": "fp8"}, "one of fp16, bf16"),
        (GEMM, {"stages": 1}, "Use stages=2 or more"),
        (ATTENTION, {"head_dim": 96}, "one of 64, 128"),
        (ATTENTION, {"heads": 6, "kv_heads": 4}, "Try 4 or 8"),
        (ATTENTION, {"stages": 1}, "Use stages=2 or more"),
    ],
)
def test_bad_parameters_are_refused_with_the_way_out(entry, params, way_out):
    with pytest.raises(InputError, match=way_out):
        entry.complete(params)


def test_a_factory_checks_its_parameters_too():
    with pytest.raises(InputError, match="Try 96 or 104"):
        load_launch(GEMM.factory, {"K": 100})


@pytest.mark.parametrize(
    ("entry", "params", "most", "stage_bytes"),
    [
        (GEMM, {}, 4, 48 << 10),
        (GEMM, {"tile_m": 64, "tile_n": 64}, 13, 16 << 10),
        (ATTENTION, {}, 6, 32 << 10),
    ],
)
def test_the_deepest_ring_allowed_is_the_deepest_that_fits(entry, params, most, stage_bytes):
    used = trace(launch_of(entry, params | {"stages": most}), "sm_90a").shared_bytes
    assert used <= SHARED_BYTES < used + stage_bytes
    with pytest.raises(InputError, match=f"227 KB. Use stages={most} or fewer"):
        entry.complete(params | {"stages": most + 1})


@pytest.mark.parametrize(
    ("entry", "params"),
    [
        (GEMM, {"M": 1, "N": 264, "K": 72}),  # each cluster's second CTA has no rows
        # 75 tiles for 66 clusters, an odd number of rows of tiles, and no TMA store.
        pytest.param(
            GEMM,
            {"M": 530, "N": 901, "K": 72, "tile_m": 64, "tile_n": 64, "specialize": False},
            marks=pytest.mark.slow,
        ),
        (GEMM, {"M": 20, "N": 77, "K": 64, "tile_m": 64, "tile_n": 128, "cluster": 1}),
        (ATTENTION, {"seq_len": 192, "batch": 2, "heads": 1, "head_dim": 64}),
        pytest.param(ATTENTION, {"seq_len": 1, "heads": 1}, marks=pytest.mark.slow),
        pytest.param(
            ATTENTION, {"seq_len": 130, "heads": 1, "causal": True}, marks=pytest.mark.slow
        ),
    ],
)
def test_a_shape_that_does_not_fill_its_tiles_is_right_and_has_no_warning(entry, params):
    run = warpsight.verify(entry.name, **params)
    assert (run.verification.status, run.findings) == ("right", [])


def test_stores_without_tma_reach_past_two_billion_elements():
    launch = launch_of(GEMM, {"M": 65_536, "N": 50_257, "K": 64, "tile_n": 64})
    stores = re.findall(r"D_ptr\[.*\] =", cuda_source(generate(launch.kernel, "sm_90a")))
    assert stores and all("(int64_t)50257" in store for store in stores)


@needs_nvcc
@pytest.mark.parametrize(
    ("entry", "params"),
    [
        (GEMM, {}),
        (GEMM, {"tile_m": 256, "tile_n": 128, "stages": 3, "specialize": False, "dtype": "bf16"}),
        (ATTENTION, {"causal": True, "kv_heads": 8}),
        pytest.param(ATTENTION, {"seq_len": 1000, "head_dim": 64}, marks=pytest.mark.slow),
    ],
)
def test_ptxas_neither_spills_nor_serialises_nor_ignores_setmaxnreg(entry, params):
    launch = launch_of(entry, params)
    compiled = compile_kernel(launch, "sm_90a")
    assert compiled.spill_bytes == 0
    assert re.findall(r".*C75\d\d.*", compiled.log) == []
    assert launch.registers in (None, compiled.registers)


@pytest.mark.gpu
@needs_nvcc
@pytest.mark.parametrize(
    ("entry", "params"),
    [
        (GEMM, {"M": 2304, "N": 2048, "K": 384, "cluster": 2}),
        (GEMM, {"M": 256, "N": 256, "K": 64, "cluster": 1, "persistent": False, "dtype": "bf16"}),
        (GEMM, {"M": 896, "N": 832, "K": 192, "tile_m": 64, "tile_n": 64, "specialize": False}),
        (GEMM, {"M": 1, "N": 264, "K": 72}),
        (GEMM, {"M": 300, "N": 77, "K": 128}),
        (ATTENTION, {"seq_len": 200, "batch": 2, "heads": 2, "head_dim": 64}),
        (ATTENTION, {"seq_len": 1024, "heads": 2, "stages": 2}),
        (ATTENTION, {"seq_len": 640, "batch": 2, "heads": 6, "kv_heads": 2, "causal": True}),
    ],
)
def test_the_result_is_right_on_a_gpu(entry, params, tmp_path):
    try:
        arch = local_arch()
    except Unfit as error:
        pytest.skip(str(error))
    if arch != "sm_90a":
        pytest.skip(f"needs an H100 or H200, and this GPU is {arch}")
    add_to_bundle(tmp_path / "bundle", launch_of(entry, params), entry.name, params, arch)
    (outcome,) = run_bundle(tmp_path / "bundle", Options(tmp_path / "out", check_only=True))
    assert outcome.message.startswith("Right on normal random floats")
    assert ("force rescaling" in outcome.message) == (entry is ATTENTION)
