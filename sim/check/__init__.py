"""Checking a kernel: run a few clusters on the model, and look for faults in their tables."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

from warpsight.sim.analysis.wording import counted
from warpsight.sim.check import barriers, bounds, overtaking, resources
from warpsight.sim.check.coverage import alternately, choose_clusters, coverage_notes
from warpsight.sim.check.order import Order
from warpsight.sim.check.outputs import output_faults
from warpsight.sim.check.races import find_races
from warpsight.sim.check.store_prepass import list_stores
from warpsight.sim.gpu import GpuFile
from warpsight.sim.ir.program import Program
from warpsight.sim.launch import Param
from warpsight.sim.run import Finding, Run
from warpsight.sim.simulation import no_cycle_collection, simulate_program

MAX_OF_A_KIND = 8  # findings with one kind and severity; one mistake tends to make many


def check_program(
    program: Program, gpu: GpuFile, name: str = "kernel", params: dict[str, Param] | None = None
) -> Run:
    """The Run of the clusters that were checked, with all findings and notes on the coverage."""
    with no_cycle_collection():
        stores = list_stores(program)
        chosen = choose_clusters(program, gpu, stores)
        run = simulate_program(program, gpu, name, params, branches=alternately, only=chosen)
        run.notes = list(program.notes)
        if not len(run.spans):  # it could not be launched
            run.findings = [resources.with_largest_buffers(run, fault) for fault in run.findings]
            return run
        findings = _find_faults(run, not run.failed and len(run.spans) <= chosen.max_spans)
        if stores and not run.failed:
            findings += output_faults(run, stores, program.outputs)
    run.notes += coverage_notes(run, chosen, stores is not None)
    run.findings, left_out = _shortlist(findings)
    if left_out:
        run.notes.append(f"Left out: {counted(left_out, 'more finding')} of the kinds above.")
    return run


def _find_faults(run: Run, finished: bool) -> list[Finding]:
    """Causes come before what they lead to. `finished` says that every warp has exited."""
    order = Order(run)
    named = [phase for phase in order.phases if not phase.is_mbarrier]
    mbarriers = [phase for phase in order.phases if phase.is_mbarrier]
    blamed: set[str] = set()

    def once_a_ring(*faults: Iterable[barriers.Fault]) -> Iterator[Finding]:
        """A ring's other slots, and its later faults, would say the same again."""
        for barrier, found in sorted(chain(*faults), key=lambda fault: fault[1].severity):
            if (name := run.barrier_name(barrier, with_slot=False)) not in blamed:
                blamed.update([name] if found.severity == "error" else [])
                yield found

    findings = [
        *resources.register_faults(run),
        *resources.tmem_faults(run, finished),
        *bounds.shared_faults(run),
        *bounds.tensor_faults(run),
        *bounds.tile_faults(run),
        *once_a_ring(
            barriers.set_up_faults(run, order),
            barriers.arrival_faults(run, order),
            barriers.byte_faults(run, order, finished),
            barriers.named_barrier_faults(run, order),
            overtaking.early_signals(run, order, named),
        ),
        *run.findings,
        *find_races(run, order),
        *once_a_ring(
            overtaking.early_signals(run, order, mbarriers), overtaking.early_waits(run, order)
        ),
    ]
    if all(found.severity == "warning" for found in findings):  # any error upsets these too
        findings += overtaking.late_waits(run, order)
    return findings


def _shortlist(findings: list[Finding]) -> tuple[list[Finding], int]:
    """Errors first, and one finding of a kind for each line. Also how many were too many."""
    by_line: dict[tuple[object, ...], Finding] = {}
    for found in sorted(findings, key=lambda found: found.severity):
        by_line.setdefault((found.kind, found.file, found.line or found.message), found)
    counts: Counter[tuple[str, str]] = Counter()
    kept = []
    for found in by_line.values():
        counts[found.kind, found.severity] += 1
        if counts[found.kind, found.severity] <= MAX_OF_A_KIND:
            kept.append(found)
    return kept, len(by_line) - len(kept)
