"""A streaming multiprocessor: the units that its CTAs share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from warpsight.sim.hardware.load_store import LoadStoreUnit
from warpsight.sim.hardware.scheduler import Scheduler
from warpsight.sim.hardware.tensor_core import TensorCore
from warpsight.sim.hardware.tma import Tma
from warpsight.sim.hardware.tmem import Tmem

if TYPE_CHECKING:
    from warpsight.sim.hardware.machine import Machine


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
        self.load_store = LoadStoreUnit(machine, number, machine.occupancy, self.tensor_cores[0])
        if has_tmem:
            self.tmem = Tmem(machine, number)
        self._warps_started = 0

    def next_scheduler(self) -> Scheduler:
        """Warps are dealt to the schedulers in turn."""
        self._warps_started += 1
        return self.schedulers[(self._warps_started - 1) % len(self.schedulers)]
