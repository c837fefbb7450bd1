"""Where each step of a series of kernels spends its time, read from the diagnosis of its run."""

from dataclasses import dataclass

from warpsight.sim.analysis.stalls.diagnosis import diagnose
from warpsight.sim.analysis.stalls.reasons import Reason
from warpsight.sim.run import Run


@dataclass(frozen=True)
class Rung:
    """A run's figures, without its tables."""

    time_us: float
    cycles: int
    flops: int
    fills_gpu: bool  # most SMs have work
    shares: dict[Reason, float]  # of its time
    bottleneck: str


def rung_of(run: Run) -> Rung:
    diagnosis = diagnose(run)
    breakdown, limit = diagnosis.breakdown, diagnosis.bottleneck
    if not (breakdown and limit and run.gpu and run.time_us and run.cycles and run.flops):
        raise ValueError(f"{run.kernel} is not a finished simulation of a tensor-core kernel.")
    fills_gpu = len(set(run.blocks["sm"].tolist())) > run.gpu["sm_count"] / 2
    shares = {reason: breakdown.share(reason) for reason in Reason}
    return Rung(run.time_us, run.cycles, run.flops, fills_gpu, shares, limit)
