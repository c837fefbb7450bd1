"""From cycles to time. A GPU under load slows its clock to stay within its power."""

from warpsight.sim.gpu import GpuFile
from warpsight.sim.ir.ops import Tcgen05Mma, Wgmma
from warpsight.sim.ir.program import Program, walk


def clock_mhz(gpu: GpuFile, utilization: float, bf16: bool, l2_load: float = 0) -> float:
    """The clock on random inputs, by how busy the whole GPU's tensor cores and its L2 are."""
    if not utilization:
        return gpu["clock_max"]
    # Above 1, saving cycles on the same work would cost time.
    droop = min(gpu["clock_droop"] * (gpu["clock_droop_bf16"] if bf16 else 1), 1)
    loss = gpu["clock_step"] + droop * utilization**2
    loss += gpu["clock_droop_l2"] * utilization * l2_load**4
    return gpu["clock_max"] / (1 + max(loss, gpu["clock_least_loss"]))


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

    def __init__(self, gpu: GpuFile, has_mmas: bool = False) -> None:
        self.gpu = gpu
        self.tensor_cycles = 0.0  # that the simulated SMs have worked
        self.slowdown = 1 + has_mmas * gpu["clock_least_loss"]  # against `clock_max`
        self.set_at = 0

    def update(self, now: int, crowd: float, l2_busy: float) -> None:
        """Each simulated SM stands for `crowd` of them. L2 has worked for `l2_busy` cycles."""
        utilization = min(self.tensor_cycles * crowd / self.gpu["sm_count"] / now, 1)
        mhz = clock_mhz(self.gpu, utilization, False, min(l2_busy / now, 1))
        self.slowdown = self.gpu["clock_max"] / mhz
        self.set_at = now
