"""Simulating a Program on a GPU: on every SM, on a sample of them, or on those that are chosen."""

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from warpsight.sim.analysis.stalls.breakdown import break_down, memory_shares
from warpsight.sim.analysis.wording import counted
from warpsight.sim.engine.context import Branches, never
from warpsight.sim.engine.events import no_cycle_collection
from warpsight.sim.engine.faults import KernelFault, NeedsData
from warpsight.sim.engine.handlers import Handlers
from warpsight.sim.engine.warp import MAX_SPANS, too_many_operations
from warpsight.sim.errors import InputError
from warpsight.sim.gpu import FAMILY, REFERENCE_GPU, GpuFile
from warpsight.sim.hardware.cta_scheduler import with_start_costs
from warpsight.sim.hardware.handlers import HANDLERS
from warpsight.sim.hardware.machine import Kernel, Machine, NewMemory, StopRule
from warpsight.sim.hardware.memory import Memory
from warpsight.sim.hardware.occupancy import occupancy
from warpsight.sim.ir.ops import ClcTryCancel
from warpsight.sim.ir.passes.taint import needs_array, without_values
from warpsight.sim.ir.program import Program, contains
from warpsight.sim.launch import Param
from warpsight.sim.results import assumptions, blank_run, recorded_run, sm_counts
from warpsight.sim.run import Run
from warpsight.sim.sampling.doubts import doubts
from warpsight.sim.sampling.mailbox import hand_over_site
from warpsight.sim.sampling.other_paths import on_other_paths
from warpsight.sim.sampling.prepass import Prepass, require_grid_in_limit, run_prepass
from warpsight.sim.sampling.representatives import Placement, simulate_followed, simulate_sample
from warpsight.sim.sampling.schedule import Schedule
from warpsight.sim.sampling.tickets import DEALT, dealt_if_long
from warpsight.sim.sampling.totals import add_totals
from warpsight.sim.sampling.weights import Weights, weigh

MAX_UNASKED_SPANS = 1_500_000  # about 15 s, when every SM is simulated without --full
# Every SM is simulated if that takes a moment, or a few seconds where a sample leaves a doubt.
CHEAP_SPANS, AFFORDABLE_SPANS = 10_000, 100_000
_FULL = "`check --full` looks for a hang in each."


class Selection(NamedTuple):
    """A part of the grid, to run with no regard for the time of the whole."""

    clusters: list[int]
    groups: int  # of SMs
    max_spans: float  # the run stops soon after it has recorded more
    handlers: Handlers = HANDLERS
    in_the_dark: list[NeedsData] | None = None  # see `Machine.run`

    def is_spent(self, machine: Machine) -> bool:
        return machine.record.spans.count > self.max_spans


def simulate_program(
    program: Program,
    gpu: GpuFile,
    name: str = "kernel",
    params: dict[str, Param] | None = None,
    full: bool = False,
    branches: Branches = never,
    only: Selection | None = None,
    follow: Placement | None = None,
    prepass: Prepass | None = None,
) -> Run:
    """A fault of the kernel, such as a deadlock, is a finding of the Run and not an exception.

    L2 starts as `program.found` says. A Program's `prepass` is the same on every GPU, so a
    caller who has it may pass it on.
    """
    require_instructions(program, gpu, name)
    run = blank_run(program, gpu, name, params or {})
    try:
        with no_cycle_collection():
            simulation = _Simulation(
                program, gpu, branches, run, only.handlers if only else HANDLERS
            )
            if prepass:
                simulation.prepass, program.maps[:] = prepass, prepass.maps
            if only:
                run = simulation.selection(only)
            elif follow:
                run = simulation.placed(follow)
            else:
                run = simulation.every_sm() if full else simulation.by_default()
    except KernelFault as fault:  # before any warp ran
        return replace(run, findings=[fault.finding(run.sites)])
    except NeedsData as error:
        wanted = without_values(program)
        raise needs_array(program.sites.get(error.site), wanted) from error
    run.notes += assumptions(program, run, branches)
    return run


def require_instructions(program: Program, gpu: GpuFile, name: str) -> None:
    if program.arch and program.arch != gpu.arch:
        raise InputError(
            f"{name} uses {FAMILY[program.arch]} instructions, which the {gpu.name} does not have. "
            f"Use --gpu {REFERENCE_GPU[program.arch]}."
        )


