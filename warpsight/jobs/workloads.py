"""Workloads of several launches. A Run holds one launch, and its notes tell of the others."""

import dataclasses
from collections.abc import Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from warpsight.sim.analysis.wording import listed, three_digits
from warpsight.sim.check import check_program
from warpsight.sim.errors import InputError
from warpsight.sim.gpu import GpuFile
from warpsight.sim.hardware.l2_history import in_turn
from warpsight.sim.ir.program import Program
from warpsight.sim.launch import Launch
from warpsight.sim.run import Coverage, Run
from warpsight.sim.simulation import simulate_program

T = TypeVar("T")


def chosen_launch(launches: Sequence[T], number: int) -> T:
    if number >= len(launches):
        raise InputError(f"launch must be from 0 to {len(launches) - 1}, not {number}.")
    return launches[number]


def only_launch(workload: Launch, number: int | None) -> Launch:
    """For what takes one launch at a time."""
    if number is None and workload.then:
        last = len(workload.then)
        raise InputError(f"This workload has {last + 1} launches. Choose launch=0 to {last}.")
    return dataclasses.replace(chosen_launch([workload, *workload.then], number or 0), then=())


def one_of(program: Program, number: int) -> Program:
    return replace(chosen_launch([program, *program.then], number), then=[])


def simulate_workload(program: Program, gpu: GpuFile, *args: Any) -> Run:
    """The Run of the longest launch with the time of all, or that of the first to fail."""
    programs, runs = [program, *program.then], []
    for each in in_turn(programs, gpu):
        runs.append(simulate_program(each, gpu, *args))
        if runs[-1].failed or not program.then:
            return runs[-1]
    times = [run.time_us or 0 for run in runs]
    number = times.index(max(times))
    parts = (
        f"{each.name} {three_digits(time)} µs" for each, time in zip(programs, times, strict=True)
    )
    shown = runs[number]
    shown.notes.append(
        f"The time and the FLOPs are those of {len(runs)} launches: "
        f"{listed(parts)}. All else is of launch {number}, the longest."
    )
    stated = any(run.useful_flops for run in runs)
    return replace(
        shown,
        longest_launch=shown.launch,
        time_us=sum(times),
        flops=sum(run.flops or 0 for run in runs),
        useful_flops=sum(run.useful_flops or run.flops or 0 for run in runs) if stated else None,
    )


def check_workload(program: Program, *args: Any) -> Run:
    """The findings and notes of all launches, in the Run of the first to fail or the largest."""
    runs = [check_program(each, *args) for each in (program, *program.then)]
    shown = next((run for run in runs if run.failed), max(runs, key=lambda run: len(run.spans)))
    if program.then:
        findings = (
            found if run is shown else replace(found, spans=())
            for run in runs
            for found in run.findings
        )
        shown.findings = sorted(findings, key=lambda found: found.severity)
        seen = {i: run.coverage for i, run in enumerate(runs) if run.coverage}
        shown.coverage = Coverage(
            sum(each.checked for each in seen.values()),
            sum(each.ctas for each in seen.values()),
            [f"in launch {i}, {gap}" for i, each in seen.items() for gap in each.gaps],
            sum(each.silenced for each in seen.values()),
        )
        shown.notes = [f"Launch {i}: {note}" for i, run in enumerate(runs) for note in run.notes]
    return shown
