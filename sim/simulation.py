"""Simulating a Program on a GPU, and putting the result together as a Run."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib.metadata import version
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from warpsight.sim.analysis.deadlock import explain_deadlock
from warpsight.sim.analysis.roles import assign_roles
from warpsight.sim.analysis.stalls.breakdown import break_down, memory_shares
from warpsight.sim.analysis.wording import counted
from warpsight.sim.engine.codegen import WarpCode
from warpsight.sim.engine.context import Branches, never
from warpsight.sim.engine.endless import loops_end
from warpsight.sim.engine.faults import KernelFault, NeedsData
from warpsight.sim.engine.handlers import Handlers
from warpsight.sim.engine.warp import MAX_SPANS, too_many_operations
from warpsight.sim.errors import InputError
from warpsight.sim.gpu import FAMILY, REFERENCE_GPU, GpuFile
from warpsight.sim.hardware.cta_scheduler import with_start_costs
from warpsight.sim.hardware.handlers import HANDLERS
from warpsight.sim.hardware.l2_history import ESTIMATED, in_turn
from warpsight.sim.hardware.machine import Machine, NewMemory, StopRule, compile_program
from warpsight.sim.hardware.memory import Memory
from warpsight.sim.hardware.occupancy import occupancy, room_for_ctas
from warpsight.sim.ir.ops import ClcTryCancel, Copy, MbarrierInit, Op, SetMaxNReg, Tcgen05Dealloc
from warpsight.sim.ir.passes.taint import needs_array, without_values
from warpsight.sim.ir.program import L2Contents, Program, contains, operations
from warpsight.sim.launch import Param
from warpsight.sim.run import Accesses, Occupancy, Origin, Run
from warpsight.sim.sampling.doubts import doubts
from warpsight.sim.sampling.grid_table import grid_table
from warpsight.sim.sampling.mailbox import hand_over_site
from warpsight.sim.sampling.paths import group_by_path
from warpsight.sim.sampling.prepass import Prepass, require_grid_in_limit, run_prepass
from warpsight.sim.sampling.representatives import Placement, simulate_followed, simulate_sample
from warpsight.sim.sampling.schedule import Schedule
from warpsight.sim.sampling.tickets import DEALT, dealt_if_long
from warpsight.sim.sampling.totals import add_totals
from warpsight.sim.sampling.weights import Weights, weigh
from warpsight.sim.tables import COLUMNS, Action

MAX_UNASKED_SPANS = 1_500_000  # about 15 s, when every SM is simulated without --full
# Every SM is simulated if that takes a moment, or a few seconds where a sample leaves a doubt.
CHEAP_SPANS, AFFORDABLE_SPANS = 10_000, 100_000

# Barrier operations, in the clusters that are run only to see that they do not hang.
MAX_OTHER_REACH, MAX_OTHER_PATHS = 100_000, 5_000
_FULL = "`check --full` looks for a hang in each."
_FOUR_ROWS = (
    "A gather or a scatter of four rows is assumed to cost TMA what one box of its size does. "
    "That has not been measured."
)
_MAP_WRITES = (
    "Changing a tensor map is assumed to cost what its loads and stores do, and a fence on it one "
    "instruction. That has not been measured."
)
_SET_UP = MbarrierInit | SetMaxNReg | Tcgen05Dealloc


def can_hang(op: Op) -> bool:
    """Whether it waits for other warps, or is one that they wait for."""
    return bool(op.signals) or (op.blocks and not op.private) or isinstance(op, _SET_UP)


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

    A Program's `prepass` is the same on every GPU, so a caller who has it may pass it on.
    """
    require_instructions(program, gpu, name)
    if program.found == L2Contents():  # else the caller knows what ran before it
        program = next(in_turn([program], gpu))
    run = blank_run(program, gpu, name, params or {})
    try:
        with no_cycle_collection():
            simulation = _Simulation(program, gpu, branches, run)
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
    if np.isin(run.spans["action"], (Action.BRANCH_TAKEN, Action.BRANCH_SKIPPED)).any():
        policy = "taken as false" if branches is never else "decided by the caller"
        run.notes.append(f"Conditions on tensor data are {policy}.")
    if any(getattr(op, "four_rows", False) for op in operations(program.body, Copy)):
        run.notes.append(_FOUR_ROWS)
    if any(op.writes_map for op in operations(program.body, Op)):
        run.notes.append(_MAP_WRITES)
    return run


def require_instructions(program: Program, gpu: GpuFile, name: str) -> None:
    if program.arch and program.arch != gpu.arch:
        raise InputError(
            f"{name} uses {FAMILY[program.arch]} instructions, which the {gpu.name} does not have. "
            f"Use --gpu {REFERENCE_GPU[program.arch]}."
        )


def blank_run(program: Program, gpu: GpuFile, name: str, params: dict[str, Param]) -> Run:
    versions = {"warpsight": version("warpsight")}
    is_warm = program.found != L2Contents()
    method = f"cycle-approximate model, {'warm' if is_warm else 'cold'} L2"
    return Run(
        kernel=name,
        params=params,
        origin=Origin("simulated", gpu.name, method, None, versions, gpu.settings),
        gpu=gpu,
        useful_flops=program.useful_flops,
        grid=program.grid,
        cluster=program.cluster,
        threads=program.threads,
        shared_bytes=program.shared_bytes,
        sites=program.sites,
        sources=program.sources,
        tensors=program.tensors,
        maps=list(program.maps),
        regions=program.regions,
        notes=[*program.notes, *[ESTIMATED] * is_warm],
    )


