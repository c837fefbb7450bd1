import shutil
import subprocess
from itertools import product

import pytest

from tests.programs import program
from warpsight.sim.engine.faults import KernelFault
from warpsight.sim.gpu import load_gpu
from warpsight.sim.hardware.occupancy import occupancy

H100 = load_gpu("h100")
CALCULATOR = """
#include <cstdio>
#include <cuda_occupancy.h>
int main() {
  cudaOccDeviceProp chip;
  chip.computeMajor = 9; chip.warpSize = 32; chip.numSms = 132;
  chip.maxThreadsPerBlock = 1024; chip.maxThreadsPerMultiprocessor = 2048;
  chip.regsPerBlock = chip.regsPerMultiprocessor = 65536;
  chip.sharedMemPerBlock = 49152; chip.sharedMemPerMultiprocessor = 233472;
  chip.sharedMemPerBlockOptin = 232448; chip.reservedSharedMemPerBlock = 1024;
  cudaOccFuncAttributes kernel;
  kernel.maxThreadsPerBlock = 1024; kernel.numBlockBarriers = 1;
  kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN; kernel.maxDynamicSharedSizeBytes = 232448;
  cudaOccDeviceState state;
  cudaOccResult result;
  for (int threads, shared; scanf("%d %d %d", &threads, &kernel.numRegs, &shared) == 3;) {
    cudaOccMaxActiveBlocksPerMultiprocessor(&result, &chip, &kernel, &state, threads, shared);
    printf("%d\\n", result.activeBlocksPerMultiprocessor);
  }
}
"""


def ctas(threads, registers, shared_bytes=0):
    kernel = program(registers=registers, shared_bytes=shared_bytes)
    kernel.threads = threads
    try:
        return occupancy(kernel, H100)
    except KernelFault:
        return 0


def test_registers_belong_to_the_four_schedulers():
    assert [ctas(160, 176), ctas(192, 104), ctas(288, 176)] == [1, 2, 0]


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_it_agrees_with_cudas_own_calculator(tmp_path):
    (tmp_path / "calculator.cpp").write_text(CALCULATOR)
    subprocess.run(["nvcc", "calculator.cpp", "-o", "calculator"], cwd=tmp_path, check=True)
    shared = (0, 6273, 45_600, 45_700, 76_800, 76_801, 115_712, 232_448, 232_449)
    cases = list(product((1, 33, 96, 160, 192, 288, 544, 1024), range(8, 256, 13), shared))
    lines = "".join(" ".join(map(str, case)) + "\n" for case in cases)
    done = subprocess.run(tmp_path / "calculator", input=lines, capture_output=True, text=True)
    assert [ctas(*case) for case in cases] == list(map(int, done.stdout.split()))
