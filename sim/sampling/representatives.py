"""Simulating only the SMs that finish last, with the rest of the grid estimated around them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from warpsight.sim.gpu import GpuFile
from warpsight.sim.hardware.machine import Machine, NewMemory, StopRule
from warpsight.sim.hardware.memory import Memory
from warpsight.sim.hardware.occupancy import occupancy
from warpsight.sim.ir.program import Program
from warpsight.sim.sampling.gathered_memory import GatheredMemory
from warpsight.sim.sampling.long_runs import should_stop_early, whole_length
from warpsight.sim.sampling.prepass import Prepass
from warpsight.sim.sampling.sampled_memory import SampledMemory
from warpsight.sim.sampling.schedule import Floats, Schedule, list_schedule
from warpsight.sim.sampling.weights import Weights

# Runs clusters on groups of SMs.
Start = Callable[[NewMemory, list[int], list[int], StopRule | None], Machine]
# The schedule is rough, so while time allows, groups that end a little earlier are tried too.
SCHEDULE_TRUSTED_TO, SPANS_FOR_CANDIDATES = 0.9, 50_000


class Placement(NamedTuple):
    """A schedule from elsewhere, such as a recording's tile order, and the SMs to simulate."""

    schedule: Schedule
    group: int


class Sample(NamedTuple):
    machine: Machine  # it ran the group of SMs that finished last
    schedule: Schedule  # of the whole grid, scaled to agree with it
    groups: list[int]  # all that were tried
    work: Floats  # of each cluster, in rough cycles


def simulate_followed(
    program: Program,
    prepass: Prepass,
    run: Start,
    follow: Placement,
    should_stop: StopRule | None = None,
) -> Machine:
    schedule, group = follow
    kind = GatheredMemory if prepass.gathers else SampledMemory
    memory = partial(kind, program, prepass, schedule, group)
    return run(
        memory,
        [group],
        sorted(schedule.clusters_of(group), key=schedule.start.__getitem__),
        should_stop,
    )


def simulate_sample(
    program: Program, gpu: GpuFile, prepass: Prepass, weights: Weights | None, run: Start
) -> Sample:
    size = program.cluster_size
    groups, resident = gpu.whole("sm_count") // size, occupancy(program, gpu)
    work = np.maximum(prepass.math / gpu["tensor_rate"], prepass.loaded / gpu["tma_rate"]) / size
    if weights:
        work = np.maximum.reduce([work, weights.busiest_pipe, weights.longest_warp / resident])
    # A guess at a cluster's fixed cost is enough if all are alike: a launch, a load and a store.
    durations = work * resident + gpu["cta_replacement"] + 2 * gpu["hbm_latency"] + 1
    alike = prepass.all_alike and (weights is None or weights.all_alike)
    should_stop = partial(should_stop_early, prepass, work, alike)

    def cycles_alone(cluster: int) -> float:
        return whole_length(prepass, work, run(Memory, [0], [cluster], should_stop))

    if len(work) > groups * resident and np.ptp(work) > 0:
        durations = _learn_durations(work, gpu, cycles_alone)

    schedule = list_schedule(durations, groups, resident)
    machines: list[Machine] = []
    candidates = list(_candidates(schedule, work))
    for group in candidates:
        machines.append(
            simulate_followed(program, prepass, run, Placement(schedule, group), should_stop)
        )
        spent = sum(machine.record.spans.count for machine in machines)
        if machines[-1].unfinished or spent * (1 + 1 / len(machines)) > SPANS_FOR_CANDIDATES:
            break
    last = machines[-1] if machines[-1].unfinished else max(machines, key=lambda m: m.end)
    scale = whole_length(prepass, work, last) / schedule.end.max()
    scaled = Schedule(schedule.group, schedule.start * scale, schedule.end * scale)
    return Sample(last, scaled, candidates[: len(machines)], work)


def _candidates(schedule: Schedule, work: Floats) -> Iterator[int]:
    """The groups that may finish last, the likeliest first. Of those with like work, only one."""
    seen = set()
    late = np.flatnonzero(schedule.end >= SCHEDULE_TRUSTED_TO * schedule.end.max())
    for group in dict.fromkeys(
        schedule.group[late[np.argsort(-schedule.end[late], kind="stable")]].tolist()
    ):
        if (tasks := tuple(work[schedule.clusters_of(group)])) not in seen:
            seen.add(tasks)
            yield group


def _learn_durations(work: Floats, gpu: GpuFile, cycles_alone: Callable[[int], float]) -> Floats:
    """Durations as a line in the work, drawn through two of the shorter clusters."""
    amounts, firsts = np.unique(work, return_index=True)
    chosen = [0, max(len(amounts) // 4, 1)]
    took = [cycles_alone(int(firsts[i])) - gpu["cold_start"] for i in chosen]
    slope, constant = np.polyfit(amounts[chosen], took, 1)
    return np.maximum(slope * work + constant + gpu["cta_replacement"], 1.0)
