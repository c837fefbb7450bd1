"""Races in global memory: between CTAs, between warps, and between the lanes of one warp."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from warpsight.sim.analysis.wording import finding, who_at
from warpsight.sim.check.global_accesses import MAX_STRETCHES, TOUCHES, AccessList, Series, Use
from warpsight.sim.check.order import Agent, Order
from warpsight.sim.dtypes import bits_of, is_float
from warpsight.sim.engine.context import blocks_of_cluster
from warpsight.sim.engine.lanes import active
from warpsight.sim.ir import ops
from warpsight.sim.ir.expr import TENSOR_SHIFT
from warpsight.sim.ir.program import Program, contains, operations
from warpsight.sim.rules import Severity
from warpsight.sim.run import Finding, Run
from warpsight.sim.tables import Table

_VERBS = {Use.READS: "reads", Use.WRITES: "writes", Use.REDUCES: "atomically changes"}


class Side(NamedTuple):
    series: Series
    maker: int


class Conflict(NamedTuple):
    """Two threads touch one address, and one of them writes it."""

    earlier: Side
    later: Side
    address: int


def passes_flags(program: Program) -> bool:
    """Whether its CTAs can wait for each other. The order that this gives is not followed."""
    return contains(program.body, ops.CoherentLoad) or any(
        op.space == "global" and not is_float(op.dtype)
        for op in operations(program.body, ops.Atomic)
    )


def conflicts(accesses: AccessList, threads_of: Callable[[Series], Table]) -> Iterator[Conflict]:
    """Each access with the writes just before and after it, once for each pair of makers.

    `threads_of` says who touches each stretch, in an array that broadcasts to `starts()`.
    """
    if not (series := list(accesses)):
        return
    parts = [
        np.broadcast_arrays(each.starts(), threads_of(each), np.c_[each.makers], number)
        for number, each in enumerate(series)
    ]
    start, thread, maker, number = (np.concatenate([p[i].ravel() for p in parts]) for i in range(4))
    end = start + np.array([each.shape[1] for each in series])[number]
    writes = np.array([each.use == Use.WRITES for each in series])[number]
    rows, address = _cells(start, end, _contested(start, end, thread, writes))
    in_order = np.lexsort((maker[rows], address))
    rows, address, position = rows[in_order], address[in_order], np.arange(len(rows))

    write_before = np.maximum.accumulate(np.where(writes[rows], position, 0))
    write_after = np.minimum.accumulate(np.where(writes[rows], position, len(rows) - 1)[::-1])[::-1]
    first = np.append(write_before[:-1], position[:-1])
    second = np.append(position[1:], write_after[1:])
    a, b = rows[first], rows[second]
    differ = (thread[a] != thread[b]) & (maker[a] != maker[b]) & (writes[a] | writes[b])
    kept = np.flatnonzero(differ & (address[first] == address[second]))
    a, b, at = a[kept], b[kept], address[first][kept]
    key = (maker[a] * (maker.max() + 1) + maker[b]) * len(series) ** 2
    for i in np.unique(key + number[a] * len(series) + number[b], return_index=True)[1].tolist():
        earlier, later = (Side(series[number[row]], int(maker[row])) for row in (a[i], b[i]))
        yield Conflict(earlier, later, int(at[i]))


def _contested(start: Table, end: Table, thread: Table, writes: Table) -> Table:
    """The stretches in those heaps of overlapping ones that have a write and several threads."""
    rows = np.argsort(start)
    begins = np.append(True, start[rows][1:] >= np.maximum.accumulate(end[rows])[:-1])
    heaps = np.flatnonzero(begins)
    several = np.minimum.reduceat(thread[rows], heaps) != np.maximum.reduceat(thread[rows], heaps)
    return rows[(several & np.logical_or.reduceat(writes[rows], heaps))[np.cumsum(begins) - 1]]


def _cells(start: Table, end: Table, rows: Table) -> tuple[Table, Table]:
    """Cut stretches where any other starts, so that two are either equal or apart."""
    edges = np.unique(start[rows])
    first = np.searchsorted(edges, start[rows])
    counts = np.searchsorted(edges, end[rows]) - first
    counts[np.cumsum(counts) > 2 * MAX_STRETCHES] = 0
    within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.repeat(rows, counts), edges[np.repeat(first, counts) + within]


def between_clusters(run: Run, program: Program, accesses: AccessList) -> Iterator[Finding]:
    """From the grid's prepass. No barrier reaches past a cluster, so every conflict is a race."""
    seen = set()
    for conflict in conflicts(accesses, lambda series: np.c_[series.makers]):
        if (
            key := frozenset((side.series.site, side.series.use) for side in conflict[:2])
        ) not in seen:
            seen.add(key)
            blocks = (blocks_of_cluster(program, side.maker)[0] for side in conflict[:2])
            yield _between_blocks(run, conflict, *blocks)


