"""A streaming multiprocessor, and how many CTAs fit on one."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from warpsight.sim.engine.faults import KernelFault
from warpsight.sim.gpu import GpuFile
from warpsight.sim.hardware.load_store import LoadStoreUnit
from warpsight.sim.hardware.scheduler import Scheduler
from warpsight.sim.hardware.tensor_core import TensorCore
from warpsight.sim.hardware.tma import Tma
from warpsight.sim.hardware.tmem import Tmem
from warpsight.sim.ir.program import Program

if TYPE_CHECKING:
    from warpsight.sim.hardware.machine import Machine


def occupancy(program: Program, gpu: GpuFile) -> int:
    """The CTAs that an SM holds at once. Raises KernelFault if even one is too much."""
    warps = program.warps
    reserved = gpu.whole("shared_reserved")
    asked_and_available = {
        "bytes of shared memory": (program.shared_bytes, gpu.whole("shared_size") - reserved),
        "registers": (math.ceil(program.registers / 8) * 8 * 32 * warps, gpu.whole("registers")),
        "threads": (program.threads, gpu.whole("cta_threads")),
        "SMs for its cluster": (program.cluster_size, gpu.whole("sm_count")),
    }
    for what, (asked, available) in asked_and_available.items():
        if asked > available:
            message = f"A CTA asks for {asked:,} {what}, and the {gpu.name} has {available:,}."
            raise KernelFault("resource", message)
    if any(size % step for size, step in zip(program.grid, program.cluster, strict=True)):
        message = f"The grid {program.grid} is not a whole number of clusters of {program.cluster}."
        raise KernelFault("resource", message)
    return min(
        gpu.whole("shared_size") // max(program.shared_bytes + reserved, 1),
        gpu.whole("registers") // asked_and_available["registers"][0],
        max(gpu.whole("sm_warps") // warps, 1),
        gpu.whole("sm_ctas"),
    )


class Sm:
    def __init__(self, machine: Machine, number: int) -> None:
        self.number = number
        has_tmem = "tmem_columns" in machine.gpu.parameters
        self.schedulers = [Scheduler() for _ in range(machine.gpu.whole("schedulers"))]
        self.tensor_cores = [TensorCore(machine, number) for _ in range(1 if has_tmem else 4)]
        # mma.sync runs beside each scheduler. On Hopper that is where wgmma runs too.
        self.warp_cores = [TensorCore(machine, number) for _ in range(4 * has_tmem)]
        self.warp_cores = self.warp_cores or self.tensor_cores
        self.tma = Tma(machine, number)
        self.load_store = LoadStoreUnit(machine, number, machine.occupancy)
        if has_tmem:
            self.tmem = Tmem(machine, number)
        self._warps_started = 0

    def next_scheduler(self) -> Scheduler:
        """Warps are dealt to the schedulers in turn."""
        self._warps_started += 1
        return self.schedulers[(self._warps_started - 1) % len(self.schedulers)]
