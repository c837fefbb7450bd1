"""Accesses to the same shared memory or TMEM that nothing orders, or that lack a fence."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from warpsight.sim.check.accesses import Access, Footprints, Piece, conflicts_of
from warpsight.sim.check.order import Agent, Order
from warpsight.sim.check.race_wording import describe_race
from warpsight.sim.hardware.descriptors import shape_of
from warpsight.sim.ir import ops
from warpsight.sim.run import Finding, Run
from warpsight.sim.tables import NONE, Space

_BOOKKEEPING = ops.Tcgen05Alloc | ops.Tcgen05Dealloc
_PIPELINED = ops.Tcgen05Mma | ops.Tcgen05Cp


class Races:
    """`order` follows each thread. `lockstep` tells what would hold if lanes never parted."""

    def __init__(self, run: Run, order: Order, lockstep: Order, footprints: Footprints) -> None:
        self.run, self.order, self.lockstep, self.footprints = run, order, lockstep, footprints
        self.footprint: list[int] = run.spans["footprint"].tolist()
        self.cta: list[int] = run.warps["cta"].tolist()
        self.rank: list[int] = run.ctas["rank"].tolist()

    def findings(self, accesses: list[Access]) -> list[Finding]:
        """One for each pair of sites."""
        found: dict[tuple[str, int, int], Finding] = {}
        op = self.order.op
        for earlier, later in self._neighbours(accesses):
            if earlier.span != later.span and (code := self._broken_rule(earlier, later)):
                key = code, op[earlier.span].site, op[later.span].site
                if key not in found:
                    found[key] = describe_race(self.run, self.lockstep, code, earlier, later)
        # A barrier that is missing between warps is also missing between lanes.
        return sorted(found.values(), key=lambda each: each.code == "lane-race")

    def _neighbours(self, accesses: list[Access]) -> Iterator[tuple[Access, Access]]:
        """Each access, with every agent's last conflicting one, which is unordered if any is."""
        pieces, op = list(dict.fromkeys(access.piece for access in accesses)), self.order.op
        plain = {each.piece for each in accesses if not isinstance(op[each.span], ops.Atomic)}
        conflicts = conflicts_of(pieces, atomic=set(pieces) - plain)
        clusters: dict[int, dict[Piece, dict[int, Access]]] = defaultdict(dict)
        cluster_of, warp_of = self.order.threads.cluster, self.order.warp
        for access in accesses:
            history = clusters[cluster_of[warp_of[access.span]]]
            for piece in conflicts[access.piece]:
                if piece in history:
                    for earlier in history[piece].values():
                        yield earlier, access
            history.setdefault(access.piece, {})[access.done[0]] = access

    def _broken_rule(self, earlier: Access, later: Access) -> str | None:
        order = self.order
        first, second = order.op[earlier.span], order.op[later.span]
        if later.piece.space == Space.TMEM:
            return self._in_tmem(earlier, later, first, second)
        if not order.knows(later.span, earlier.done, later.thread):
            are_flags = first.per_lane and second.per_lane and first.is_strong and second.is_strong
            return None if are_flags else self._unordered(earlier, later)
        if first.proxy == "async":
            return None
        if second.proxy == "async":
            return self._across_proxies(earlier, later, first)
        if order.warp[earlier.span] == order.warp[later.span]:
            return self._between_lanes(earlier, later, first, second)
        return None

    def _unordered(self, earlier: Access, later: Access) -> str:
        if self.lockstep.knows(later.span, earlier.done):
            return "lane-race"
        first = self.order.op[earlier.span]
        is_own = first.proxy == "generic" and not first.tracks
        return "relaxed" if is_own and self.lockstep.before(earlier.span, later.span) else "race"

    def _across_proxies(self, earlier: Access, later: Access, first: Any) -> str | None:
        if not first.per_lane:
            return None
        agent = Agent.PROXY_CP_ASYNC if first.tracks else Agent.PROXY_MEMORY
        fenced = self.order.stamp(earlier.span, agent, earlier.thread)
        if self.order.knows(later.span, fenced, later.thread):
            return None
        return "reuse-fence" if later.piece.writes else "proxy-fence"

    def _between_lanes(self, earlier: Access, later: Access, first: Any, second: Any) -> str | None:
        """The lanes that are followed as one thread can still race with each other."""
        order = self.order
        if earlier.thread != later.thread or not (first.per_lane and second.per_lane):
            return None
        over = order.waited_at.get(earlier.done, NONE) if first.tracks else earlier.span
        if order.has_heard(later.span, order.stamp(over, Agent.THREAD, later.thread), later.thread):
            return None
        crosses = self.footprints.crosses_lanes(*(self.footprint[a.span] for a in (earlier, later)))
        return "lane-race" if crosses and not (first.is_strong and second.is_strong) else None

    def _in_tmem(self, earlier: Access, later: Access, first: Any, second: Any) -> str | None:
        order = self.order
        if isinstance(first, _BOOKKEEPING) and isinstance(second, _BOOKKEEPING):
            return None  # the allocator's own matter: see tmem.py
        ctas = self.cta[order.warp[earlier.span]], self.cta[order.warp[later.span]]
        if isinstance(first, ops.Tcgen05Alloc):  # it writes no TMEM, so any barrier will do
            is_peers = ctas[0] != ctas[1]  # a pair allocates together: one's warp stands for both
            return None if is_peers or self.lockstep.before(earlier.span, later.span) else "race"
        if isinstance(second, ops.Tcgen05Dealloc) and later.piece.rank != self.rank[ctas[1]]:
            return None if self.lockstep.knows(later.span, earlier.done) else "cta-pair"
        if isinstance(first, ops.Tcgen05Dealloc) and earlier.piece.rank != self.rank[ctas[0]]:
            return "cta-pair"
        same_warp = order.warp[earlier.span] == order.warp[later.span]
        if order.knows(later.span, earlier.done, later.thread):
            if not first.tracks or (same_warp and not isinstance(first, _PIPELINED)):
                return None
            # tcgen05.commit has the first fence in it.
            return self._lacks_fence(earlier, later, before=not isinstance(first, _PIPELINED))
        is_behind = self.lockstep.before(earlier.span, later.span)
        if isinstance(first, _PIPELINED) and isinstance(second, _PIPELINED) and is_behind:
            if not _is_pipelined(first, second):
                return "mma-order" if same_warp else "race"
            return None if same_warp else self._lacks_fence(earlier, later, before=True)
        if isinstance(first, ops.TmemAccess) and is_behind:
            return "tmem-wait"
        return self._unordered(earlier, later)

    def _lacks_fence(self, earlier: Access, later: Access, before: bool) -> str | None:
        order = self.lockstep
        fenced = order.stamp(earlier.span, Agent.TMEM_FENCED, earlier.thread)
        if before and not order.knows(later.span, fenced):
            return "fence-before-sync"
        if not order.op[later.span].tracks:
            return None  # the second fence only holds back what is asynchronous
        fence, needed = self._last_fence_after[later.span], fenced if before else earlier.done
        return None if fence != NONE and order.knows(fence, needed) else "fence-after-sync"

    @cached_property
    def _last_fence_after(self) -> list[int]:
        """For each span, its warp's last tcgen05.fence::after_thread_sync."""
        latest, result = [NONE] * len(self.run.warps), []
        for span, (warp, op) in enumerate(zip(self.order.warp, self.order.op, strict=True)):
            if isinstance(op, ops.Tcgen05FenceAfter):
                latest[warp] = span
            result.append(latest[warp])
        return result


def _is_pipelined(first: Any, second: Any) -> bool:
    """The only pairs that the ISA promises to carry out in the order of their issue."""
    if isinstance(first, ops.Tcgen05Cp) or isinstance(second, ops.Tcgen05Cp):
        return isinstance(second, ops.Tcgen05Mma)
    same_shape = shape_of(first.instruction)[:2] == shape_of(second.instruction)[:2]
    return same_shape and first.d == second.d
