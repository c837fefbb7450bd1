"""Simulating only the SMs that finish last, with the rest of the grid estimated around them."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from warpsight.sim.gpu import GpuFile
from warpsight.sim.hardware.machine import Enough, Machine
from warpsight.sim.hardware.memory import Memory
from warpsight.sim.hardware.sm import occupancy
from warpsight.sim.ir.program import Program
from warpsight.sim.sampling.long_runs import is_enough, whole_length
from warpsight.sim.sampling.prepass import Survey
from warpsight.sim.sampling.sampled_memory import SampledMemory
from warpsight.sim.sampling.schedule import Floats, Plan, list_schedule

# Runs clusters on groups of SMs.
Start = Callable[[Memory, list[int], list[int], Enough | None], Machine]
# The plan is rough, so while time allows, groups that it has finish a little earlier are tried too.
PLAN_TRUSTED_TO, SPANS_FOR_CANDIDATES = 0.9, 50_000


class Follow(NamedTuple):
    """A plan from elsewhere, such as a recording's tile order, and the group of SMs to simulate."""

    plan: Plan
    group: int


def simulate_followed(
    program: Program,
    gpu: GpuFile,
    survey: Survey,
    run: Start,
    follow: Follow,
    enough: Enough | None = None,
) -> Machine:
    plan, group = follow
    memory = SampledMemory(gpu, program, survey, plan, group)
    return run(memory, [group], sorted(plan.clusters_of(group), key=plan.start.__getitem__), enough)


def simulate_sample(
    program: Program, gpu: GpuFile, survey: Survey, run: Start
) -> tuple[Machine, Plan]:
    """The machine that ran the last group of SMs, and the plan for all, scaled to agree with it."""
    size = math.prod(program.cluster)
    groups, resident = gpu.whole("sm_count") // size, occupancy(program, gpu)
    work = np.maximum(survey.math / gpu["tensor_rate"], survey.loaded / gpu["tma_rate"]) / size
    # A guess at a cluster's fixed cost is enough if all are alike: a launch, a load and a store.
    durations = work * resident + gpu["cta_replacement"] + 2 * gpu["hbm_latency"] + 1
    enough = partial(is_enough, survey)

    def cycles_alone(cluster: int) -> float:
        return whole_length(survey, run(Memory(gpu), [0], [cluster], enough))

    if len(work) > groups * resident and np.ptp(work) > 0:
        durations = _learn_durations(work, gpu, cycles_alone)

    plan = list_schedule(durations, groups, resident)
    machines: list[Machine] = []
    for group in _candidates(plan, work):
        machines.append(simulate_followed(program, gpu, survey, run, Follow(plan, group), enough))
        spent = sum(machine.record.spans.count for machine in machines)
        if machines[-1].unfinished or spent * (1 + 1 / len(machines)) > SPANS_FOR_CANDIDATES:
            break
    last = machines[-1] if machines[-1].unfinished else max(machines, key=lambda m: m.end)
    scale = whole_length(survey, last) / plan.end.max()
    return last, Plan(plan.group, plan.start * scale, plan.end * scale)


def _candidates(plan: Plan, work: Floats) -> Iterator[int]:
    """The groups that may finish last, the likeliest first. Of those with like work, only one."""
    seen = set()
    late = np.flatnonzero(plan.end >= PLAN_TRUSTED_TO * plan.end.max())
    for group in dict.fromkeys(
        plan.group[late[np.argsort(-plan.end[late], kind="stable")]].tolist()
    ):
        if (tasks := tuple(work[plan.clusters_of(group)])) not in seen:
            seen.add(tasks)
            yield group


def _learn_durations(work: Floats, gpu: GpuFile, cycles_alone: Callable[[int], float]) -> Floats:
    """Durations as a line in the work, drawn through two of the shorter clusters."""
    amounts, firsts = np.unique(work, return_index=True)
    chosen = [0, max(len(amounts) // 4, 1)]
    took = [cycles_alone(int(firsts[i])) - gpu["cold_start"] for i in chosen]
    slope, constant = np.polyfit(amounts[chosen], took, 1)
    return np.maximum(slope * work + constant + gpu["cta_replacement"], 1.0)
