"""One kind of loss in a run: its steps on the critical paths, and what they have in common."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from warpsight.sim.analysis.release import follow
from warpsight.sim.analysis.stalls.accesses import WastefulLine
from warpsight.sim.analysis.stalls.breakdown import Breakdown
from warpsight.sim.analysis.stalls.pipes import PIPES, pipe_loads
from warpsight.sim.analysis.stalls.ranking import Root, costliest_line, root_of
from warpsight.sim.analysis.stalls.reasons import Reason
from warpsight.sim.dtypes import bits_of
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, Table

REREAD = 1.5  # times the tensors' bytes
MOSTLY = 0.5  # of an SM's accesses of that kind


@dataclass
class Loss:
    run: Run
    breakdown: Breakdown
    reasons: tuple[Reason, ...]

    @cached_property
    def steps(self) -> Table:
        chosen = np.isin(self.breakdown.reason, self.reasons)
        return np.flatnonzero(chosen & (self.breakdown.cost > 0))

    @cached_property
    def wait(self) -> int:
        """One span of the wait that most of this loss held up, or NONE."""
        waits = self.breakdown.wait[self.steps]
        return costliest_line(self.run, waits, self.breakdown.cost[self.steps])

    @cached_property
    def root(self) -> Root:
        if not len(self.steps):
            return Root(self.reasons[0], None, NONE)
        return root_of(self.run, self.breakdown, self.steps)

    @property
    def where(self) -> str:
        return self.run.where(self.root.site)

    def mean(self, of_steps: Table) -> Table:
        return np.average(of_steps, axis=-1, weights=self.breakdown.cost[self.steps])

    def wasteful_line(self, lines: list[WastefulLine]) -> WastefulLine | None:
        """The one that is its root, or else one whose waste clogs the unit for all the others."""
        counts = self.run.accesses
        for line in lines if counts else ():
            assert counts
            of_all = counts.sectors if line.fault == "uncoalesced" else counts.wavefronts
            if self.root.site in line.sites or line.taken - line.needed >= MOSTLY * of_all:
                return line
        return None

    # These are for a loss to loads.

    @property
    def load_latency(self) -> float:
        loads = self.breakdown.paths.op[self.steps]
        return float(self.mean(self.run.ops["end"][loads] - self.run.ops["issue"][loads]))

    @property
    def load_action(self) -> Action:
        """Whether most of it is TMA's loads or threads' own."""
        actions = follow(self.run.ops["action"], self.breakdown.paths.op[self.steps])
        return (
            Action.TMA_LOAD if self.mean(actions == Action.TMA_LOAD) > 0.5 else Action.GLOBAL_LOAD
        )

    @cached_property
    def busiest_pipe(self) -> tuple[str, float]:
        """Its name, and how busy it was."""
        busy = self.mean(pipe_loads(self.run, self.breakdown.paths.op[self.steps]))
        is_l1 = busy.argmax() == 0 and self.load_action == Action.GLOBAL_LOAD
        return "L1" if is_l1 else PIPES[busy.argmax()], min(float(busy.max()), 1)

    @property
    def rereads_hbm(self) -> bool:
        tensors, traffic = self.run.tensors.values(), self.run.traffic
        size = sum(math.prod(tensor.shape) * bits_of(tensor.dtype) / 8 for tensor in tensors)
        is_known = bool(tensors) and all(tensor.shape for tensor in tensors)
        return is_known and traffic is not None and traffic.from_hbm > REREAD * size