@contextmanager
def no_cycle_collection() -> Iterator[None]:
    """Events and warps come and go by the million, and the collector would keep rescanning."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Simulation:
    """The ways to run one Program. Each gives a copy of `blank` that is filled in."""

    def __init__(self, program: Program, gpu: GpuFile, branches: Branches, blank: Run) -> None:
        occupancy(program, gpu)  # raises if a CTA does not fit
        loops_end(program, branches)  # before a prepass, which would follow an endless one slowly
        self.program, self.gpu = program, with_start_costs(program, gpu)
        self.given_gpu, self.branches, self.blank = gpu, branches, blank
        self.more_trips = 0  # of a loop that other warps steer, before it counts as endless

    @cached_property
    def code(self) -> WarpCode:
        return compile_program(self.program, self.gpu)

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
        machine = Machine(
            self.program, self.gpu, self.code, memory, self.branches, groups, clusters
        )
        machine.max_trips += self.more_trips
        machine.run(stop)
        return machine

    def selection(self, only: Selection) -> Run:
        code, groups = compile_program(self.program, self.gpu, only.handlers), range(only.groups)
        machine = Machine(
            self.program, self.gpu, code, Memory, self.branches, groups, only.clusters
        )
        machine.run(only.is_spent, only.handlers, only.in_the_dark)
        return self._recorded(machine, None, None)

    def placed(self, placement: Placement) -> Run:
        if not self.prepass:
            return self._recorded(self._on_every_sm(asked=False), None, None)
        machine = simulate_followed(self.program, self.gpu, self.prepass, self.start, placement)
        return self._recorded(machine, self.prepass, placement.schedule)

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
        followed, used = _sms(run)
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
        if not any(map(can_hang, operations(self.program.body, Op))):
            return None
        if not (paths := group_by_path(self.program, can_hang)):
            timed.notes.append(f"The CTAs that were not simulated may take other paths. {_FULL}")
            return None
        reaching, others = paths.others([each.index for each in machine.cta_scheduler.assignments])
        costs = np.cumsum(paths.operations[reaching + others])
        limits = [MAX_OTHER_REACH] * len(reaching) + [MAX_OTHER_PATHS] * len(others)
        chosen = (reaching + others)[: int((costs <= limits).sum())]
        if left := len(costs) - len(chosen):
            timed.notes.append(
                f"CTAs take {counted(left, 'more path')} than were simulated. {_FULL}"
            )
        if not chosen:
            return None
        groups = min(len(chosen), self.gpu.whole("sm_count") // self.program.cluster_size)
        machine = self.start(Memory, list(range(groups)), chosen, None)
        return self._recorded(machine, None, None) if machine.fault or machine.is_stuck else None

    def _on_every_sm(self, asked: bool) -> Machine:
        program, weights = self.program, self.weights
        weighed = weights.spans.sum() if weights else 0
        if contains(program.body, ClcTryCancel):
            weighed /= (
                2  # most clusters never start, and a set-up and an exit were counted for each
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
        run = self._recorded(machine, self.prepass, schedule)
        if not run.failed:
            cycles = schedule.end.max() if schedule else machine.end
            add_totals(run, machine, cycles, self.prepass, self.weights)
        return run

    def _recorded(
        self, machine: Machine, prepass: Prepass | None, schedule: Schedule | None
    ) -> Run:
        run = replace(self.blank, notes=[*self.blank.notes], findings=[], **machine.record.tables())
        run.maps = list(self.program.maps)
        run.roles = assign_roles(self.program, run, bool(machine.fault or machine.is_stuck))
        run.blocks = grid_table(machine, run, prepass, schedule)
        run.stores = np.array(prepass.stores if prepass else [], COLUMNS["stores"])
        run.accesses_by_site = dict(machine.record.accesses)
        run.accesses = Accesses.total(run.accesses_by_site.values())
        run.occupancy = Occupancy(room_for_ctas(self.program, self.gpu), self.program.registers)
        followed, used = _sms(run)
        if followed < used:
            run.notes.append(
                f"Representative SMs: {followed} of {used} simulated, the ones expected to finish "
                "last. --full simulates all."
            )
        else:
            run.notes.append(
                f"Every SM with work is simulated: {used} of {self.gpu['sm_count']:g}."
            )
        if machine.fault:
            run.findings.append(machine.fault.finding(run.sites))
        elif machine.is_stuck:
            run.findings.append(explain_deadlock(run))
        return run


def _is_too_long(machine: Machine) -> bool:
    return machine.record.spans.count > MAX_UNASKED_SPANS


def _sms(run: Run) -> tuple[int, int]:
    """How many were simulated, and how many have work."""
    return len(np.unique(run.ctas["sm"])), len(np.unique(run.blocks["sm"]))
