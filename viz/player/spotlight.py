"""What the timeline lights up while it dims the rest: a critical path, or a fault."""

from typing import NamedTuple

import numpy as np

from warpsight.sim.analysis.deadlock import WaitGraph, wait_graph
from warpsight.sim.analysis.stalls.breakdown import Breakdown
from warpsight.sim.analysis.stalls.diagnosis import LOSSES, ranked_losses
from warpsight.sim.analysis.stalls.reasons import Reason
from warpsight.sim.analysis.timeline import Place, drawn_fault, effect_of
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Table

AROUND_A_FAULT = 400  # cycles in view on each side, at the least
GAPS = {"race": "nothing orders these two", "fence": "no fence between these two"}
STEPS_IN_VIEW = 60  # at first: a few turns of a main loop


class Spotlight(NamedTuple):
    """Parts of operations, or of spans where `op` is NONE. js/spotlight.js draws them."""

    sm: int
    span: Table
    op: Table
    start: Table  # NONE lights the whole of it
    end: Table
    arrows: list[tuple[int, int]] | None  # between parts; None joins each part to the next
    focus: tuple[int, int]  # the cycles to open on
    gap: str = ""  # what is missing between the two parts of a race


def on_critical_path(breakdown: Breakdown) -> Spotlight:
    """The path of the SM that finished last, opened amid its largest loss."""
    paths = breakdown.paths
    sm = int(paths.sm[paths.end.argmax()])
    steps = np.flatnonzero(
        (paths.path == paths.path[paths.end.argmax()]) & (paths.end > paths.start)
    )
    loss = next(loss for loss in ranked_losses(breakdown) if loss != Reason.IDLE_SMS.label)
    so_far = np.cumsum(breakdown.cost[steps] * np.isin(breakdown.reason[steps], LOSSES[loss]))
    first = max(int(np.searchsorted(so_far, so_far[-1] / 2)) - STEPS_IN_VIEW // 2, 0)
    in_view = steps[first : first + STEPS_IN_VIEW]
    focus = int(paths.start[in_view[0]]), int(paths.end[in_view[-1]])
    span, op, start, end = (c[steps] for c in (paths.span, paths.op, paths.start, paths.end))
    return Spotlight(sm, span, op, start, end, None, focus)


def on_deadlock(run: Run, graph: WaitGraph) -> Spotlight:
    """Every stuck wait, with an arrow from each one of the cycle to the one that it waits for."""
    spans = np.array([wait.span for wait in graph.waits])
    arrows = list(zip(graph.cycle, graph.cycle[1:] + graph.cycle[:1], strict=True))
    sm = int(run.ctas["sm"][run.warps["cta"][run.spans["warp"][spans[0]]]])
    first = int(run.spans["start"][spans].min())
    last = int(run.spans["end"].max())  # the timeline draws stuck waits on for a fifth more
    since = max(first - AROUND_A_FAULT, last // 4)
    whole = np.full(len(spans), NONE)
    return Spotlight(sm, spans, whole, whole, whole, arrows, (since, last * 6 // 5 + 1))


def on_fault(run: Run, place: Place) -> Spotlight | None:
    """A hang's waits, or the accesses of another fault, if any of them is at `place`."""
    fault = drawn_fault(run)
    sms = run.ctas["sm"][run.warps["cta"][run.spans["warp"][list(fault.spans if fault else ())]]]
    if not fault or not np.isin(sms, place.sms).any():
        return None
    if fault.kind == "deadlock" and (graph := wait_graph(run)).waits:
        return on_deadlock(run, graph)
    spans = np.array(fault.spans[:2])
    ops, starts, ends = np.array([effect_of(run, span) for span in spans]).T
    margin = max(ends.max() - starts.min(), AROUND_A_FAULT)
    focus = max(int(starts.min() - margin), 0), int(ends.max() + margin)
    return Spotlight(int(sms[0]), spans, ops, starts, ends, [], focus, GAPS.get(fault.kind, ""))
