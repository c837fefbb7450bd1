"""The tensor core. It runs MMAs in order, while the warp that issued them goes on."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, NamedTuple

from warpsight.sim.engine.events import NEVER
from warpsight.sim.engine.recorder import Range
from warpsight.sim.engine.warp import NOTHING, Completion, Warp
from warpsight.sim.hardware.descriptors import (
    K_BYTES,
    Tcgen05Form,
    WgmmaForm,
    copy_ranges,
    shape_of,
    tcgen05_ranges,
    wgmma_ranges,
)
from warpsight.sim.hardware.mbarrier import Mbarrier
from warpsight.sim.ir.expr import RANK_SHIFT
from warpsight.sim.tables import NONE, Action, Cause

if TYPE_CHECKING:
    from warpsight.sim.hardware.cta import Cta
    from warpsight.sim.hardware.machine import Machine

Cores = list[tuple["TensorCore", int]]  # those that take part, each with its footprint


class Batch(NamedTuple):
    """What some fused MMAs ask of the hardware."""

    cores: Cores
    issue: int  # cycles of the warp
    cycles: int  # of the tensor core
    latency: int
    queued: int  # cycles of work that the queue holds
    flops: int  # on each core
    accumulates: int
    math: float  # cycles of the whole SM at its peak rate, on each core
    shared: float = 0  # the part of shared memory's cycles that it takes from the threads


def math_cycles(rows: int, n: int, rate: float, k_bytes: int = K_BYTES) -> float:
    """One SM's time for an instruction, at `rate` fp16 FLOPs a cycle. Narrower types do more."""
    return 2 * rows * n * (k_bytes / 2) / rate


