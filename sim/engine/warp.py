"""A warp: 32 lanes that run a Program's operations one after another."""

from __future__ import annotations

import struct
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING

from warpsight.sim.engine.context import Context
from warpsight.sim.engine.endless import MAX_LOOP_SPANS
from warpsight.sim.engine.faults import KernelFault
from warpsight.sim.engine.integers import given_integer
from warpsight.sim.engine.lanes import Opaque, Value
from warpsight.sim.errors import InputError
from warpsight.sim.ir.program import OFFSET_MASK, RANK_SHIFT, TENSOR_SHIFT
from warpsight.sim.tables import NONE, Action, Cause

if TYPE_CHECKING:
    from warpsight.sim.engine.codegen import Request
    from warpsight.sim.engine.recorder import Recorder
    from warpsight.sim.hardware.cta import Cta

MAX_SPANS = 10_000_000  # about 2 GB and a minute


class Warp(Context):
    """Each warp has its own clock, `now`, and runs until another event is due before it.

    An operation's handler moves that clock with `spend` and `stall`. If it cannot know when the
    warp will go on, it calls `block`, and whoever ends the wait calls `wake`.
    """

    def __init__(self, cta: Cta, index: int, start: int) -> None:
        machine = cta.machine
        super().__init__(machine.program, cta.block, cta.rank, index, machine.branches)
        self.cta, self.sm, self.machine = cta, cta.sm, machine
        self.record: Recorder = machine.record
        self.scheduler = cta.sm.next_scheduler()
        self.row = self.record.warps.add(cta.row, index, NONE, start, start)
        self.now = start
        self.recorded_to = start  # time since then is added to the next span
        self.site, self.lanes = NONE, self.all_lanes  # of the operation in hand
        self.blocked_on: tuple[Action, int] | None = None  # and the barrier's row
        self.finished = False

        # What this warp has started and may later wait for, as (cycle, operation).
        self.loaded = dict.fromkeys(("shared", "global", "tmem", "mma"), (0, NONE))
        self.last_tmem_store = self.last_mma = self.last_copy = (0, NONE)
        self.mma_groups: deque[tuple[int, int]] = deque(maxlen=64)
        self.last_store = (0, 0, NONE)  # its source was read, it was written, the operation
        self.store_groups: deque[tuple[int, int, int]] = deque(maxlen=64)
        self.copy_groups: deque[tuple[int, int]] = deque(maxlen=64)
        self.cluster_phase = self.arrival_parity = 0
        self.last_replaced: Value = 0

        self.operations = machine.code(self)
        self._held: Request | None = None
        machine.queue.at(start, self.resume)

    def resume(self) -> None:
        queue, operations = self.machine.queue, self.operations
        heap = queue.heap
        try:
            request, self._held = self._held or next(operations, None), None
            while request is not None:
                if self.now > heap[0][0]:
                    self._held = request
                    queue.at(self.now, self.resume)
                    return
                handler, self.site, self.lanes, args = request
                handler(self, *args)
                if self.blocked_on:
                    return
                request = next(operations, None)
        except KernelFault as fault:
            fault.site = self.site if fault.site == NONE else fault.site
            raise
        except struct.error as error:
            message = "A coordinate, count or size is too large for 32 bits."
            raise KernelFault("bounds", message, self.site) from error
        self.finished = True
        queue.at(self.now, self.cta.warp_exits, self)

    def spend(
        self,
        action: Action,
        cycles: int,
        barrier: int = NONE,
        signal: int = NONE,
        op: int = NONE,
        footprint: int = NONE,
        cause: Cause = Cause.BUSY,
    ) -> None:
        """Record the next `cycles` as a span."""
        spans = self.record.spans
        self.now = end = self.now + cycles
        spans.data += spans.pack(
            self.row, self.site, action, cause, self.recorded_to, end,
            self.lanes, barrier, signal, op, footprint,
        )  # fmt: skip
        self.recorded_to = end
        spans.count += 1
        if spans.count > MAX_SPANS:
            raise InputError(
                f"This run passes the limit of {MAX_SPANS:,} operations. "
                "Use a smaller shape, or leave out --full."
            )

    def stall(self, action: Action, cause: Cause, until: int, op: int = NONE) -> None:
        """Wait for a cycle that is already known, if it is still to come."""
        if until > self.now:
            self.spend(action, until - self.now, NONE, NONE, op, NONE, cause)

    def await_op(self, action: Action, cause: Cause, until: int, op: int) -> None:
        """An instruction that waits for an operation. It is recorded even if it passes at once."""
        if until > self.now + self.machine.issue:
            self.stall(action, cause, until, op)
        else:
            self.spend(action, self.machine.issue, op=op)

    def await_groups(
        self, action: Action, cause: Cause, groups: deque[tuple[int, int]], allowed: int
    ) -> None:
        """Wait until at most `allowed` groups are unfinished."""
        self.await_op(
            action, cause, *(groups[-1 - allowed] if len(groups) > allowed else (0, NONE))
        )

    def block(self, action: Action, barrier: int = NONE) -> None:
        self.blocked_on = action, barrier

    def wake(self, cycle: int, cause: Cause, signal: int = NONE, op: int = NONE) -> None:
        assert self.blocked_on
        (action, barrier), self.blocked_on = self.blocked_on, None
        cycles = cycle - self.now if cycle > self.now else 0
        self.spend(action, cycles, barrier, signal, op, NONE, cause)
        self.machine.queue.at(self.now, self.resume)

    @property
    def next_span(self) -> int:
        return self.record.spans.count

    def shared_integer(self, address: int, size: int) -> Value:
        if not address >> TENSOR_SHIFT:
            return self.cta.peer(address).shared.read(address & OFFSET_MASK, size)
        return self.machine.written.read(address, size, given_integer(self.program, address, size))

    def write_integer(self, address: int, size: int, value: Value) -> None:
        if address >> TENSOR_SHIFT:
            self.machine.written.write(address, size, value)
        elif address >> RANK_SHIFT < len(self.cta.cluster.ctas):  # else `check` reports the store
            self.cta.peer(address).shared.write(address & OFFSET_MASK, size, value)

    def replaced(self, mask: int, *_: Value) -> Value:
        return self.last_replaced

    def arrived_in(self, mask: int) -> int:
        return self.arrival_parity

    def phase_done(self, mask: int, address: Value, parity: Value) -> bool:
        barrier = self.cta.mbarrier(self.one(self.site, mask, address))
        return barrier.has_completed(self.one(self.site, mask, parity))

    def forever(self, site: int) -> Iterator[int]:
        spans, most_trips, guesses = self.record.spans, self.machine.most_trips, self.guesses
        budget = spans.count + MAX_LOOP_SPANS * len(self.machine.groups)
        for trip in super().forever(site):
            if trip > most_trips and spans.count > budget:
                past = f"past the budget of {MAX_LOOP_SPANS:,} operations"
                raise self.endless(site, guesses, f"{trip:,} times, {past}")
            yield trip

    def decide(self, site: int, condition: Value) -> bool:
        taken = super().decide(site, condition)
        if isinstance(condition, Opaque) and not self.blocked_on:  # else it only looks ahead
            self.site, self.lanes = site, self.all_lanes
            self.spend(Action.BRANCH_TAKEN if taken else Action.BRANCH_SKIPPED, self.machine.issue)
        return taken
