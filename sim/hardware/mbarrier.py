"""An mbarrier: a counter in shared memory that warps and hardware units signal and warps wait on.

A phase ends when every expected arrival has come *and* every expected byte has landed. The
barrier then re-arms itself. A waiter names only a phase's parity, so it can tell the current
phase from the one before, and no others.
"""

from typing import NamedTuple

from warpsight.sim.engine.lanes import active
from warpsight.sim.engine.recorder import Recorder
from warpsight.sim.engine.warp import Warp
from warpsight.sim.ir.expr import OFFSET_MASK, RANK_SHIFT
from warpsight.sim.tables import NONE, Action, BarrierKind, Cause, Signal


class BarrierCosts(NamedTuple):
    arrive: int = 0
    test: int = 0
    wake: int = 0
    remote: int = 0
    named: int = 0
    cluster: int = 0
    proxy_fence: int = 0
    issue: int = 0


def signalled(address: int, multicast: int, cta_group: int = 1) -> list[int]:
    """The barrier at an address or, with a mask of CTAs, the one at its offset in each.

    With cta_group::2, both CTAs of a pair tell the one whose rank has the address's parity.
    """
    pair, own = cta_group - 1, address >> RANK_SHIFT
    ranks = [rank & ~pair | own & pair for rank in active(multicast)] or [own]
    return [rank << RANK_SHIFT | address & OFFSET_MASK for rank in ranks]


class Mbarrier:
    def __init__(self, record: Recorder, costs: BarrierCosts, cta_row: int, address: int) -> None:
        self.record, self.costs = record, costs
        self.row = self.record.barriers.add(cta_row, BarrierKind.MBARRIER, address, NONE)
        self.count = 0  # arrivals in each phase; 0 while it is not initialised
        self.phase = 0  # how many phases have ended
        self.pending = 0
        self.bytes = 0  # negative if bytes landed before they were expected
        self.waiters: list[Warp] = []
        self.last_flip = (0, Cause.OTHER_WARPS, NONE, NONE)  # cycle, cause, signal, operation

    def init(self, count: int, cycle: int, span: int) -> None:
        self.count = self.pending = count
        self.phase = self.bytes = 0
        self.record.barriers.set(self.row, "count", count)
        self._settle(cycle, Signal.INIT, count, span, NONE, Cause.OTHER_WARPS)

    def invalidate(self) -> None:
        self.count = 0

    def expect_arrivals(self, arrivals: int) -> None:
        """This phase needs so many more than the barrier's count."""
        self.pending += arrivals

    def expect_and_arrive(self, size: int, arrivals: int, cycle: int, span: int) -> None:
        if size:
            self.bytes += size
            self._settle(cycle, Signal.EXPECT_BYTES, size, span, NONE, Cause.OTHER_WARPS)
        if arrivals:
            self.arrive(arrivals, cycle, span)

    def deliver(self, size: int, cycle: int, span: int, op: int, cause: Cause) -> None:
        self.bytes -= size
        self._settle(cycle, Signal.BYTES, size, span, op, cause)

    def arrive(
        self, arrivals: int, cycle: int, span: int, op: int = NONE, cause: Cause = Cause.OTHER_WARPS
    ) -> None:
        """Each lane arrives by itself, so one instruction can end several phases."""
        while self.count and not self.bytes and arrivals > self.pending > 0:
            share, self.pending = self.pending, 0
            arrivals -= share
            self._settle(cycle, Signal.ARRIVE, share, span, op, cause)
        self.pending -= arrivals
        self._settle(cycle, Signal.ARRIVE, arrivals, span, op, cause)

    def has_completed(self, parity: int) -> bool:
        """A new barrier acts as if a phase of parity 1 had just ended."""
        return self.count > 0 and self.phase & 1 != parity & 1

    def wait(self, warp: Warp, parity: int) -> None:
        cycle, cause, signal, op = self.last_flip
        if not self.has_completed(parity):
            self.waiters.append(warp)
            warp.block(Action.MBARRIER_WAIT, self.row)
        elif cycle > warp.now:  # the last arrival has been made, but is still on its way
            cycles = cycle + self.costs.wake - warp.now
            warp.spend(Action.MBARRIER_WAIT, cycles, self.row, signal, op, cause=cause)
        else:
            warp.spend(Action.MBARRIER_WAIT, self.costs.test, self.row, signal, op)

    def _settle(
        self, cycle: int, kind: Signal, amount: int, span: int, op: int, cause: Cause
    ) -> None:
        flips = self.pending == 0 and self.bytes == 0 and self.count > 0
        if flips:
            self.phase += 1
            self.pending = self.count
        signal = self.record.signals.add(
            self.row, cycle, kind, amount, span, op, self.phase, self.pending, self.bytes, flips
        )
        if flips:
            # A warp's own arrival is counted as it is issued, and takes a while to be seen.
            seen = cycle + (self.costs.arrive if op == NONE else 0)
            self.last_flip = seen, cause, signal, op
            # Wake them now: after a second flip their parity would look unfinished again.
            waiters, self.waiters = self.waiters, []
            for warp in waiters:
                warp.wake(seen + self.costs.wake, cause, signal, op)