def _between_blocks(run: Run, conflict: Conflict, first: int, second: int) -> Finding:
    (earlier, _), (later, _), _ = conflict
    message = (
        f"Block {first:,} {_VERBS[earlier.use]} {_element(run, conflict)} at "
        f"{run.where(earlier.site)}, and block {second:,} {_VERBS[later.use]} it at "
        f"{run.where(later.site)}. Blocks run in any order, or at the same time."
    )
    return _finding(run, "global-race", conflict, message)


def _element(run: Run, conflict: Conflict) -> str:
    name, tensor = list(run.tensors.items())[conflict.earlier.series.tensor]
    index = conflict.address % (1 << TENSOR_SHIFT) * 8 // bits_of(tensor.dtype)
    if not tensor.shape or index >= np.prod(tensor.shape):
        return f"element {index:,} of {name}"
    return f"{name}{[int(each) for each in np.unravel_index(index, tensor.shape)]}"


def _finding(run: Run, code: str, conflict: Conflict, message: str, *spans: int) -> Finding:
    (earlier, _), (later, _), _ = conflict
    severity: Severity = "error"
    if earlier.use == later.use:
        message += " That is harmless only if both write the same value."
        severity = "warning"
    victim = later if earlier.use == Use.WRITES else earlier
    return finding(run, code, victim.site, message, severity, spans, _element(run, conflict))


@dataclass
class _Issuer:
    program: Program
    lanes: int


def accesses_in_run(program: Program, order: Order, tensors: int) -> AccessList:
    """Their makers are spans."""
    accesses = AccessList(tensors)
    for op, _, lanes, span in order.trace.of(*TOUCHES):
        if accesses.is_full:
            break
        if getattr(op, "space", "") != "shared":
            function, names = TOUCHES[type(op)]
            touched = function(_Issuer(program, lanes), *(getattr(op, name) for name in names))
            accesses.add(span, op.site, lanes, touched)
    return accesses


def within_run(run: Run, order: Order, lockstep: Order, accesses: AccessList) -> Iterator[Finding]:
    """`order` follows each thread, and `lockstep` whole warps."""

    def threads_of(series: Series) -> Table:
        lanes, per_lane = active(series.lanes), order.op[series.makers[0]].per_lane
        return 32 * np.c_[run.spans["warp"][series.makers]] + (lanes if per_lane else lanes[:1])

    seen, block_of = set(), run.ctas["block"][run.warps["cta"]].tolist()
    for conflict in conflicts(accesses, threads_of):
        (first, earlier), (second, later), _ = conflict
        warps = order.warp[earlier], order.warp[later]
        is_far = order.threads.cluster[warps[0]] != order.threads.cluster[warps[1]]
        key = is_far, frozenset([(first.site, first.use), (second.site, second.use)])
        if key in seen:
            continue
        if is_far:
            seen.add(key)
            yield _between_blocks(run, conflict, *(block_of[warp] for warp in warps))
        elif code := _broken_rule(order, lockstep, earlier, later):
            seen.add(key)
            message = (
                f"{who_at(run, earlier)} {_VERBS[first.use]} {_element(run, conflict)}, and "
                f"{'another lane of ' * (code == 'lane-race')}{who_at(run, later)} "
                f"{_VERBS[second.use]} it. No barrier orders them."
            )
            yield _finding(run, code, conflict, message, earlier, later)


def _broken_rule(order: Order, lockstep: Order, earlier: int, later: int) -> str | None:
    first = order.op[earlier]
    if isinstance(first, ops.TmaStore | ops.BulkStore):
        written = order.stamp(earlier, Agent.BULK_WRITTEN)
        return None if lockstep.knows(later, written) else "global-race"
    if order.warp[earlier] != order.warp[later]:
        return None if lockstep.knows(later, order.stamp(earlier, Agent.MEMORY)) else "global-race"
    heard = order.has_heard(later, order.stamp(earlier), order.threads_at(later)[0])
    return None if heard or not (first.per_lane and order.op[later].per_lane) else "lane-race"