class TensorCore:
    """Blackwell has one for the SM. Hopper has one for each scheduler, at a quarter the rate."""

    def __init__(self, machine: Machine, sm: int) -> None:
        self.machine, self.record, self.sm = machine, machine.record, sm
        gpu = machine.gpu
        self.rate, self.operand_rate = gpu["tensor_rate"], gpu["shared_rate"]
        self.latency, self.issue = gpu.whole("mma_latency"), gpu.whole("mma_issue")
        self.queue_depth, self.slowing = gpu.whole("mma_queue_depth"), gpu["mma_interference"]
        self.free_at, self.last_op, self.shared = 0, NONE, 0.0
        # A ring repeats a few instructions, so each is planned only the first time.
        self.batches: dict[Hashable, Batch] = {}

    def plan_tcgen05(self, cta: Cta, form: Tcgen05Form) -> Batch:
        shape, ctas = shape_of(form.instruction), form.cta_group
        rows = shape.m // ctas
        a_cycles = 0 if form.a_in_tmem else rows * K_BYTES / self.operand_rate
        b_cycles = shape.n // ctas * K_BYTES / self.operand_rate
        # One CTA's M = 64 takes as long as 128: half of the array idles.
        arithmetic = math_cycles(rows if form.fills_lanes else 128, shape.n, self.rate)
        interval, latency = max(arithmetic, a_cycles + b_cycles), self.latency + round(a_cycles)
        if ctas == 2:
            latency += self.machine.gpu.whole("mma_pair_latency")
        cores = self._cores(cta, ctas, tcgen05_ranges, form)
        return self._batch(form, cores, interval, latency, rows, shape.n)

    def plan_wgmma(self, rank: int, form: WgmmaForm) -> Batch:
        """This warp's 16 rows of its warpgroup's 64. All four warps read B together."""
        operand_cycles = (form.n + (0 if form.a_in_registers else 64)) * K_BYTES / self.operand_rate
        interval = max(math_cycles(64, form.n, self.rate), operand_cycles)
        cores = [(self, self.record.footprint(wgmma_ranges, rank, form))]
        shared = min(operand_cycles / interval, self.machine.gpu["wgmma_shared_share"])
        return self._batch(form, cores, interval, self.latency, 16, form.n, shared)

    def plan_copy(
        self,
        cta: Cta,
        ctas: int,
        rows: int,
        row_bytes: int,
        to: tuple[int, ...],
        sources: tuple[int, ...],
    ) -> Batch:
        """tcgen05.cp takes its turn among the MMAs, and reads shared memory as fast as they do."""
        key = ctas, rows, row_bytes, to, sources
        if key not in self.batches:
            cores = self._cores(cta, ctas, copy_ranges, rows, row_bytes, to, sources)
            issue, cycles = self.issue * len(to), len(to) * rows * row_bytes / self.operand_rate
            # It does not count against the queue, whose depth is kept in cycles of MMAs.
            self.batches[key] = Batch(cores, issue, math.ceil(cycles), self.latency, NEVER, 0, 0, 0)
        return self.batches[key]

    def mma_sync(self, warp: Warp, n: int, k: int, bits: int, count: int) -> Completion:
        """Operands and results are in registers, and the warp waits until the last has started."""
        gpu = self.machine.gpu
        k_bytes = k * bits // 8
        each = math_cycles(16, n, gpu["mma_sync_rate"] / 4, k_bytes)
        timing = math.ceil(each * count), gpu.whole("mma_sync_latency"), math.ceil(each)
        flops, useful = 2 * 16 * n * k * count, math_cycles(16, n, self.rate, k_bytes) * count
        return self.run(warp, Batch([(self, NONE)], count, *timing, flops, 1, useful), NOTHING)

    def _cores(
        self, cta: Cta, ctas: int, ranges_of: Callable[..., list[Range]], *args: Hashable
    ) -> Cores:
        """Of the one or two CTAs that a tcgen05 instruction works on."""
        leader, footprint = cta.rank // ctas * ctas, self.record.footprint
        pair = [cta.peer(leader + i << RANK_SHIFT) for i in reversed(range(ctas))]
        return [(each.sm.tensor_cores[0], footprint(ranges_of, each.rank, *args)) for each in pair]

    def _batch(
        self,
        form: Tcgen05Form | WgmmaForm,
        cores: Cores,
        interval: float,
        latency: int,
        rows: int,
        n: int,
        shared: float = 0,
    ) -> Batch:
        count = len(form.b)
        self.batches[form] = batch = Batch(
            cores,
            issue=self.issue * count,
            cycles=math.ceil(interval * count),
            latency=latency,
            queued=math.ceil(interval * self.queue_depth),
            flops=2 * rows * n * form.k * count,
            accumulates=int(bool(form.accumulates)),
            math=math_cycles(rows, n, self.rate) * count,
            shared=shared,
        )
        return batch

    def run(self, warp: Warp, batch: Batch, previous: Completion) -> Completion:
        """`previous` is the warp's last MMA, which one with a shorter latency cannot overtake."""
        cores, issue, cycles, latency, queued, flops, adds, useful, self.shared = batch
        start = now = warp.now
        for core, _ in cores:
            if core.free_at > start:
                start = core.free_at
        free = start + cycles
        end, record = max(free + latency, previous[0]), self.record
        self.machine.clock.tensor_cycles += useful * len(cores)
        for core, footprint in cores:
            after = core.last_op if core.free_at > now else NONE
            core.free_at = free
            core.last_op = op = record.ops.add(
                record.spans.count, Action.MMA, core.sm, now, start, free, end, after, footprint,
                NONE, 0, 0, flops, adds, NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE,
            )  # fmt: skip
        warp.spend(Action.MMA, issue, NONE, NONE, op)
        # The warp is held until its last instruction fits in the queue.
        warp.stall(Action.MMA, Cause.TENSOR_CORE, free - queued, op)
        return end, op

    def commit(self, warp: Warp, barriers: list[Mbarrier], last_mma: Completion) -> None:
        """tcgen05.commit: each active lane arrives once the warp's earlier MMAs are complete."""
        span, row, (done, after) = self.record.spans.count, barriers[0].row, last_mma
        end = max(done, warp.now + self.latency)
        op = self.record.ops.add(
            span, Action.MMA_COMMIT, self.sm, warp.now, end, end, end, after, NONE,
            row, 0, 0, 0, 0, NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE,
        )  # fmt: skip
        arrivals = warp.lanes.bit_count()
        for barrier in barriers:
            self.machine.queue.at(end, barrier.arrive, arrivals, end, span, op, Cause.TENSOR_CORE)
        warp.spend(Action.MMA_COMMIT, self.issue, row, NONE, op)

    def bank_contention(self, cycles: float, now: float) -> float:
        """The cycles that reading its operands adds to the threads' use of shared memory."""
        if not self.shared or self.free_at <= now:
            return 0
        rest = self.free_at - now
        return self.shared * (
            rest if cycles >= rest * (1 - self.shared) else cycles / (1 - self.shared)
        )

    def interference(self, cycles: int, now: int) -> int:
        """The cycles that its work adds to arithmetic which runs beside it."""
        return round(min(cycles, (self.free_at - now) / (1 + self.slowing)) * self.slowing)
