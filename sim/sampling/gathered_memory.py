"""L2 and HBM for a few simulated SMs of a grid that gathers rows. See `gathers.py`."""

import math
from typing import Any

from warpsight.sim.hardware.memory import size_of
from warpsight.sim.ir.expr import TENSOR_SHIFT
from warpsight.sim.ir.program import Program
from warpsight.sim.sampling.prepass import Prepass
from warpsight.sim.sampling.sampled_memory import SampledMemory


class GatheredMemory(SampledMemory):
    """A row hits if some SM has drawn it from the pool lately. Other loads fare as tiles do.

    Time is counted here in the bytes that the whole grid has drawn.
    """

    def __init__(self, program: Program, prepass: Prepass, *others: Any) -> None:
        super().__init__(program, prepass, *others)
        assert prepass.gathers
        self.gathers = gathers = prepass.gathers
        tensors = enumerate(program.tensors.values())
        rest = sum(size_of(t) for i, t in tensors if t.shape and not gathers.tensors >> i & 1)
        self.stay = self._stay(rest / max(gathers.distinct, 1))
        self.drawn = self.misses = 0.0
        self.rows: dict[int, tuple[float, int]] = {}  # when each was drawn here, and is in L2
        later = (gathers.distinct - self.stay) * math.exp(-self.stay / gathers.pool)
        held = [share for number, share in self.found.items() if gathers.tensors << 1 >> number & 1]
        self.absent = 1 - min(held, default=0)  # the share that no earlier launch left in L2
        self.hbm_bytes += self.absent * (gathers.seen(self.stay) + later)

    def _stay(self, others: float) -> float:
        """How long L2 keeps a row. For each byte drawn, `others` of other tensors pass through."""
        low, high = 0.0, self.gathers.distinct
        for _ in range(30):
            window = (low + high) / 2
            fits = self.gathers.seen(window) + others * window < self.room
            low, high = (window, high) if fits else (low, window)
        return high

    def look_up(self, sm: int, address: int, size: int, now: int, tail: float) -> tuple[int, float]:
        if not self.gathers.tensors << 1 >> (address >> TENSOR_SHIFT) & 1:
            return super().look_up(sm, address, size, now, tail)
        drawn, filled = self.rows.get(address, (-math.inf, now))
        if self.drawn - drawn > self.stay:
            # The chances add up, and each whole one is a miss: the same share, with no dice.
            self.misses += self.absent * math.exp(-min(self.drawn, self.stay) / self.gathers.pool)
            self.drawn += size * self.crowd
            if self.misses >= 1:
                self.misses -= 1
                filled = now + self.miss_latency(tail, self.hbm.read(size * self.crowd, now))
        self.rows[address] = self.drawn, filled
        return filled, 1.0
