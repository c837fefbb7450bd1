"""Signals and waits that met the right phase in this run only because of its timing.

A barrier does not know which phase a signal is meant for, and a wait names only a parity. So each
must be ordered after the end of the phase before its own, and a wait before the end of the next.

Such a gap in the order is found whatever the timing. But the timing decides on which side of it a
wait falls, and so whether it counts as early, which is an error, or as late, which is a warning.
"""

from collections.abc import Iterator

import numpy as np

from warpsight.sim.analysis.wording import barrier_name, counted, finding_at, who_at
from warpsight.sim.check.barriers import Fault, arrivals_in
from warpsight.sim.check.order import Order
from warpsight.sim.check.phases import Phase, SignalRow
from warpsight.sim.run import Finding, Run
from warpsight.sim.tables import NONE, Action, Cause, Signal


def early_signals(run: Run, order: Order, phases: list[Phase]) -> Iterator[Fault]:
    seen = set()
    for phase in phases:
        if phase.previous is None or phase.barrier in seen:
            continue
        for signal in phase.signals:
            if overtaken := order.unsure_signal(phase.previous, signal.span):
                seen.add(phase.barrier)
                message = _overtakes(run, phase.previous, signal, overtaken)
                yield (
                    phase.barrier,
                    finding_at(run, "wrong-phase", signal.span, message),
                )
                break


def _overtakes(run: Run, phase: Phase, signal: SignalRow, overtaken: SignalRow) -> str:
    name, late = barrier_name(run, phase.barrier), who_at(run, signal.span)
    if not phase.is_mbarrier:
        return (
            f"{name} is declared for {phase.count} threads, and more use it at once: "
            f"{who_at(run, *(s.span for s in phase.signals))} open it, and {late} can take the "
            "place of any of them. Give each group its own id, and declare all of its threads."
        )
    arrivals = arrivals_in(run, phase.of_kind(Signal.ARRIVE))
    return (
        f"{name} expects {counted(phase.count, 'arrival')}, and its phase {phase.number} got "
        f"{arrivals}. Nothing keeps a further signal, from {late}, out of that phase, which can "
        f"then end without the one from {who_at(run, overtaken.span)}."
    )


def _waits(run: Run) -> Iterator[tuple[int, int, int, int]]:
    """Each mbarrier wait that passed: its span, site and barrier, and the signal that it saw."""
    passed = ~np.isin(run.spans["cause"], (Cause.DEADLOCK, Cause.UNKNOWN))
    spans = np.flatnonzero(passed & (run.spans["action"] == Action.MBARRIER_WAIT))
    columns = (run.spans[column][spans].tolist() for column in ("site", "barrier", "signal"))
    return zip(spans.tolist(), *columns, strict=True)


def early_waits(run: Run, order: Order) -> Iterator[Fault]:
    seen = set()
    for span, site, barrier, end in _waits(run):
        phase = order.ended_by.get(end)
        if (
            phase
            and phase.previous
            and site not in seen
            and order.unsure_signal(phase.previous, span)
        ):
            seen.add(site)
            message = (
                f"The wait of {who_at(run, span)} saw phase {phase.number} of "
                f"{barrier_name(run, barrier)} end. Had it come before phase {phase.number - 1} "
                "ended, which nothing prevents, an older phase of that parity would have passed it."
            )
            yield barrier, finding_at(run, "wrong-phase", span, message)


def late_waits(run: Run, order: Order) -> Iterator[Finding]:
    following = {(p.barrier, p.previous.end if p.previous else NONE): p for p in order.phases}
    seen = set()
    for span, site, barrier, end in _waits(run):
        after = following.get((barrier, end))
        if site in seen or not after or after.end == NONE:
            continue
        if not any(order.before(span, signal.span) for signal in after.signals):
            seen.add(site)
            message = (
                f"Nothing keeps phase {after.number} of {barrier_name(run, barrier)}, signalled by "
                f"{who_at(run, after.signals[-1].span)}, from ending before {who_at(run, span)} "
                "has seen the one before it. A warp that falls so far behind waits for ever."
            )
            meant = following.get((barrier, after.end))
            if meant and meant.end != NONE and _skips(run, order, span, after, meant):
                message += (
                    f" Or the wait is meant for phase {meant.number}, which has the same parity. "
                    "Then it passed too early, and other timing makes this a wrong-phase error."
                )
            yield finding_at(run, "missed-phase", span, message, "warning")


def _skips(run: Run, order: Order, wait: int, after: Phase, meant: Phase) -> bool:
    """Whether the two phases after a wait can end without it, and its warp sees neither."""
    seen = run.spans["signal"][order.from_on(wait)]
    needs_it = any(order.before(wait, signal.span) for signal in meant.signals)
    return not needs_it and not np.isin((after.end, meant.end), seen).any()
