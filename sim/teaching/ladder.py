"""What each step of a series of kernels removed, read from the diagnoses of their runs."""

from dataclasses import dataclass
from typing import NamedTuple

from warpsight.sim.analysis.stalls.diagnosis import LOSSES, diagnose
from warpsight.sim.analysis.stalls.reasons import Reason
from warpsight.sim.run import Run

WORTH_TELLING = 0.01  # of the earlier step's losses


@dataclass(frozen=True)
class Rung:
    """A run's figures, without its tables."""

    time_us: float
    cycles: int
    flops: int
    fills_gpu: bool  # most SMs have work
    shares: dict[Reason, float]  # of its time
    bottleneck: str

    def lost(self, loss: str) -> float:
        """Cycles lost for each cycle of tensor-core work, which compares unequal problems."""
        return sum(self.shares[part] for part in LOSSES[loss]) / self.shares[Reason.TENSOR_CORE]


class LossChange(NamedTuple):
    loss: str
    before: float  # as `Rung.lost` counts
    after: float


def rung_of(run: Run) -> Rung:
    diagnosis = diagnose(run)
    breakdown, limit = diagnosis.breakdown, diagnosis.bottleneck
    if not (breakdown and limit and run.gpu and run.time_us and run.cycles and run.flops):
        raise ValueError(f"{run.kernel} is not a finished simulation of a tensor-core kernel.")
    fills_gpu = len(set(run.blocks["sm"].tolist())) > run.gpu["sm_count"] / 2
    shares = {reason: breakdown.share(reason) for reason in Reason}
    return Rung(run.time_us, run.cycles, run.flops, fills_gpu, shares, limit)


def removed(before: Rung, after: Rung) -> LossChange | None:
    """The loss that shrank most, if any shrank enough to tell."""
    # While a grid leaves most SMs empty, their idling only mirrors the losses of the busy ones.
    losses = [loss for loss in LOSSES if after.fills_gpu or loss != Reason.IDLE_SMS.label]
    changes = [LossChange(loss, before.lost(loss), after.lost(loss)) for loss in losses]
    best = max(changes, key=lambda change: change.before - change.after)
    enough = WORTH_TELLING * sum(change.before for change in changes)
    return best if best.before - best.after > enough else None
