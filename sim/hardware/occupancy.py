"""How many CTAs fit on an SM, by the rules of CUDA's occupancy calculator (cuda_occupancy.h)."""

from warpsight.sim.engine.faults import KernelFault
from warpsight.sim.gpu import GpuFile
from warpsight.sim.ir.program import Program

REGISTER_UNIT, SHARED_UNIT = 256, 128  # a warp's registers and a CTA's bytes come in these
MAX_THREAD_REGISTERS = 256
MAX_CLUSTER = 16  # CTAs. More than 8 must be asked for, which TVM does
MAX_GRID_YZ = 65_535


def _rounded_up(amount: int, unit: int) -> int:
    return amount + -amount % unit


def occupancy(program: Program, gpu: GpuFile) -> int:
    """The CTAs that an SM holds at once. Raises KernelFault if even one is too much."""
    _require_launchable(program, gpu)
    return min(room_for_ctas(program, gpu).values())


def room_for_ctas(program: Program, gpu: GpuFile) -> dict[str, int]:
    """How many CTAs each of an SM's resources would allow."""
    shared = _rounded_up(program.shared_bytes + gpu.whole("shared_reserved"), SHARED_UNIT)
    return {
        "shared memory": max(gpu.whole("shared_size") // max(shared, 1), 1),
        "registers": _warps_by_registers(program, gpu) // program.warps,
        "warps": max(gpu.whole("sm_warps") // program.warps, 1),
        "CTA slots": gpu.whole("sm_ctas"),
    }


def _warps_by_registers(program: Program, gpu: GpuFile) -> int:
    """Each scheduler has its own share of the registers, and a warp lives on one scheduler."""
    schedulers = gpu.whole("schedulers")
    of_warp = _rounded_up(32 * max(program.registers, 1), REGISTER_UNIT)
    return gpu.whole("registers") // schedulers // of_warp * schedulers


def _require_launchable(program: Program, gpu: GpuFile) -> None:
    shared_size = gpu.whole("shared_size") - gpu.whole("shared_reserved")
    asked_and_available = {
        "bytes of shared memory": (program.shared_bytes, shared_size),
        "threads": (program.threads, gpu.whole("cta_threads")),
        "registers a thread": (program.registers, MAX_THREAD_REGISTERS),
        "SMs for its cluster": (program.cluster_size, gpu.whole("sm_count")),
    }
    for what, (asked, available) in asked_and_available.items():
        if asked > available:
            message = f"A CTA asks for {asked:,} {what}, and the {gpu.name} has {available:,}."
            raise KernelFault("launch-limit", message)
    if program.warps > (room := _warps_by_registers(program, gpu)):
        raise KernelFault(
            "launch-limit",
            f"A CTA has {program.warps} warps with {program.registers} registers a thread, and an "
            f"SM of the {gpu.name} holds only {room} such warps: its {gpu.whole('registers'):,} "
            f"registers are split among {gpu.whole('schedulers')} schedulers, and each warp must "
            "fit in one's share.",
        )
    if program.cluster_size > MAX_CLUSTER:
        message = f"A cluster has {program.cluster_size} CTAs, and the most is {MAX_CLUSTER}."
        raise KernelFault("launch-limit", message)
    if max(program.grid[1:]) > MAX_GRID_YZ:
        message = f"The grid is {program.grid}, and its y and z can be at most {MAX_GRID_YZ:,}."
        raise KernelFault("launch-limit", message)
    if any(size % step for size, step in zip(program.grid, program.cluster, strict=True)):
        message = f"The grid {program.grid} is not a whole number of clusters of {program.cluster}."
        raise KernelFault("launch-limit", message)
