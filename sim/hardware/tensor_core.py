"""The tensor core. It runs MMAs in order, while the warp that issued them goes on."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, NamedTuple

from warpsight.sim.engine.events import NEVER
from warpsight.sim.engine.recorder import Range
from warpsight.sim.hardware.descriptors import (
    K_BYTES,
    copy_ranges,
    fills_lanes,
    shape_of,
    tcgen05_ranges,
    wgmma_ranges,
)
from warpsight.sim.ir.program import RANK_SHIFT
from warpsight.sim.tables import NONE, Action, Cause

if TYPE_CHECKING:
    from warpsight.sim.engine.warp import Warp
    from warpsight.sim.hardware.machine import Machine

Cores = list[tuple["TensorCore", int]]  # those that take part, each with its footprint


class Batch(NamedTuple):
    """Fused MMAs, decoded."""

    cores: Cores
    issue: int  # cycles of the warp
    cycles: int  # of the tensor core
    latency: int
    queued: int  # cycles of work that the queue holds
    flops: int  # on each core
    accumulates: int
    math: float  # cycles of the whole SM at its peak rate, on each core


def math_cycles(rows: int, n: int, rate: float) -> float:
    """One SM's time for an instruction, at `rate` fp16 FLOPs a cycle. Narrower types do more."""
    return 2 * rows * n * (K_BYTES // 2) / rate


def _cores(warp: Warp, ctas: int, ranges_of: Callable[..., list[Range]], *args: Hashable) -> Cores:
    """Of the one or two CTAs that a tcgen05 instruction works on."""
    leader = warp.rank // ctas * ctas
    pair = [warp.cta.peer(leader + i << RANK_SHIFT) for i in reversed(range(ctas))]
    return [(c.sm.tensor_cores[0], warp.record.footprint(ranges_of, c.rank, *args)) for c in pair]


class TensorCore:
    """Blackwell has one for the SM. Hopper has one for each scheduler, at a quarter the rate."""

    def __init__(self, machine: Machine, sm: int) -> None:
        self.machine, self.sm = machine, sm
        gpu = machine.gpu
        self.rate, self.operand_rate = gpu["tensor_rate"], gpu["shared_rate"]
        self.latency, self.issue = gpu.whole("mma_latency"), gpu.whole("mma_issue")
        self.queue_depth = gpu.whole("mma_queue_depth")
        self.interference = gpu["mma_interference"]
        self.free_at, self.last_op = 0, NONE

    def tcgen05(self, warp: Warp, args: tuple[int, ...]) -> None:
        self._run(warp, warp.cta.decoded.get(args) or self._decode_tcgen05(warp, args))

    def wgmma(self, warp: Warp, args: tuple[int, ...]) -> None:
        key = (self, args)
        self._run(warp, warp.cta.decoded.get(key) or self._decode_wgmma(warp, args))

    def copy(self, warp: Warp, args: tuple[int, ...]) -> None:
        """tcgen05.cp takes its turn among the MMAs, and reads shared memory as fast as they do."""
        key = ("copy", args)
        if key not in warp.cta.decoded:
            (ctas, rows, size), steps = args[:3], args[3:]
            cores, count = _cores(warp, ctas, copy_ranges, rows, size, steps), len(steps) // 2
            cycles = math.ceil(count * rows * size / self.operand_rate)
            # It does not count against the queue, whose depth is kept in cycles of MMAs.
            batch = Batch(cores, self.issue * count, cycles, self.latency, NEVER, 0, 0, 0)
            warp.cta.decoded[key] = batch
        self._run(warp, warp.cta.decoded[key])

    def mma_sync(self, warp: Warp, n: int, k: int, bits: int, count: int) -> None:
        """Operands and results are in registers, and the warp waits until the last has started."""
        gpu = self.machine.gpu
        each = 2 * 16 * n * k * bits / 16 / (gpu["mma_sync_rate"] / 4)
        timing = math.ceil(each * count), gpu.whole("mma_sync_latency"), math.ceil(each)
        earlier, warp.last_mma = warp.last_mma, (0, NONE)  # no commit waits for it
        flops = 2 * 16 * n * k * count
        self._run(
            warp, Batch([(self, NONE)], count, *timing, flops, 1, flops * bits / 16 / self.rate)
        )
        warp.loaded["mma"], warp.last_mma = warp.last_mma, earlier

    def _decode_tcgen05(self, warp: Warp, args: tuple[int, ...]) -> Batch:
        """After five common arguments come A, B and the accumulate flag of each instruction."""
        (ctas, k, a_in_tmem, instruction, _), steps = args[:5], args[5:]
        shape = shape_of(instruction)
        rows = shape.m // ctas
        a_cycles = 0 if a_in_tmem else rows * K_BYTES / self.operand_rate
        b_cycles = shape.n // ctas * K_BYTES / self.operand_rate
        # One CTA's M = 64 takes as long as 128: half of the array idles.
        arithmetic = math_cycles(rows if fills_lanes(shape, ctas) else 128, shape.n, self.rate)
        interval, latency = max(arithmetic, a_cycles + b_cycles), self.latency + round(a_cycles)
        if ctas == 2:
            latency += self.machine.gpu.whole("mma_pair_latency")
        cores = _cores(warp, ctas, tcgen05_ranges, *args[:5], steps)
        warp.cta.decoded[args] = self._batch(cores, steps, interval, latency, rows, shape.n, k)
        return warp.cta.decoded[args]

    def _decode_wgmma(self, warp: Warp, args: tuple[int, ...]) -> Batch:
        """This warp's 16 rows of its warpgroup's 64. All four warps read B together."""
        (n, k, a_in_registers, _, _), steps = args[:5], args[5:]
        operand_cycles = (n + (0 if a_in_registers else 64)) * K_BYTES / self.operand_rate
        interval = max(math_cycles(64, n, self.rate), operand_cycles)
        cores = [(self, warp.record.footprint(wgmma_ranges, warp.rank, *args[:5], steps))]
        warp.cta.decoded[self, args] = self._batch(cores, steps, interval, self.latency, 16, n, k)
        return warp.cta.decoded[self, args]

    def _batch(
        self,
        cores: Cores,
        steps: tuple[int, ...],
        interval: float,
        latency: int,
        rows: int,
        n: int,
        k: int,
    ) -> Batch:
        count = len(steps) // 3
        cycles, queued = math.ceil(interval * count), math.ceil(interval * self.queue_depth)
        flops, adds = 2 * rows * n * k * count, int(bool(steps[2]))
        return Batch(
            cores,
            self.issue * count,
            cycles,
            latency,
            queued,
            flops,
            adds,
            math_cycles(rows, n, self.rate) * count,
        )

    def _run(self, warp: Warp, batch: Batch) -> None:
        cores, issue, cycles, latency, queued, flops, adds, useful = batch
        start = now = warp.now
        for core, _ in cores:
            if core.free_at > start:
                start = core.free_at
        free = start + cycles
        # In order: one with a short latency cannot overtake the one before it.
        end = max(free + latency, warp.last_mma[0])
        record = warp.record
        self.machine.memory.tensor_cycles += useful * len(cores)
        for core, footprint in cores:
            after = core.last_op if core.free_at > now else NONE
            core.free_at = free
            core.last_op = op = record.ops.add(
                record.spans.count, Action.MMA, core.sm, now, start, free, end, after, footprint,
                NONE, 0, 0, flops, adds, NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE,
            )  # fmt: skip
        warp.last_mma = end, op
        warp.spend(Action.MMA, issue, NONE, NONE, op)
        # The warp is held until its last instruction fits in the queue.
        warp.stall(Action.MMA, Cause.TENSOR_CORE, free - queued, op)

    def commit(self, warp: Warp, address: int, multicast: int) -> None:
        """tcgen05.commit: each active lane arrives once the warp's earlier MMAs are complete."""
        barriers = warp.cta.mbarriers(address, multicast)
        span, row = warp.record.spans.count, barriers[0].row
        done, last_mma = warp.last_mma
        end = max(done, warp.now + self.latency)
        op = warp.record.ops.add(
            span, Action.MMA_COMMIT, self.sm, warp.now, end, end, end, last_mma, NONE,
            row, 0, 0, 0, 0, NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE,
        )  # fmt: skip
        arrivals = warp.lanes.bit_count()
        for barrier in barriers:
            self.machine.queue.at(end, barrier.arrive, arrivals, end, span, op, Cause.TENSOR_CORE)
        warp.spend(Action.MMA_COMMIT, self.issue, row, NONE, op)
