"""Each barrier's signals, sorted into the phases that they counted towards."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, BarrierKind, Signal


class SignalRow(NamedTuple):
    """A row of `signals`, and its number."""

    row: int
    time: int
    kind: int
    amount: int
    span: int
    op: int


@dataclass(eq=False)
class Phase:
    barrier: int
    is_mbarrier: bool
    number: int
    count: int  # the arrivals that it takes; 0 on an mbarrier that is not initialised
    previous: Phase | None = field(repr=False)
    signals: list[SignalRow] = field(default_factory=list)
    end: int = NONE  # the row of the signal that completed it

    def of_kind(self, kind: Signal) -> list[SignalRow]:
        return [signal for signal in self.signals if signal.kind == kind]


def phases_of(run: Run) -> list[Phase]:
    """In the order in which they began. Each barrier's last is still open, and may be empty."""
    kinds = run.barriers["kind"].tolist()
    phases = [Phase(b, kind == BarrierKind.MBARRIER, 0, 0, None) for b, kind in enumerate(kinds)]
    current = list(phases)
    columns = ["barrier", "time", "kind", "amount", "span", "op", "pending", "flips"]
    for row, signal in enumerate(run.signals[columns].tolist()):
        barrier, time, kind, amount, span, op, pending, flips = signal
        phase = current[barrier]
        if kind == Signal.INIT:
            current[barrier] = Phase(barrier, True, 0, amount, None)
            phases.append(current[barrier])
            continue
        if span != NONE:  # else a warp's exit has opened the barrier
            phase.signals.append(SignalRow(row, time, kind, amount, span, op))
        if not phase.is_mbarrier:  # its size is whatever the last warp said
            phase.count = pending if flips else pending + 32 * len(phase.signals)
        if flips:
            phase.end = row
            current[barrier] = Phase(
                barrier, phase.is_mbarrier, phase.number + 1, phase.count, phase
            )
            phases.append(current[barrier])
    return phases
