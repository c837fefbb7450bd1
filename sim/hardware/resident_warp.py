"""A warp on an SM. Handlers use it to find the units, which see only its base class."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from warpsight.sim.engine.endless import MAX_LOOP_SPANS
from warpsight.sim.engine.integers import given_integer
from warpsight.sim.engine.lanes import Opaque, Value
from warpsight.sim.engine.warp import Completion, Warp
from warpsight.sim.hardware.scoreboard import Scoreboard
from warpsight.sim.ir.expr import OFFSET_MASK, RANK_SHIFT, TENSOR_SHIFT
from warpsight.sim.tables import Action, Cause

if TYPE_CHECKING:
    from warpsight.sim.hardware.cta import Cta


class ResidentWarp(Warp):
    def __init__(self, cta: Cta, index: int, start: int) -> None:
        machine, place = cta.machine, (cta.block, cta.rank, index)
        super().__init__(
            machine.program, place, machine.branches, machine.queue, machine.record, cta.row, start
        )
        self.cta, self.sm, self.machine = cta, cta.sm, machine
        self.scheduler, self.scoreboard = cta.sm.next_scheduler(), Scoreboard()
        self.maps = machine.maps
        self.cluster_phase = self.arrival_parity = 0  # of its last arrivals
        self.last_replaced: Value = 0  # by its last atomic
        self.launch(machine.code, cta.warp_exits)

    def wait_for(self, action: Action, cause: Cause, completion: Completion) -> None:
        """An instruction that waits for an operation. It is recorded even if it passes at once."""
        until, op = completion
        if until > self.now + self.machine.issue:
            self.stall(action, cause, until, op)
        else:
            self.spend(action, self.machine.issue, op=op)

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
        spans, max_trips, guesses = self.machine.record.spans, self.machine.max_trips, self.guesses
        budget = spans.count + MAX_LOOP_SPANS * len(self.machine.groups)
        for trip in super().forever(site):
            if trip > max_trips and spans.count > budget:
                past = f"past the budget of {MAX_LOOP_SPANS:,} operations"
                raise self.endless(site, guesses, f"{trip:,} times, {past}")
            yield trip

    def decide(self, site: int, condition: Value) -> bool:
        taken = super().decide(site, condition)
        if isinstance(condition, Opaque) and not self.blocked_on:  # else it only looks ahead
            self.site, self.lanes = site, self.all_lanes
            self.spend(Action.BRANCH_TAKEN if taken else Action.BRANCH_SKIPPED, self.machine.issue)
        return taken
