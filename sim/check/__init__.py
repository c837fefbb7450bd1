"""Checking a kernel: run some clusters on the model, and hold what they did against the rules."""

import math

from msgspec.structs import replace

from warpsight.sim.analysis.wording import counted
from warpsight.sim.check import compilers, global_races, shortlist
from warpsight.sim.check.batch import Batch
from warpsight.sim.check.coverage import Plan, alternately
from warpsight.sim.check.grid_prepass import MAX_STEPS, list_accesses
from warpsight.sim.check.launch import with_largest_buffers
from warpsight.sim.check.map_fences import with_map_addresses
from warpsight.sim.check.outputs import output_faults
from warpsight.sim.check.trace import Trace, with_shuffles
from warpsight.sim.engine.events import no_cycle_collection
from warpsight.sim.gpu import GpuFile
from warpsight.sim.ir.passes.taint import needs_array, without_values
from warpsight.sim.ir.program import Program
from warpsight.sim.launch import Param
from warpsight.sim.run import Finding, Run
from warpsight.sim.sampling.prepass import require_grid_in_limit
from warpsight.sim.sampling.tickets import dealt_if_long
from warpsight.sim.simulation import simulate_program


def check_program(
    program: Program,
    gpu: GpuFile,
    name: str = "kernel",
    params: dict[str, Param] | None = None,
    full: bool = False,
) -> Run:
    """The Run of the first batch of clusters, or of the one with an error, with all findings."""
    if full:
        require_grid_in_limit(program)
    with no_cycle_collection():
        checker = _Checker(program, gpu, full)
        run = checker.run_batches(name, params)
        if not len(run.spans):  # it could not be launched
            run.findings = [with_largest_buffers(run, fault) for fault in run.findings]
            return replace(run, notes=list(program.notes))
        checker.check_grid(run)
    findings = shortlist.one_for_each_line(checker.findings)
    heard = [found for found in findings if not shortlist.is_silenced(run, found)]
    run.findings, left_out = shortlist.shortlist(heard)
    run.coverage = checker.plan.coverage(list(dict.fromkeys(checker.gaps)))
    run.coverage.silenced = len(findings) - len(heard)
    run.notes = [*program.notes, *checker.plan.notes(), *shortlist.misspelt_codes(run)]
    if program.language in compilers.NOTES:
        run.notes.append(compilers.NOTES[program.language])
    if left_out:
        run.notes.append(f"Left out: {counted(left_out, 'more finding')} of the kinds above.")
    return run


def with_findings_of(run: Run, checked: Run) -> Run:
    """A simulation with what its check found. Where both saw a fault, check explains it better."""
    known = {(each.kind, each.severity, each.file, each.line) for each in checked.findings}
    more = [f for f in run.findings if (f.kind, f.severity, f.file, f.line) not in known]
    findings = sorted([*_without_spans(checked.findings), *more], key=lambda each: each.severity)
    return replace(run, findings=findings, coverage=checked.coverage)


class _Checker:
    def __init__(self, program: Program, gpu: GpuFile, full: bool) -> None:
        dealt = None if full else dealt_if_long(program, gpu, alternately)
        self.program, self.gpu = dealt or program, gpu
        self.grid = list_accesses(self.program, math.inf if full else MAX_STEPS)
        self.plan = Plan(self.program, gpu, self.grid, full, is_dealt=bool(dealt))
        self.findings: list[Finding] = []
        self.gaps: list[str] = []

    def run_batches(self, name: str, params: dict[str, Param] | None) -> Run:
        """It stops at the first batch that has an error."""
        body = with_map_addresses(with_shuffles(self.program.body))
        program, shown = replace(self.program, body=body), None
        for selection in self.plan.batches():
            trace = Trace()
            only = selection._replace(handlers=trace.handlers, in_the_dark=[])
            run = simulate_program(program, self.gpu, name, params, False, alternately, only)
            self.plan.note(selection, run)
            if not len(run.spans):
                return run
            batch = Batch(program, run, trace)
            found = [_with_block(run, each) for each in batch.findings()]
            accesses = batch.global_accesses(self.grid.accesses.tensors)
            found += self._unless_flags(list(batch.global_races(accesses)))
            if accesses.is_full:
                self.gaps.append("races in global memory after the first accesses")
            if any(each.severity == "error" for each in found):
                self.findings = found + _without_spans(self.findings)
                return run
            if only.in_the_dark:  # and no race on an address explains it
                site = program.sites.get(only.in_the_dark[0].site)
                raise needs_array(site, without_values(program))
            self.findings += found if shown is None else _without_spans(found)
            shown = shown or run
        assert shown
        return shown

    def check_grid(self, run: Run) -> None:
        accesses, listed = self.grid
        if self.program.clusters > 1:
            races = global_races.between_clusters(run, self.program, accesses)
            self.findings += self._unless_flags(list(races))
        if listed < self.program.clusters:
            races_too = " or races to write it" * (len(self.plan.checked) < self.program.clusters)
            self.gaps.append(f"whether the grid leaves part of its output unwritten{races_too}")
        elif not run.failed:
            self.findings += output_faults(run, accesses, self.program)

    def _unless_flags(self, races: list[Finding]) -> list[Finding]:
        if races and global_races.passes_flags(self.program):
            self.gaps.append("races in global memory, where flags and counters may order the CTAs")
            return []
        return races


def _without_spans(findings: list[Finding]) -> list[Finding]:
    """For findings that go into another Run than their own."""
    return [replace(found, spans=()) for found in findings]


def _with_block(run: Run, found: Finding) -> Finding:
    """Warps are named within their cluster, so say which it is if it is not the first."""
    if not found.spans or found.kind == "deadlock":
        return found
    cta = run.warps["cta"][run.spans["warp"][found.spans[0]]]
    block = run.ctas["block"][cta]
    is_first = run.ctas["block"][cta - run.ctas["rank"][cta]] == 0
    return (
        found if is_first else replace(found, message=f"{found.message} Seen in block {block:,}.")
    )
