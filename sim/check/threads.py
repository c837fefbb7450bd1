"""Which lanes of a warp can be followed as one thread, because they synchronise alike."""

import math
from collections import defaultdict
from functools import cache

import numpy as np

from warpsight.sim.check.trace import Trace
from warpsight.sim.ir.ops import Annotation, CoherentLoad, PlainAccess
from warpsight.sim.run import Run

_NO_SYNC = PlainAccess | CoherentLoad | Annotation


class Threads:
    """A warp with an elected lane is two threads here: that lane, and the other 31.

    Threads are numbered within their cluster, as only those of one cluster are compared.
    """

    def __init__(self, run: Run, trace: Trace) -> None:
        self.cluster: list[int] = (np.arange(len(run.ctas)) - run.ctas["rank"])[
            run.warps["cta"]
        ].tolist()  # of each warp, as the row of its first CTA
        masks: dict[int, set[int]] = defaultdict(set)
        for op, warp, lanes, _ in trace.issued:
            if lanes not in masks[warp] and (op.is_strong or not isinstance(op, _NO_SYNC)):
                masks[warp].add(lanes)

        self.of_warp: list[dict[int, int]] = []  # each one's number, and its lanes
        counts: dict[int, int] = defaultdict(int)
        for warp, index in enumerate(run.warps["index"].tolist()):
            parts = [(1 << min(32, (run.threads or 0) - 32 * index)) - 1]
            for mask in sorted(masks[warp]):
                parts = [part & side for part in parts for side in (mask, ~mask) if part & side]
            self.of_warp.append(dict(enumerate(parts, counts[self.cluster[warp]])))
            counts[self.cluster[warp]] += len(parts)
        self.count = max(counts.values())  # in the largest cluster
        self.are_warps = self.count == math.prod(run.cluster or ()) * -(-(run.threads or 0) // 32)
        self.among = cache(self._among)

    def _among(self, warp: int, lanes: int) -> tuple[int, ...]:
        """The threads that have any of these lanes."""
        return tuple(thread for thread, own in self.of_warp[warp].items() if own & lanes)
