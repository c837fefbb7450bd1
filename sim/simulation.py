"""Simulating a Program on a GPU, and putting the result together as a Run."""

import gc
import math
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from warpsight.sim.analysis.deadlock import explain_deadlock
from warpsight.sim.analysis.roles import assign_roles
from warpsight.sim.engine.context import Branches, never
from warpsight.sim.engine.endless import loops_end
from warpsight.sim.engine.faults import KernelFault, NeedsData
from warpsight.sim.errors import InputError
from warpsight.sim.gpu import FAMILY, REFERENCE_GPU, GpuFile
from warpsight.sim.hardware import clock
from warpsight.sim.hardware.cta_scheduler import with_start_costs
from warpsight.sim.hardware.machine import Machine, NewMemory, StopRule, compile_program
from warpsight.sim.hardware.memory import Memory
from warpsight.sim.hardware.sm import occupancy
from warpsight.sim.ir.passes.taint import needs_array, without_values
from warpsight.sim.ir.program import Program
from warpsight.sim.launch import Param
from warpsight.sim.run import Finding, Origin, Run, Traffic
from warpsight.sim.sampling.grid_table import grid_table
from warpsight.sim.sampling.mailbox import hand_over_site
from warpsight.sim.sampling.prepass import Prepass, run_prepass
from warpsight.sim.sampling.representatives import Placement, simulate_followed, simulate_sample
from warpsight.sim.sampling.schedule import Schedule
from warpsight.sim.tables import COLUMNS, Action

MAX_UNASKED_SPANS = 1_500_000  # about 15 s, when every SM is simulated without --full


class Selection(NamedTuple):
    """A part of the grid, to run with no regard for the time of the whole."""

    clusters: list[int]
    groups: int  # of SMs
    max_spans: int  # the run stops soon after it has recorded more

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
) -> Run:
    """A fault of the kernel, such as a deadlock, is a finding of the Run and not an exception."""
    if program.arch not in (None, gpu.arch):
        assert program.arch
        raise InputError(
            f"{name} uses {FAMILY[program.arch]} instructions, which the {gpu.name} does not have. "
            f"Use --gpu {REFERENCE_GPU[program.arch]}."
        )
    run = _describe(program, gpu, name, params or {})
    try:
        with no_cycle_collection():
            machine, prepass, schedule = _execute(program, gpu, full, branches, only, follow)
            _record(run, machine, prepass, schedule)
    except KernelFault as fault:  # before any warp ran
        run.findings.append(_finding(run, fault))
        return run
    except NeedsData as error:
        wanted = without_values(program)
        raise needs_array(program.sites.get(error.site), wanted) from error
    if machine.fault:
        run.findings.append(_finding(run, machine.fault))
    elif machine.is_stuck:
        run.findings.append(explain_deadlock(run))
    elif not only and not follow:
        _add_totals(run, machine, prepass, schedule)
    if np.isin(run.spans["action"], (Action.BRANCH_TAKEN, Action.BRANCH_SKIPPED)).any():
        policy = "taken as false" if branches is never else "decided by the caller"
        run.notes.append(f"Conditions on tensor data are {policy}.")
    return run


