"""Instructions that a whole warp, a warpgroup or a pair of CTAs must run together."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from warpsight.sim.analysis.wording import counted, finding_at, line_of, who, who_at
from warpsight.sim.check.names import called, name_of
from warpsight.sim.check.order import Order
from warpsight.sim.check.trace import Issued, Trace
from warpsight.sim.engine.lanes import ALL_LANES
from warpsight.sim.ir import ops
from warpsight.sim.run import Finding, Run
from warpsight.sim.tables import NONE

_BARRIERS = ops.BarSync | ops.BarArrive | ops.ClusterArrive | ops.ClusterWait
_WITH_CTA_GROUP = (
    *(ops.Tcgen05Mma, ops.Tcgen05Cp, ops.Tcgen05Commit),
    *(ops.Tcgen05Alloc, ops.Tcgen05Dealloc, ops.Tcgen05Relinquish),
)


def partial_warps(run: Run, order: Order) -> Iterator[Finding]:
    blamed = set()
    for op, warp, lanes, span in order.trace.issued:
        if op.aligned and lanes != ALL_LANES and op.site not in blamed:
            if isinstance(op, _BARRIERS):  # these do not wait for lanes that have exited
                later = run.spans[span:]
                if not (later["lanes"][later["warp"] == warp] & ALL_LANES - lanes).any():
                    continue
                if not (op.has("aligned") or op.has("bar")):
                    continue
            blamed.add(op.site)
            guard = _guard(run, op.site)
            message = (
                f"{name_of(op)} must be run by all 32 lanes of a warp, with the same operands, and "
                f"{guard} lets {counted(lanes.bit_count(), 'lane')} of {who(run, warp)} through. "
                "Guard it by warp, not by thread."
            )
            yield finding_at(run, "partial-warp", span, message)


def _guard(run: Run, site: int) -> str:
    """The `if` that a line stands under, as it is written."""
    place = run.sites.get(site)
    lines = run.sources.get(place.file, "").split("\n")[: place.line] if place else []
    code = [(n, text) for n, text in enumerate(lines, 1) if text.strip()[:1] not in ("", "#")]
    depths = [len(text) - len(text.lstrip()) for _, text in code]
    outer = max((i for i, depth in enumerate(depths) if depth < depths[-1]), default=NONE)
    if outer != NONE and code[outer][1].lstrip().startswith(("if ", "elif ", "with ")):
        return f"its guard `{code[outer][1].partition('#')[0].strip()}` (line {code[outer][0]})"
    return "its guard"


def partial_warpgroups(run: Run, order: Order) -> Iterator[Finding]:
    """A warp that is still running may only be late."""
    kinds = [kind for kind in ops.DECLARED if kind.aligned == "warpgroup"]
    indices, in_cta = run.warps["index"].tolist(), -(-(run.threads or 0) // 32)
    by_group: dict[tuple[int, type], dict[int, list[Issued]]] = defaultdict(dict)
    for each in order.trace.of(*kinds):
        first = each.warp - indices[each.warp] % 4
        by_group[first, type(each.op)].setdefault(each.warp, []).append(each)
    for (first, kind), of_warp in by_group.items():
        warps = range(first, first + min(4, in_cta - indices[first]))
        if kind is ops.Wgmma and len(warps) < 4:
            span = next(iter(of_warp.values()))[0].span
            message = f"wgmma needs the four warps of a warpgroup, and gets {who(run, *warps)}."
            yield finding_at(run, "partial-warp", span, message)
        for together in zip_longest(*(of_warp.get(warp, ()) for warp in warps)):
            came = [each for each in together if each]
            alike = {e.warp for e in came if _asks(e.op) == _asks(came[0].op)}
            absent = [
                warp
                for warp, each in zip(warps, together, strict=True)
                if each or _has_passed(order.trace, warp, came[0])
            ]
            if absent := [warp for warp in absent if warp not in alike]:
                span = came[0].span
                message = (
                    f"All four warps of a warpgroup must run the same {name_of(came[0].op)}. "
                    f"{who(run, *alike)} runs the one at {line_of(run, span)}, and "
                    f"{who(run, *absent)} does not."
                )
                yield finding_at(run, "partial-warp", span, message)
                break


def _has_passed(trace: Trace, warp: int, other: Issued) -> bool:
    """Whether a warp has exited, or got to a line that another only reaches after this."""
    if warp in trace.exited:
        return True
    theirs = [each for each in trace.issued if each.warp == other.warp]
    later = {e.op.site for e in theirs} - {e.op.site for e in theirs if e.span <= other.span}
    return any(each.warp == warp and each.op.site in later for each in trace.issued)


def _asks(op: Any) -> int:
    return getattr(op, "registers", 0)


def cta_group_of(op: Any) -> int:
    return getattr(op, "cta_group", 0) or 1 + op.has("cta_group::2")


def pair_faults(run: Run, order: Order) -> Iterator[Finding]:
    by_size: dict[int, list[Issued]] = defaultdict(list)
    for first, *_ in order.trace.at_each_site(*_WITH_CTA_GROUP):
        by_size[cta_group_of(first.op)].append(first)
    if len(by_size) > 1:
        (size, (odd, *_)), (_, (usual, *_)) = sorted(by_size.items(), key=lambda p: len(p[1]))
        message = (
            f"The {called(run, odd.op, odd.span)} has cta_group::{size}, and the "
            f"{called(run, usual.op, usual.span)} has cta_group::{3 - size}. All tcgen05 "
            "instructions of a kernel must have the same."
        )
        yield finding_at(run, "cta-pair", odd.span, message)
    elif 2 in by_size and math.prod(run.cluster or ()) % 2:
        message = "cta_group::2 needs a cluster with an even number of CTAs."
        yield finding_at(run, "cta-pair", by_size[2][0].span, message)
    elif 2 in by_size:
        for kind in (ops.Tcgen05Alloc, ops.Tcgen05Dealloc):
            yield from _together(run, order, kind)


def _together(run: Run, order: Order, kind: type) -> Iterator[Finding]:
    """Either CTA's warp may block in it until the other's has come."""
    ctas, ranks = run.warps["cta"].tolist(), run.ctas["rank"].tolist()
    of_cta: dict[int, list[Issued]] = defaultdict(list)
    for each in order.trace.of(kind):
        of_cta[ctas[each.warp]].append(each)
    running = {ctas[warp] for warp in set(range(len(ctas))) - order.trace.exited}
    for cta, own in list(of_cta.items()):
        peer = cta + 1 - 2 * (ranks[cta] % 2)
        first, name = own[0], name_of(own[0].op)
        if not of_cta[peer] and peer not in running:
            message = (
                f"{name} with cta_group::2 needs one warp of each CTA of the pair, and only "
                f"{who_at(run, first.span)} runs it."
            )
            yield finding_at(run, "cta-pair", first.span, message)
        elif of_cta[peer] and order.before(first.span, theirs := of_cta[peer][0].span):
            message = (
                f"The {called(run, first.op, first.span)} may block until the pair's other CTA "
                f"runs its own, at {line_of(run, theirs)}. But that one waits for a barrier that "
                "this warp only reaches afterwards. Put both on the same side of the barrier."
            )
            yield finding_at(run, "cta-pair", first.span, message)


def cluster_barrier_faults(run: Run, order: Order) -> Iterator[Finding]:
    """Each warp must arrive and wait in turn."""
    arrived: set[tuple[int, int]] = set()
    for op, warp, lanes, span in order.trace.of(ops.ClusterArrive, ops.ClusterWait):
        if (arrives := isinstance(op, ops.ClusterArrive)) == ((warp, lanes) in arrived):
            what = "arrives at the cluster barrier again, with no wait since its last arrival"
            what = what if arrives else "waits at the cluster barrier, and has not arrived there"
            yield finding_at(run, "barrier-size", span, f"{who_at(run, span)} {what}.")
            return
        arrived ^= {(warp, lanes)}
