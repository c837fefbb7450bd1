"""The barriers that count whole warps: a CTA's 16 named ones, and its cluster's."""

from __future__ import annotations

from typing import TYPE_CHECKING

from warpsight.sim.engine.warp import Warp
from warpsight.sim.tables import NONE, Action, BarrierKind, Cause, Signal

if TYPE_CHECKING:
    from warpsight.sim.hardware.cta import Cta

EVERYONE = 0  # as a size: every thread that has not exited


class NamedBarrier:
    """It opens once as many threads have come as they say there are. A warp counts as 32."""

    def __init__(self, cta: Cta, kind: BarrierKind, number: int, latency: int, warps: int) -> None:
        self.record, self.issue, self.latency = cta.machine.record, cta.machine.issue, latency
        self.row = self.record.barriers.add(cta.row, kind, number, NONE)
        self.living = 32 * warps
        self.size = EVERYONE
        self.arrived: list[Warp] = []
        self.phase = 0
        self.waiters: list[Warp] = []
        self.last_opening = (0, NONE)  # cycle, signal

    def arrive(self, warp: Warp, size: int = EVERYONE) -> int:
        """Returns the phase that the warp arrived in."""
        phase = self.phase
        if size != self.size or not (phase or self.arrived):
            self.record.barriers.set(self.row, "count", size or self.living)
        self.size = size
        self.arrived.append(warp)
        cycle, span = warp.now, self.record.next_span
        warp.spend(Action.BARRIER_ARRIVE, self.issue, self.row)  # before those it wakes
        self._settle(cycle, 32, span)
        return phase

    def wait(self, warp: Warp, phase: int) -> None:
        cycle, signal = self.last_opening
        if self.phase <= phase:
            self.waiters.append(warp)
            warp.block(Action.BARRIER_WAIT, self.row)
        else:
            warp.spend(Action.BARRIER_WAIT, max(cycle - warp.now, 0), self.row, signal)

    def warp_exits(self, warp: Warp) -> None:
        """Hardware stops waiting for a warp that has exited."""
        self.living -= 32
        if self.size == EVERYONE:
            self.arrived = [other for other in self.arrived if other is not warp]
            if 32 * len(self.arrived) >= self.living > 0:
                self._settle(warp.now, 0, NONE)

    def _settle(self, cycle: int, amount: int, span: int) -> None:
        size = self.size or self.living
        opens = 32 * len(self.arrived) >= size
        if opens:
            self.phase += 1
            self.arrived = []
        state = self.phase, size - 32 * len(self.arrived), 0, opens
        signal = self.record.signals.add(self.row, cycle, Signal.ARRIVE, amount, span, NONE, *state)
        if opens:
            self.last_opening = cycle + self.latency, signal
            waiters, self.waiters = self.waiters, []
            for warp in waiters:
                warp.wake(cycle + self.latency, Cause.OTHER_WARPS, signal)
