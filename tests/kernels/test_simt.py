import pytest

from warpsight.jobs.lookup import look_up
from warpsight.kernels.hardware.compile import compile_kernel, find_nvcc
from warpsight.kernels.simt import naive, tiled
from warpsight.sim.errors import InputError
from warpsight.sim.frontends.tirx.tracer import trace
from warpsight.sim.gpu import load_gpu
from warpsight.sim.simulation import simulate_program


def accesses(launch):
    return simulate_program(trace(launch, "sm_90a"), load_gpu("h100")).accesses


def test_tiles_coalesce_the_loads_and_padding_removes_the_bank_conflicts():
    plain = accesses(naive.gemm(32, 32, 64, 32))
    padded, unpadded = (accesses(tiled.gemm(32, 32, 64, 32, pad)) for pad in (True, False))
    assert plain.sectors > 5 * plain.sectors_needed
    assert padded.sectors == padded.sectors_needed
    assert padded.wavefronts == padded.wavefronts_needed
    assert unpadded.wavefronts > 4 * padded.wavefronts


@pytest.mark.skipif(not find_nvcc(), reason="nvcc is not installed")
@pytest.mark.parametrize("launch", [naive.gemm(64, 64, 37, 32), tiled.gemm(64, 64, 64, 32, True)])
def test_they_compile_without_spills(launch):
    assert compile_kernel(launch, "sm_90a").spill_bytes == 0


def test_only_the_tiled_kernel_needs_whole_tiles_along_k():
    assert look_up("simt-gemm-naive", {"K": 37}).params["K"] == 37
    with pytest.raises(InputError, match="K=37 is not a multiple of 32"):
        look_up("simt-gemm-tiled", {"K": 37})
