"""Why a run is as slow as it is: the analyses that the report, the JSON and the app all show."""

from dataclasses import dataclass

from warpsight.sim.analysis.stalls.breakdown import Breakdown, break_down
from warpsight.sim.analysis.stalls.ranking import Stall, ranked_stalls
from warpsight.sim.analysis.stalls.reasons import Reason
from warpsight.sim.analysis.time_use import CAUSES, RoleTime, time_by_role
from warpsight.sim.run import Run
from warpsight.sim.tables import Cause

TENSOR_BOUND = 0.8  # the utilisation from which the tensor core itself is the limit
MAJOR_LOSS = 0.25  # of the time. A kernel is not bound by less
MOSTLY_TENSOR = 0.5
FIXED_COSTS, MIXED = "fixed costs", "mixed"

# What a verdict can blame. The two ends of a run count as one: both shrink as the problem grows.
LOSSES = {FIXED_COSTS: (Reason.PROLOGUE, Reason.DRAIN)} | {
    reason.label: (reason,)
    for reason in Reason
    if reason not in (Reason.TENSOR_CORE, Reason.PROLOGUE, Reason.DRAIN)
}


@dataclass(frozen=True)
class Diagnosis:
    roles: list[RoleTime]
    breakdown: Breakdown | None
    stalls: list[Stall]
    bottleneck: str | None


def diagnose(run: Run) -> Diagnosis:
    roles, breakdown = time_by_role(run), break_down(run)
    stalls = ranked_stalls(run, roles, breakdown)
    return Diagnosis(roles, breakdown, stalls, _bottleneck(run, breakdown, stalls))


def ranked_losses(breakdown: Breakdown) -> list[str]:
    return sorted(LOSSES, key=lambda loss: -breakdown.share(*LOSSES[loss]))


def time_by_loss(run: Run, breakdown: Breakdown | None) -> dict[str, float]:
    """A launch's µs as tensor-core work and each of LOSSES. Launching the grid is a fixed cost."""
    if not (breakdown and run.gpu and run.launch.time_us):
        return {}
    overhead = run.gpu["launch_overhead"]
    parts = {Reason.TENSOR_CORE.label: (Reason.TENSOR_CORE,)} | LOSSES
    return {
        name: breakdown.share(*reasons) * (run.launch.time_us - overhead)
        + overhead * (name == FIXED_COSTS)
        for name, reasons in parts.items()
    }


def _bottleneck(run: Run, breakdown: Breakdown | None, stalls: list[Stall]) -> str | None:
    if run.failed:
        return None
    if (run.tensor_utilization or 0) >= TENSOR_BOUND:
        return Reason.TENSOR_CORE.label
    if breakdown:
        largest = ranked_losses(breakdown)[0]
        if breakdown.share(*LOSSES[largest]) >= MAJOR_LOSS:
            return largest
        return Reason.TENSOR_CORE.label if (run.tensor_utilization or 0) >= MOSTLY_TENSOR else MIXED
    # A recording shows what a warp waited for, but not why that took so long.
    cause = stalls[0].wait.cause if stalls else Cause.UNKNOWN
    return None if cause == Cause.UNKNOWN else CAUSES[cause]
