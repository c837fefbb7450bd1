"""Why the time of a few SMs may be more than 5% from that of simulating them all.

`benchmarks/sampling.py` holds these reasons against the real differences.
"""

from collections.abc import Iterator

import numpy as np

from warpsight.sim.sampling.representatives import Sample
from warpsight.sim.sampling.weights import Weights

TOLERANCE = 0.05
# How far off the estimate of a wait for memory can be, as a share of the wait. The first loads and
# the last stores move known bytes. In between, it is not even certain what hits in L2.
ERROR_AT_ENDS, ERROR_BETWEEN = 0.12, 1.0
ALIKE = 0.98  # clusters count as equal within this


def doubts(
    sample: Sample, weights: Weights | None, memory_waits: tuple[float, float]
) -> Iterator[str]:
    """`memory_waits` are the shares of its time that the simulated SM waited for global memory."""
    if sample.machine.over_budget:
        yield "most of the run is extrapolated"
    if weights is None:
        yield "only MMAs and loads could be counted for the grid, so another SM may have more work"
    elif _may_finish_otherwise(sample, weights):
        yield "the CTAs differ in their work, and which SM finishes last is estimated"
    at_ends, between = memory_waits
    if at_ends * ERROR_AT_ENDS + between * ERROR_BETWEEN > TOLERANCE:
        yield (
            f"the SM waits for global memory {at_ends + between:.0%} of its time, and what the "
            "other SMs do to L2 and HBM is estimated"
        )


def _may_finish_otherwise(sample: Sample, weights: Weights) -> bool:
    schedule = sample.schedule
    work = np.column_stack([*vars(weights).values(), sample.work])
    if (work >= ALIKE * work.max(axis=0)).all():
        return False
    if schedule.start.any():  # a later wave goes wherever there is room first
        return True
    # In one wave, an SM that has no more of any kind of work than a simulated one is no slower.
    totals = np.zeros((schedule.group.max() + 1, work.shape[1]))
    np.add.at(totals, schedule.group, work)
    covered = np.all(ALIKE * totals[:, None] <= totals[sample.groups], axis=2)
    return not np.any(covered, axis=1).all()
