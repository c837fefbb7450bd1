"""Putting together the Run of a simulation, from what its Machine recorded."""

from collections.abc import Iterator
from importlib.metadata import version

import numpy as np
from msgspec.structs import replace

from warpsight.sim.analysis.deadlock import explain_deadlock
from warpsight.sim.analysis.roles import assign_roles
from warpsight.sim.engine.context import Branches, never
from warpsight.sim.gpu import GpuFile
from warpsight.sim.hardware.l2_history import ESTIMATED
from warpsight.sim.hardware.machine import Machine
from warpsight.sim.hardware.occupancy import room_for_ctas
from warpsight.sim.ir.ops import Copy, Op
from warpsight.sim.ir.program import L2Contents, Program, operations
from warpsight.sim.launch import Param
from warpsight.sim.run import Accesses, Occupancy, Origin, Run
from warpsight.sim.sampling.grid_table import grid_table
from warpsight.sim.sampling.prepass import Prepass
from warpsight.sim.sampling.schedule import Schedule
from warpsight.sim.tables import COLUMNS, Action

_FOUR_ROWS = (
    "A gather or a scatter of four rows is assumed to cost TMA what one box of its size does. "
    "That has not been measured."
)
_MAP_WRITES = (
    "Changing a tensor map is assumed to cost what its loads and stores do, and a fence on it one "
    "instruction. That has not been measured."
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


def recorded_run(
    blank: Run, machine: Machine, prepass: Prepass | None = None, schedule: Schedule | None = None
) -> Run:
    """A copy of `blank` with the tables filled in. It has no totals yet."""
    program, gpu = machine.program, machine.gpu
    run = replace(blank, notes=[*blank.notes], findings=[], **machine.record.tables())
    run.maps = list(program.maps)
    run.roles = assign_roles(program, run, bool(machine.fault or machine.is_stuck))
    run.blocks = grid_table(machine, run, prepass, schedule)
    run.stores = np.array(prepass.stores if prepass else [], COLUMNS["stores"])
    run.accesses_by_site = dict(machine.record.accesses)
    run.accesses = Accesses.total(run.accesses_by_site.values())
    run.occupancy = Occupancy(room_for_ctas(program, gpu), program.registers)
    followed, used = sm_counts(run)
    if followed < used:
        run.notes.append(
            f"Representative SMs: {followed} of {used} simulated, the ones expected to finish "
            "last. --full simulates all."
        )
    else:
        run.notes.append(f"Every SM with work is simulated: {used} of {gpu['sm_count']:g}.")
    if machine.fault:
        run.findings.append(machine.fault.finding(run.sites))
    elif machine.is_stuck:
        run.findings.append(explain_deadlock(run))
    return run


def assumptions(program: Program, run: Run, branches: Branches) -> Iterator[str]:
    """Notes on what the model took for granted."""
    if np.isin(run.spans["action"], (Action.BRANCH_TAKEN, Action.BRANCH_SKIPPED)).any():
        policy = "taken as false" if branches is never else "decided by the caller"
        yield f"Conditions on tensor data are {policy}."
    if any(getattr(op, "four_rows", False) for op in operations(program.body, Copy)):
        yield _FOUR_ROWS
    if any(op.writes_map for op in operations(program.body, Op)):
        yield _MAP_WRITES


def sm_counts(run: Run) -> tuple[int, int]:
    """How many were simulated, and how many have work."""
    return len(np.unique(run.ctas["sm"])), len(np.unique(run.blocks["sm"]))