class _Simulation:
    """The ways to run one Program. Each gives a copy of `blank` that is filled in."""

    def __init__(
        self,
        program: Program,
        gpu: GpuFile,
        branches: Branches,
        blank: Run,
        handlers: Handlers = HANDLERS,
    ) -> None:
        occupancy(program, gpu)  # raises if a CTA does not fit
        self.program, self.gpu = program, with_start_costs(program, gpu)
        # This finds an endless loop at once, which a prepass would follow slowly.
        self.kernel = Kernel(program, self.gpu, branches, handlers)
        self.given_gpu, self.branches, self.blank = gpu, branches, blank
        self.more_trips = 0  # of a loop that other warps steer, before it counts as endless

    @cached_property
    def prepass(self) -> Prepass | None:
        """None if its warps pass each other their work, so that there is no way but to run it."""
        with suppress(NeedsData):
            return run_prepass(self.program, self.branches)
        return None

    @cached_property
    def weights(self) -> Weights | None:
        require_grid_in_limit(self.program)
        decided_by_caller = self.branches is not never and self.program.data_branches
        return None if decided_by_caller else weigh(self.program, self.gpu)

    def start(
        self, memory: NewMemory, groups: list[int], clusters: list[int], stop: StopRule | None
    ) -> Machine:
        machine = Machine(self.kernel, memory, groups, clusters)
        machine.max_trips += self.more_trips
        machine.run(stop)
        return machine

    def selection(self, only: Selection) -> Run:
        machine = Machine(self.kernel, Memory, range(only.groups), only.clusters)
        machine.run(only.is_spent, only.in_the_dark)
        return recorded_run(self.blank, machine)

    def placed(self, placement: Placement) -> Run:
        if not self.prepass:
            return recorded_run(self.blank, self._on_every_sm(asked=False))
        machine = simulate_followed(self.program, self.prepass, self.start, placement)
        return recorded_run(self.blank, machine, self.prepass, placement.schedule)

    def every_sm(self, asked: bool = True) -> Run:
        machine = self._on_every_sm(asked)
        return self._timed(machine, None)

    def by_default(self) -> Run:
        weights = self.weights
        is_cheap = weights is not None and weights.spans.sum() <= CHEAP_SPANS
        if dealt := self._with_tickets_dealt():
            return dealt
        # CTAs that share an array wait for each other.
        if is_cheap or self.program.shared_arrays or not self.prepass:
            return self.every_sm(asked=False)
        sample = simulate_sample(self.program, self.gpu, self.prepass, weights, self.start)
        run = self._timed(sample.machine, sample.schedule)
        followed, used = sm_counts(run)
        if run.failed or followed == used:
            return run
        if gathers := self.prepass.gathers:
            run.notes.append(
                "Which gathered rows hit in L2 is estimated: they are taken to be random, and to "
                f"repeat as often as among {counted(gathers.followed, 'neighbouring cluster')}."
            )
        if stuck := self._other_paths(sample.machine, run):
            return stuck
        # A long run is in doubt anyway, and slow to analyse.
        breakdown = None if sample.machine.over_budget else break_down(run)
        waits = memory_shares(run, breakdown) if breakdown else (0, 0)
        if reasons := list(doubts(sample, weights, waits)):
            spans = weights.spans.sum() if weights else len(run.spans) * used / followed
            if spans <= AFFORDABLE_SPANS and not sample.machine.over_budget:
                return self.every_sm(asked=False)
            why = "; and ".join(reasons)
            run.notes.append(f"The time may be more than 5% from that of --full, because {why}.")
        return run

    def _with_tickets_dealt(self) -> Run | None:
        """A sample of CTAs that draw work from a counter, if it would take too long to run all."""
        if not (dealt := dealt_if_long(self.program, self.gpu, self.branches)):
            return None
        simulation = _Simulation(dealt, self.given_gpu, self.branches, self.blank)
        try:
            simulation.prepass = prepass = run_prepass(dealt, self.branches, has_leaders=True)
        except NeedsData:
            return None
        # A loop that goes round once for each of its cluster's loads is still at work.
        clusters, _, _, loads, _ = prepass.streams.T
        simulation.more_trips = int(np.bincount(clusters, loads).max(initial=0))
        run = simulation.by_default()
        run.notes.append(DEALT)
        return run

    def _other_paths(self, machine: Machine, timed: Run) -> Run | None:
        """The Run of the clusters that take other paths than a sample's, if one has a fault."""
        simulated = [each.index for each in machine.cta_scheduler.assignments]
        chosen, left = on_other_paths(self.program, simulated)
        if left is None:
            timed.notes.append(f"The CTAs that were not simulated may take other paths. {_FULL}")
        elif left:
            timed.notes.append(
                f"CTAs take {counted(left, 'more path')} than were simulated. {_FULL}"
            )
        if not chosen:
            return None
        groups = min(len(chosen), self.gpu.whole("sm_count") // self.program.cluster_size)
        machine = self.start(Memory, list(range(groups)), chosen, None)
        return recorded_run(self.blank, machine) if machine.fault or machine.is_stuck else None

    def _on_every_sm(self, asked: bool) -> Machine:
        program, weights = self.program, self.weights
        weighed = weights.spans.sum() if weights else 0
        if contains(program.body, ClcTryCancel):
            weighed /= (
                2  # most clusters never start, and each was weighed with a set-up and an exit
            )
        if weighed > MAX_SPANS or (self.prepass and self.prepass.operations > MAX_SPANS):
            raise too_many_operations()
        groups = min(self.gpu.whole("sm_count") // program.cluster_size, program.clusters)
        stop = None if asked else _is_too_long
        machine = self.start(Memory, list(range(groups)), list(range(program.clusters)), stop)
        if machine.over_budget:
            raise InputError(
                f"Warps hand each other work at {program.sites.get(hand_over_site(program))}, so "
                f"every SM must be simulated, and that passes {MAX_UNASKED_SPANS:,} operations. "
                "Use a smaller shape, or --full to go on."
            )
        return machine

    def _timed(self, machine: Machine, schedule: Schedule | None) -> Run:
        run = recorded_run(self.blank, machine, self.prepass, schedule)
        if not run.failed:
            cycles = schedule.end.max() if schedule else machine.end
            add_totals(run, machine, cycles, self.prepass, self.weights)
        return run


def _is_too_long(machine: Machine) -> bool:
    return machine.record.spans.count > MAX_UNASKED_SPANS
