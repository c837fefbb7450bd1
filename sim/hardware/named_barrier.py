"""The barriers that count whole warps: a CTA's 16 named ones, and its cluster's."""

from warpsight.sim.engine.faults import KernelFault
from warpsight.sim.engine.lanes import active
from warpsight.sim.engine.recorder import Recorder
from warpsight.sim.engine.warp import Warp
from warpsight.sim.hardware.mbarrier import BarrierCosts
from warpsight.sim.tables import NONE, Action, BarrierKind, Cause, Signal

NAMED_BARRIERS = 16
EVERYONE = 0  # as a size: every thread that has not exited


class NamedBarrier:
    """It opens once as many threads have come as they say there are. A warp counts as 32."""

    def __init__(
        self, record: Recorder, costs: BarrierCosts, cta_row: int, number: int | None, warps: int
    ) -> None:
        """A cluster's barrier has no `number`."""
        if number is not None and not 0 <= number < NAMED_BARRIERS:
            message = f"There is no named barrier {number}: a CTA has {NAMED_BARRIERS}."
            raise KernelFault("barrier-size", message)
        kind = BarrierKind.CLUSTER if number is None else BarrierKind.NAMED
        self.record, self.issue = record, costs.issue
        self.latency = costs.cluster if number is None else costs.named
        self.row = record.barriers.add(cta_row, kind, number or 0, NONE)
        self.living = 32 * warps
        self.size = EVERYONE
        self.arrived: list[Warp] = []
        self.visits: dict[Warp, list[int]] = {}  # of each lane
        self.phase = 0
        self.waiters: list[Warp] = []
        self.last_opening = (0, NONE)  # cycle, signal

    def arrive(self, warp: Warp, size: int = EVERYONE, spelling: str = "") -> int:
        """Returns the phase that the warp arrived in."""
        phase = self.phase
        if spelling.startswith("barrier") and "aligned" not in spelling and self._is_late(warp):
            warp.spend(Action.BARRIER_ARRIVE, self.issue, self.row)
            return phase - 1
        if size != self.size or not (phase or self.arrived):
            self.record.barriers.set(self.row, "count", size or self.living)
        self.size = size
        self.arrived.append(warp)
        cycle, span = warp.now, self.record.next_span
        warp.spend(Action.BARRIER_ARRIVE, self.issue, self.row)  # before those it wakes
        self._settle(cycle, 32, span)
        return phase

    def _is_late(self, warp: Warp) -> bool:
        """Whether other lanes of the warp have already made this visit for it.

        Without .aligned, a warp's lanes may come from different branches, and arrive as one.
        The model runs one branch after the other, so the first to come arrive for them all.
        """
        visits, lanes = self.visits.setdefault(warp, [0] * 32), active(warp.lanes)
        is_late = max(visits[lane] for lane in lanes) < max(visits)
        for lane in lanes:
            visits[lane] += 1
        return is_late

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
