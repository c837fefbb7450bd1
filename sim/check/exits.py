"""A CTA's shared memory is only there from its start to its exit."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from warpsight.sim.analysis.wording import barrier_name, finding, memory_name
from warpsight.sim.check.accesses import Access
from warpsight.sim.check.names import called, lax_wait
from warpsight.sim.check.order import Order, Stamp
from warpsight.sim.ir import ops
from warpsight.sim.rules import Severity
from warpsight.sim.run import Finding, Run
from warpsight.sim.tables import NONE, Signal, Space

_CLUSTER_SYNC = "Put a cluster_sync at the end of the kernel."
_UNLESS_FLAG = "It is safe if a flag in global memory holds the CTA back, which is not followed."


class Exits:
    def __init__(self, run: Run, order: Order) -> None:
        self.run, self.order = run, order
        self.cta: list[int] = run.warps["cta"].tolist()  # of each warp
        self.warps: dict[int, list[int]] = defaultdict(list)  # of each CTA
        for warp, cta in enumerate(self.cta):
            self.warps[cta].append(warp)
        self.exited = {cta for cta, own in self.warps.items() if order.trace.exited >= {*own}}

    def _may_be_gone(self, cta: int, *stamps: Stamp) -> bool:
        """A CTA lasts as long as any of its warps, so one that waits for a stamp is enough."""
        knows = self.order.knows_at_exit
        return cta in self.exited and not any(knows(w, s) for w in self.warps[cta] for s in stamps)

    def access_faults(self, accesses: list[Access]) -> Iterator[Finding]:
        order, run = self.order, self.run
        first: dict[tuple[int, int], Access] = {}
        last: dict[tuple[int, int, int], Access] = {}
        for access in accesses:
            op, warp = order.op[access.span], order.warp[access.span]
            cta = order.threads.cluster[warp] + access.piece.rank
            if access.piece.space == Space.SHARED and cta in self.warps:
                if cta != self.cta[warp]:
                    first.setdefault((cta, op.site), access)
                if cta != self.cta[warp] or op.proxy == "async":
                    last[cta, op.site, access.done[0]] = access

        for (cta, site), (span, _, piece, _) in first.items():
            if order.op[span].per_lane and not any(
                order.knows_of(span, w) for w in self.warps[cta]
            ):
                place = memory_name(run, piece.rank, piece.space, piece.low, piece.high)
                message = (
                    f"The {called(run, order.op[span], span)} reaches {place}, and nothing makes "
                    "sure that that CTA has started. Put a cluster_sync before it."
                )
                yield finding(run, "early-exit", site, message, "error", (span,), place)

        for (cta, site, _), (span, _, piece, done) in last.items():
            op = order.op[span]
            # A load or a store is over once its thread is known to have gone on.
            if self._may_be_gone(cta, done, *[order.stamp(span)] * op.per_lane):
                place = memory_name(run, piece.rank, piece.space, piece.low, piece.high)
                if cta != self.cta[order.warp[span]]:
                    remedy = _CLUSTER_SYNC
                elif op.signals:
                    remedy = f"Wait on {barrier_name(run, run.spans['barrier'][span])} first."
                else:
                    remedy = "The thread that issued it must commit it and wait for it first."
                    remedy = " ".join([remedy, *lax_wait(run, order, span, len(run.spans))])
                message = (
                    f"The CTA can exit while the {called(run, op, span)} is still "
                    f"{'writing' if piece.writes else 'reading'} {place}, which may by then belong "
                    f"to the next CTA on that SM. {remedy}"
                )
                severity: Severity = "error"
                if op.signals and self._reads_flag_after(cta, span):
                    message += f" {_UNLESS_FLAG}"
                    severity = "warning"
                yield finding(run, "early-exit", site, message, severity, (span,), place)

    def _reads_flag_after(self, cta: int, span: int) -> bool:
        """The CTA that saw a copy land could say so through global memory."""
        loads = self.order.trace.of(ops.CoherentLoad)
        return any(self.cta[load.warp] == cta and load.span > span for load in loads)

    def signal_faults(self) -> Iterator[Finding]:
        """Arrivals on the barrier of another CTA."""
        order, run = self.order, self.run
        owner, is_mbarrier = run.barriers["cta"].tolist(), run.barriers["kind"] == 0
        last: dict[tuple[int, int, int], tuple[int, int]] = {}
        signals = run.signals
        rows = np.flatnonzero(is_mbarrier[signals["barrier"]] & (signals["kind"] == Signal.ARRIVE))
        for barrier, span in signals[["barrier", "span"]][rows].tolist():
            if span != NONE and owner[barrier] != self.cta[warp := order.warp[span]]:
                last[owner[barrier], order.op[span].site, warp] = barrier, span
        for (cta, site, _), (barrier, span) in last.items():
            # A commit fires as its last MMA ends, so it is enough to know of that one.
            if self._may_be_gone(cta, order.signalled(span), *self._work_of(span)):
                name = barrier_name(run, barrier)
                said = f"The {called(run, order.op[span], span)} signals {name}, and that CTA can "
                # Working kernels end with a handshake of only the warps that finish last.
                senders = (order.threads.of_warp[w] for w in self.warps[self.cta[order.warp[span]]])
                if self._may_be_gone(cta, *((thread, span) for own in senders for thread in own)):
                    message = f"{said}have exited by then. {_CLUSTER_SYNC}"
                    yield finding(run, "early-exit", site, message, "error", (span,), name)
                else:
                    message = f"{said}exit first, since it waits only for other warps of this CTA."
                    yield finding(run, "early-exit", site, message, "warning", (span,), name)

    def _work_of(self, commit: int) -> list[Stamp]:
        order = self.order
        if not (tracks := order.op[commit].tracks):
            return []
        for span in range(commit, -1, -1):
            op = order.op[span]
            if (
                order.warp[span] == order.warp[commit]
                and op
                and op.tracks == (tracks.work, "starts")
            ):
                return [order.completion(span)]
        return []
