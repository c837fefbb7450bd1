"""The microbenchmarks compile, and still hold the instructions that they time."""

import pytest

from warpsight.kernels.calibration.bundle import as_launch, microbenchmarks
from warpsight.kernels.hardware.arguments import describe_arguments
from warpsight.kernels.hardware.compile import compile_kernel, cuda_source, find_nvcc, generate


@pytest.mark.parametrize(
    ("name", "instruction"),
    [
        ("copies", "cp.async.bulk.tensor.2d.global.shared::cta"),
        ("barriers", "mbarrier.arrive.shared::cluster"),
        ("pipes-ex2", "ex2.approx"),
        ("pipes-mma", "m16n8k16"),
        ("stream", "st.global.v4.u32"),
        ("scatter", "st.global.u32"),
        ("chase", "ld.global.u64"),
        ("waves", "mbarrier.init"),
        ("wgmma", "m64n256k16"),
    ],
)
def test_cuda_source(name, instruction):
    kernel = microbenchmarks("sm_90a")[name]()
    assert instruction in cuda_source(generate(kernel, "sm_90a"))
    # The runner binds maps and tensors first, and passes the scalars after them.
    kinds = [argument["kind"] for argument in describe_arguments(as_launch(kernel))[0]]
    assert kinds == sorted(kinds, key=["map", "tensor", "scalar"].index)


@pytest.mark.slow
@pytest.mark.skipif(not find_nvcc(), reason="needs nvcc")
@pytest.mark.parametrize(
    ("arch", "name", "instruction"),
    [
        ("sm_100a", "tcgen05-1", "tcgen05.mma.cta_group::1"),
        ("sm_100a", "tcgen05-2", "tcgen05.mma.cta_group::2"),
        ("sm_100a", "tmem", "tcgen05.st"),
        ("sm_90a", "ring", "wgmma.mma_async"),
        ("sm_90a", "beside", "ld.volatile.shared"),
    ],
)
def test_cubin(arch, name, instruction):
    compiled = compile_kernel(as_launch(microbenchmarks(arch)[name]()), arch)
    assert instruction in compiled.source
    assert compiled.spill_bytes == 0
    assert not compiled.serialized
