"""All the rules, applied to one run of some clusters."""

from collections.abc import Iterable, Iterator
from itertools import chain

from warpsight.sim.analysis.deadlock import has_slipped
from warpsight.sim.check import (
    alignment,
    barriers,
    bounds,
    collectives,
    contents,
    global_races,
    overtaking,
    registers,
    tmem,
)
from warpsight.sim.check.accesses import Footprints, accesses_of
from warpsight.sim.check.compilers import is_compilers_business
from warpsight.sim.check.exits import Exits
from warpsight.sim.check.global_accesses import AccessList
from warpsight.sim.check.map_fences import MapFences
from warpsight.sim.check.order import Order
from warpsight.sim.check.races import Races
from warpsight.sim.check.threads import Threads
from warpsight.sim.check.trace import Trace
from warpsight.sim.hardware.register_pool import registers_at_launch
from warpsight.sim.ir.program import Program
from warpsight.sim.run import Finding, Run


class Batch:
    def __init__(self, program: Program, run: Run, trace: Trace) -> None:
        trace.attach(run)
        self.program, self.run, self.trace = program, run, trace
        threads = Threads(run, trace)
        self.order = self.lockstep = Order(run, trace, threads, lockstep=False)
        if not threads.are_warps:
            self.lockstep = Order(run, trace, threads, lockstep=True)
        self._blamed: set[str] = set()

    def findings(self) -> list[Finding]:
        """Causes come before what they lead to."""
        run, trace, order, footprints = self.run, self.trace, self.lockstep, Footprints(self.run)
        assert run.gpu
        accesses, exits = list(accesses_of(run, self.order, footprints)), Exits(run, order)
        named = [phase for phase in order.phases if not phase.is_mbarrier]
        mbarriers = [phase for phase in order.phases if phase.is_mbarrier]
        finished = len(trace.exited) == len(run.warps)
        hangs = [found for found in run.findings if found.code == "hang" and not has_slipped(run)]
        findings = [
            *collectives.partial_warps(run, order),
            *collectives.partial_warpgroups(run, order),
            *collectives.pair_faults(run, order),
            *collectives.cluster_barrier_faults(run, order),
            *registers.setmaxnreg_faults(run, trace, registers_at_launch(self.program, run.gpu)),
            *tmem.allocation_faults(run, trace),
            *tmem.column_faults(run, trace),
            *tmem.lane_faults(run, trace),
            *alignment.alignment_faults(run, trace),
            *MapFences(self.program, run, order).faults(),
            *bounds.shared_faults(run),
            *bounds.tensor_faults(run),
            *bounds.tile_faults(run),
            *self._once_a_ring(
                barriers.set_up_faults(run, order),
                barriers.arrival_faults(run, order),
                barriers.byte_faults(run, order, finished),
                barriers.named_barrier_faults(run, order),
                overtaking.early_signals(run, order, named),
            ),
            *(found for found in run.findings if found not in hangs),
            *registers.wgmma_faults(run, trace),
            *Races(run, self.order, order, footprints).findings(accesses),
            *hangs,  # a warp that does not wait races first, and then upsets its barriers
            *self._once_a_ring(
                overtaking.early_signals(run, order, mbarriers), overtaking.early_waits(run, order)
            ),
            *contents.swizzle_faults(run, order, accesses),
        ]
        findings = self._authors(findings)
        if all(found.severity == "warning" for found in findings):  # any error upsets these too
            guessed = bool(self.program.data_branches)
            findings += contents.uninitialized_reads(run, order, accesses, guessed)
            findings += chain(exits.access_faults(accesses), exits.signal_faults())
            findings += overtaking.late_waits(run, order)
        return self._authors(findings)

    def _authors(self, findings: list[Finding]) -> list[Finding]:
        language, order = self.program.language, self.lockstep
        return [found for found in findings if not is_compilers_business(found, language, order)]

    def global_accesses(self, tensors: int) -> AccessList:
        return global_races.accesses_in_run(self.program, self.order, tensors)

    def global_races(self, accesses: AccessList) -> Iterator[Finding]:
        return global_races.within_run(self.run, self.order, self.lockstep, accesses)

    def _once_a_ring(self, *faults: Iterable[barriers.Fault]) -> Iterator[Finding]:
        """A ring's other slots, and its later faults, would say the same again."""
        for barrier, found in sorted(chain(*faults), key=lambda fault: fault[1].severity):
            if (name := self.run.barrier_name(barrier, with_slot=False)) not in self._blamed:
                self._blamed.update([name] if found.severity == "error" else [])
                yield found
