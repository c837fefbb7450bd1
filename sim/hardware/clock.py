"""From cycles to time. A GPU under load slows its clock to stay within its power."""

from warpsight.sim.gpu import GpuFile
from warpsight.sim.ir.ops import Tcgen05Mma, Wgmma
from warpsight.sim.ir.program import Program, walk


def clock_mhz(gpu: GpuFile, utilization: float, bf16: bool) -> float:
    """The clock at a tensor utilisation of the whole GPU, on random inputs."""
    droop = gpu["clock_droop"] * (gpu["clock_droop_bf16"] if bf16 else 1)
    step = gpu["clock_step"] if utilization else 0
    # Above 1, saving cycles on the same work would cost time.
    return gpu["clock_max"] / (1 + step + min(droop, 1) * utilization**2)


def time_us(gpu: GpuFile, cycles: int, mhz: float) -> float:
    return gpu["launch_overhead"] + cycles / mhz


def uses_bf16(program: Program) -> bool:
    """In its MMAs. Its shorter mantissas switch fewer bits, and so draw less power."""
    mmas = (s for s in walk(program.body) if isinstance(s, Tcgen05Mma | Wgmma))
    if any(mma.k != 16 for mma in mmas):  # its bf16 tensors are results, or quantised first
        return False
    return any(tensor.dtype == "bfloat16" for tensor in program.tensors.values())


class Clock:
    """The SM clock during a run. It follows the work that the tensor cores have done so far."""

    def __init__(self, gpu: GpuFile) -> None:
        self.gpu = gpu
        self.tensor_cycles = 0.0  # that the simulated SMs have worked
        self.slowdown = 1.0  # against `clock_max`
        self.set_at = 0

    def update(self, now: int, crowd: float) -> None:
        """Each simulated SM stands for `crowd` of them."""
        utilization = min(self.tensor_cycles * crowd / self.gpu["sm_count"] / now, 1)
        self.slowdown = self.gpu["clock_max"] / clock_mhz(self.gpu, utilization, False)
        self.set_at = now
