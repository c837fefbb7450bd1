"""When to stop following a long run, and how long the whole of it then is.

What is left is taken to go at the pace of what was simulated.
"""

import numpy as np

from warpsight.sim.engine.context import blocks_of_cluster
from warpsight.sim.hardware.machine import Machine
from warpsight.sim.sampling.prepass import Prepass
from warpsight.sim.sampling.schedule import Floats

MAX_SPANS = 550_000  # about five seconds
# Much sooner, if many waves of like clusters have shown their pace and most are still to come.
SPANS_IF_ALIKE, WAVES_IF_ALIKE = 40_000, 12


def should_stop_early(prepass: Prepass, work: Floats, alike: bool, machine: Machine) -> bool:
    """`work` weighs each cluster, and `alike` says that they all do the same."""
    spans, scheduler = machine.record.spans.count, machine.cta_scheduler
    started = len(scheduler.assignments)
    repeats = (
        spans > SPANS_IF_ALIKE
        and WAVES_IF_ALIKE * machine.occupancy <= started <= len(scheduler.unstarted)
        and alike
    )
    return (repeats or spans > MAX_SPANS) and _share_done(prepass, work, machine) > 0


def whole_length(prepass: Prepass, work: Floats, machine: Machine) -> float:
    return machine.end / (_share_done(prepass, work, machine) if machine.over_budget else 1)


def _share_done(prepass: Prepass, work: Floats, machine: Machine) -> float:
    """By the MMAs issued or, with none, by the work of the clusters that have finished."""
    scheduler, record = machine.cta_scheduler, machine.record
    clusters = [*(each.index for each in scheduler.assignments), *scheduler.unstarted]
    blocks = [block for index in clusters for block in blocks_of_cluster(machine.program, index)]
    if flops := prepass.flops[blocks].sum():
        return float(record.ops.table()["flops"].sum() / flops)
    finished = [each for each in scheduler.assignments if each.worker not in scheduler.running]
    if not (done := work[[each.index for each in finished]].sum()):
        return 0.0
    warps = [warp.row for each in finished for cta in each.worker.ctas for warp in cta.warps]
    under_way = record.spans.count / max(np.isin(record.spans.table()["warp"], warps).sum(), 1)
    return min(float(done * under_way / work[clusters].sum()), 1.0)
