"""A resident CTA: its warps, its shared memory and its barriers. And the cluster that it is in."""

from __future__ import annotations

from typing import TYPE_CHECKING

from warpsight.sim.engine.context import blocks_of_cluster
from warpsight.sim.engine.faults import KernelFault
from warpsight.sim.engine.integers import Integers
from warpsight.sim.engine.warp import Warp
from warpsight.sim.hardware.mbarrier import Mbarrier, signalled
from warpsight.sim.hardware.named_barrier import NamedBarrier
from warpsight.sim.hardware.register_pool import RegisterPool
from warpsight.sim.hardware.resident_warp import ResidentWarp
from warpsight.sim.ir.expr import OFFSET_MASK, RANK_SHIFT

if TYPE_CHECKING:
    from warpsight.sim.hardware.machine import Machine
    from warpsight.sim.hardware.sm import Sm


class Cluster:
    """CTAs that start together on neighbouring SMs and can reach each other's shared memory."""

    def __init__(self, machine: Machine, index: int, sms: list[Sm], start: int) -> None:
        self.machine, self.sms = machine, sms
        self.mbarriers: dict[int, Mbarrier] = {}
        blocks = blocks_of_cluster(machine.program, index)
        self.ctas = [Cta(self, rank, block, start) for rank, block in enumerate(blocks)]
        self.living = len(self.ctas)
        warps = sum(len(cta.warps) for cta in self.ctas)
        self.barrier = NamedBarrier(*self.ctas[0].barrier_context, None, warps)


class Cta:
    def __init__(self, cluster: Cluster, rank: int, block: int, start: int) -> None:
        self.cluster, self.machine, self.sm = cluster, cluster.machine, cluster.sms[rank]
        self.rank, self.block, machine = rank, block, cluster.machine
        self.row = self.machine.record.ctas.add(block, rank, self.sm.number, start, start)
        self.barrier_context = self.machine.record, self.machine.barrier_costs, self.row
        self.shared = Integers()  # those in its shared memory
        self.registers = RegisterPool(machine.record, machine.registers, machine.issue)
        self._told: dict[tuple[int, int, int], list[Mbarrier]] = {}  # a ring repeats a few
        self.named_barriers: dict[int, NamedBarrier] = {}
        self.living = self.machine.program.warps
        self.warps = [ResidentWarp(self, index, start) for index in range(self.living)]

    def peer(self, address: int) -> Cta:
        """The CTA whose shared memory holds an address."""
        rank, ctas = address >> RANK_SHIFT, self.cluster.ctas
        if not 0 <= rank < len(ctas):
            raise KernelFault(
                "out-of-bounds", f"An address is in CTA {rank} of a cluster of {len(ctas)}."
            )
        return ctas[rank]

    def mbarrier(self, address: int) -> Mbarrier:
        known = self.cluster.mbarriers
        if address not in known:
            known[address] = Mbarrier(*self.peer(address).barrier_context, address & OFFSET_MASK)
        return known[address]

    def mbarriers(self, address: int, multicast: int, cta_group: int = 1) -> list[Mbarrier]:
        key = address, multicast, cta_group
        if key not in self._told:
            self._told[key] = list(map(self.mbarrier, signalled(*key)))
        return self._told[key]

    def named_barrier(self, number: int) -> NamedBarrier:
        if number not in self.named_barriers:
            self.named_barriers[number] = NamedBarrier(*self.barrier_context, number, self.living)
        return self.named_barriers[number]

    def warp_exits(self, warp: Warp) -> None:
        record = self.machine.record
        record.warps.set(warp.row, "end", warp.now)
        for barrier in (*self.named_barriers.values(), self.cluster.barrier):
            barrier.warp_exits(warp)
        self.living -= 1
        if self.living:
            return
        record.ctas.set(self.row, "end", warp.now)
        if hasattr(self.sm, "tmem"):
            self.sm.tmem.release(self)
        self.cluster.living -= 1
        if not self.cluster.living:
            self.machine.cta_scheduler.cluster_exits(self.cluster, warp.now)