def _describe(program: Program, gpu: GpuFile, name: str, params: dict[str, Param]) -> Run:
    versions = {"warpsight": version("warpsight")}
    return Run(
        kernel=name,
        params=params,
        origin=Origin("simulated", gpu.name, "cycle-approximate model, cold L2", None, versions),
        gpu=gpu,
        useful_flops=program.useful_flops,
        grid=program.grid,
        cluster=program.cluster,
        threads=program.threads,
        shared_bytes=program.shared_bytes,
        sites=program.sites,
        sources=program.sources,
        tensors=program.tensors,
        maps=program.maps,
        regions=program.regions,
        notes=list(program.notes),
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


def _execute(
    program: Program,
    gpu: GpuFile,
    full: bool,
    branches: Branches,
    only: Selection | None,
    follow: Placement | None,
) -> tuple[Machine, Prepass | None, Schedule | None]:
    occupancy(program, gpu)
    gpu = with_start_costs(program, gpu)
    loops_end(program, branches)  # before the prepass, which would follow an endless one slowly
    code = compile_program(program, gpu)

    def run(
        memory: NewMemory,
        groups: list[int],
        clusters: list[int],
        should_stop: StopRule | None = None,
    ) -> Machine:
        machine = Machine(program, gpu, code, memory, branches, groups, clusters)
        machine.run(should_stop)
        return machine

    if only:
        return run(Memory, list(range(only.groups)), only.clusters, only.is_spent), None, None
    try:
        prepass = run_prepass(program, branches)
    except NeedsData:
        prepass = None  # its warps pass each other their work, so there is no way but to run it all
    if prepass and follow:
        return simulate_followed(program, gpu, prepass, run, follow), prepass, follow.schedule
    if prepass and not full and not program.shared_arrays:  # else its CTAs wait for each other
        machine, schedule = simulate_sample(program, gpu, prepass, run)
        return machine, prepass, schedule
    size = program.cluster_size
    groups, clusters = gpu.whole("sm_count") // size, math.prod(program.grid) // size
    everything = list(range(min(groups, clusters))), list(range(clusters))
    machine = run(Memory, *everything, None if full else _is_too_long)
    if machine.over_budget:
        raise InputError(
            f"Warps hand each other work at {program.sites.get(hand_over_site(program))}, so every "
            f"SM must be simulated, and that passes {MAX_UNASKED_SPANS:,} operations. "
            "Use a smaller shape, or --full to go on."
        )
    return machine, prepass, None


def _is_too_long(machine: Machine) -> bool:
    return machine.record.spans.count > MAX_UNASKED_SPANS


def _record(run: Run, machine: Machine, prepass: Prepass | None, schedule: Schedule | None) -> None:
    for table, rows in machine.record.tables().items():
        setattr(run, table, rows)
    run.roles = assign_roles(machine.program.roles, run.warps, run.spans)
    run.blocks = grid_table(machine, run, prepass, schedule)
    run.stores = np.array(prepass.stores if prepass else [], COLUMNS["stores"])
    run.accesses = machine.record.accesses
    followed, used = len(set(run.ctas["sm"].tolist())), len(set(run.blocks["sm"].tolist()))
    if followed < used:
        run.notes.append(
            f"Representative SMs: {followed} of {used} simulated, the last to finish. "
            "--full simulates all."
        )
    else:
        run.notes.append(f"Every SM with work is simulated: {used} of {machine.gpu['sm_count']:g}.")


def _add_totals(
    run: Run, machine: Machine, prepass: Prepass | None, schedule: Schedule | None
) -> None:
    gpu = machine.gpu
    run.cycles = max(round(schedule.end.max()) if schedule else machine.end, 1)
    share = machine.end / run.cycles if machine.over_budget else 1.0
    if machine.over_budget:
        run.notes.append(
            f"A long run: its first {machine.end:,} cycles ({share:.0%}) are simulated, and are "
            "all that the timeline and the waits show. The rest is taken to go at the same pace."
        )
    run.flops = int(prepass.flops.sum() if prepass else run.ops["flops"].sum())
    work = (
        float(prepass.math.sum()) if prepass else machine.clock.tensor_cycles * gpu["tensor_rate"]
    )
    run.tensor_utilization = work / (gpu["tensor_rate"] * gpu["sm_count"] * run.cycles)
    run.clock_mhz = clock.clock_mhz(gpu, run.tensor_utilization, clock.uses_bf16(machine.program))
    run.time_us = clock.time_us(gpu, run.cycles, run.clock_mhz)
    run.traffic = _traffic(run, machine.memory, prepass, share)


def _traffic(run: Run, memory: Memory, prepass: Prepass | None, share: float) -> Traffic:
    """The prepass counts TMA loads. For the rest, each block is taken to be like those followed."""
    followed = np.count_nonzero(np.isin(run.blocks["sm"], run.ctas["sm"]))
    blocks_each = len(run.blocks) / followed / share
    action, sizes = run.ops["action"], run.ops["bytes"]
    tiles = prepass.tma_bytes if prepass else sizes[action == Action.TMA_LOAD].sum()
    stores = sizes[np.isin(action, (Action.TMA_STORE, Action.GLOBAL_STORE))].sum()
    loaded = tiles * memory.merged + memory.line_bytes * blocks_each
    return Traffic(round(loaded), round(stores * blocks_each), round(memory.hbm_bytes))


def _finding(run: Run, fault: KernelFault) -> Finding:
    site = run.sites.get(fault.site)
    place = (site.file, site.line) if site else ()
    return Finding(fault.kind, "error", str(fault), *place)
