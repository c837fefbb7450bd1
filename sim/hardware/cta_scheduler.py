"""The CTA scheduler: it hands the grid's clusters to SMs, or lets running ones take them (CLC)."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from warpsight.sim.engine.context import block_index, blocks_of_cluster
from warpsight.sim.engine.recorder import Range
from warpsight.sim.engine.warp import Warp
from warpsight.sim.gpu import GpuFile
from warpsight.sim.hardware.cta import Cluster, Cta
from warpsight.sim.hardware.tma import NO_TILE
from warpsight.sim.ir.expr import OFFSET_MASK, RANK_SHIFT
from warpsight.sim.ir.ops import Tcgen05Alloc
from warpsight.sim.ir.program import Program, contains
from warpsight.sim.tables import NONE, Action, Cause, Space

if TYPE_CHECKING:
    from warpsight.sim.hardware.machine import Machine
    from warpsight.sim.hardware.sm import Sm

ANSWER_BYTES = 16


@dataclass
class Assignment:
    """One cluster of the grid, and the resident cluster that did its work."""

    index: int
    worker: Cluster
    start: int  # of the worker, or when it asked for this work
    stolen: bool


def _answer_ranges(ranks: tuple[int, ...], offset: int) -> list[Range]:
    return [Range(rank, Space.SHARED, True, offset, offset + ANSWER_BYTES) for rank in ranks]


def clc_response(program: Program, cluster: int) -> int:
    """The 16 bytes that hand a cluster's work over. With none to give, they are zero."""
    x, y, z = block_index(program, blocks_of_cluster(program, cluster)[0])
    return x | y << 32 | z << 64 | 1 << 96


def with_start_costs(program: Program, gpu: GpuFile) -> GpuFile:
    """The GPU as this launch finds it. A CTA that uses TMEM starts more slowly."""
    if not contains(program.body, Tcgen05Alloc):
        return gpu
    extras = {"cold_start": "tmem_cold_start", "cta_replacement": "tmem_cta_replacement"}
    return gpu.with_values({name: gpu[name] + gpu[extra] for name, extra in extras.items()})


class CtaScheduler:
    def __init__(self, machine: Machine, clusters: Iterable[int]) -> None:
        self.machine, self.record = machine, machine.record
        self.unstarted = deque(clusters)
        # The whole GPU starts its CTAs one after the other.
        gpu, size = machine.gpu, machine.program.cluster_size
        self.dispatch = gpu["cta_dispatch"] * gpu["clock_max"] / 1000 * size
        self.running: dict[Cluster, None] = {}  # a set that keeps its order
        self.assignments: list[Assignment] = []

    def fill(self, groups: list[list[Sm]]) -> None:
        """The first wave: one cluster on each group of SMs, then a second if it fits, and so on."""
        for _ in range(self.machine.occupancy):
            for sms in groups:
                self._start_next(sms, 0, self.machine.gpu.whole("cold_start"))

    def cluster_exits(self, cluster: Cluster, now: int) -> None:
        del self.running[cluster]
        start = now + self.machine.gpu.whole("cta_replacement")
        self._start_next(cluster.sms, start, 0)

    def _start_next(self, sms: list[Sm], start: int, stall: int) -> None:
        if self.unstarted:
            index = self.unstarted.popleft()
            start = max(start, int(index * self.dispatch))
            cluster = Cluster(self.machine, index, sms, start)
            self.running[cluster] = None
            self.assignments.append(Assignment(index, cluster, start, stolen=False))
            for warp in (warp for cta in cluster.ctas for warp in cta.warps):
                if stall:
                    warp.spend(Action.START_UP, stall)

    def try_cancel(
        self, warp: Warp, asker: Cta, answer_at: int, signalled: int, multicast: bool
    ) -> None:
        """Take a cluster that has not started, if there is one. The answer comes like a copy."""
        machine, cluster, answer = self.machine, asker.cluster, 0
        if self.unstarted:
            index = self.unstarted.popleft()
            self.assignments.append(Assignment(index, cluster, warp.now, stolen=True))
            answer = clc_response(machine.program, index)
        ctas = cluster.ctas if multicast else [asker]
        span, end = self.record.next_span, warp.now + machine.gpu.whole("clc_latency")
        ranks = tuple(cta.rank for cta in ctas)
        place = self.record.footprint(_answer_ranges, ranks, answer_at & OFFSET_MASK)
        barrier = asker.mbarrier(signalled).row
        op = self.record.ops.add(
            span, Action.CLC_QUERY, asker.sm.number, warp.now, warp.now, end, end, NONE, place,
            barrier, ANSWER_BYTES, 0, 0, 0, NONE, NONE, *NO_TILE,
        )  # fmt: skip

        def deliver(cta: Cta) -> None:
            cta.shared.write(answer_at & OFFSET_MASK, ANSWER_BYTES, answer)
            told = cta.mbarrier(cta.rank << RANK_SHIFT | signalled & OFFSET_MASK)
            told.deliver(ANSWER_BYTES, end, span, op, Cause.TILE_SCHEDULER)

        for cta in ctas:
            machine.queue.at(end, deliver, cta)
        warp.spend(Action.CLC_QUERY, machine.issue, barrier, op=op)
