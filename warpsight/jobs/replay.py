"""Simulating the very launch that a recording saw: its CTAs, its tile order and its branches."""

import inspect
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
from msgspec.structs import replace

from warpsight.jobs.build import Progress
from warpsight.jobs.merging import merged
from warpsight.jobs.prepare import GpuChoice, Job, prepare
from warpsight.kernels.catalogue import find_entry
from warpsight.sim.analysis.compare.matching import why_sites_differ
from warpsight.sim.engine.context import Branches, blocks_of_clusters, never
from warpsight.sim.errors import InputError
from warpsight.sim.gpu import shipped_gpus
from warpsight.sim.hardware.occupancy import occupancy
from warpsight.sim.run import Run
from warpsight.sim.sampling.representatives import Placement
from warpsight.sim.sampling.schedule import Schedule, list_schedule
from warpsight.sim.simulation import simulate_program
from warpsight.sim.tables import NONE, Action, Table

MAX_GROUPS = 2  # of SMs to follow; another tool's trace may have every SM


def replay(
    recording: Run,
    kernel: Any = None,
    params: Mapping[str, Any] | None = None,
    gpu: GpuChoice = None,
    progress: Progress | None = None,
) -> Run:
    """The simulation of a measured run. `kernel` may be left out if the catalogue has it."""
    if kernel is None and recording.origin.kind == "simulated":
        raise InputError("This run is itself a simulation. Give a second run to compare it with.")
    if kernel is None and not find_entry(recording.kernel):
        # The name is only text from a file. It must never be taken for code to import.
        raise InputError(
            f"This run is of {recording.kernel[:60]!r}, which is not in the catalogue, and a file "
            "cannot name code to run. Give the kernel or a second run after it: "
            "warpsight compare RUN file.py:name"
        )
    kernel = recording.kernel if kernel is None else kernel
    if _takes_recorded_params(kernel, recording):
        params = {**recording.params, **(params or {})}
    chip = gpu or next((g for g in shipped_gpus() if g in recording.origin.device.lower()), None)
    job = prepare(kernel, params or {}, chip, progress=progress)
    if progress:
        progress("Running the model")
    return replay_job(recording, job)


def _takes_recorded_params(kernel: Any, recording: Run) -> bool:
    if isinstance(kernel, str):
        return kernel == recording.kernel or not find_entry(kernel)
    return inspect.isfunction(kernel)  # any other object is built already


def replay_job(recording: Run, job: Job) -> Run:
    """The totals are the model's own prediction. Only the timeline is of the recorded CTAs."""
    program = job.first_launch
    whole = job.simulate()
    blocks = recording.ctas["block"]
    fits = recording.grid in (None, program.grid) and np.isin(blocks, whole.blocks["block"]).all()
    if whole.failed or not len(blocks) or not fits:
        return whole

    members = blocks_of_clusters(program)
    knows_order = np.array_equal(np.sort(recording.blocks["block"]), whole.blocks["block"])
    schedule = schedule_like(
        recording.blocks if knows_order else whole.blocks, whole.blocks, members, job
    )
    groups = schedule.group[np.isin(members, blocks).any(axis=1)]
    groups = groups[np.sort(np.unique(groups, return_index=True)[1])]
    branches = never if why_sites_differ(recording, whole) else recorded_branches(recording)

    def follow(group: int) -> Run:
        chosen = Placement(schedule, group)
        return simulate_program(program, job.gpu, job.name, branches=branches, follow=chosen)

    parts = [follow(groups[0])]
    if (parts[0].blocks["cta"] == NONE).any():  # else the kernel could only be simulated whole
        parts += [follow(group) for group in groups[1:MAX_GROUPS]]
    if failed := next((part for part in parts if part.failed), None):
        return replace(failed, params=job.params)
    taken = ["CTAs", *["tile order"] * knows_order, *["branches"] * (branches is not never)]
    note = f"The simulated timeline follows the recording's {', '.join(taken)}; the totals do not."
    totals = (
        "time_us",
        "cycles",
        "clock_mhz",
        "flops",
        "useful_flops",
        "longest_launch",
        "tensor_utilization",
        "traffic",
        "params",
    )
    kept = {name: getattr(whole, name) for name in totals}
    return replace(reduce(merged, parts), notes=[*program.notes, note], **kept)


def recorded_branches(recording: Run) -> Branches:
    """Each branch on tensor data goes as it went. Where none was recorded, it is not taken."""
    spans = recording.spans
    spans = spans[np.isin(spans["action"], (Action.BRANCH_TAKEN, Action.BRANCH_SKIPPED))]
    warps = recording.warps[spans["warp"]]
    columns = recording.ctas["block"][warps["cta"]], warps["index"], spans["site"], spans["action"]
    outcomes: dict[tuple[int, int, int], list[bool]] = {}
    for block, warp, site, action in zip(*(column.tolist() for column in columns), strict=True):
        outcomes.setdefault((block, warp, site), []).append(action == Action.BRANCH_TAKEN)

    def decide(block: int, warp: int, site: int, occurrence: int) -> bool:
        seen = outcomes.get((block, warp, site), [])
        return occurrence < len(seen) and seen[occurrence]

    return decide if outcomes else never


def schedule_like(placed: Table, simulated: Table, members: Table, job: Job) -> Schedule:
    """Each cluster runs where and in the order that `placed` has it, for as long as simulated."""
    placed = placed[np.argsort(placed["block"])]
    group = np.unique(placed["sm"][members].min(axis=1), return_inverse=True)[1]
    order = np.argsort(placed["start"][members[:, 0]], kind="stable")
    durations = np.maximum(simulated["end"] - simulated["start"], 1.0)[members[:, 0]]
    start, end = np.zeros((2, len(members)))
    for number in range(group.max() + 1):
        own = order[group[order] == number]
        queue = list_schedule(durations[own], 1, occupancy(job.program, job.gpu))
        start[own], end[own] = queue.start, queue.end
    return Schedule(group, start, end)
