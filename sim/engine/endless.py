"""Finding a `while` that never ends, without doing the work in its body."""

from warpsight.sim.engine.context import Branches, blocks_of_cluster
from warpsight.sim.engine.dry_run import DryRun, LoneWarp, warps_of_cluster
from warpsight.sim.engine.faults import NeedsData
from warpsight.sim.engine.handlers import Handlers
from warpsight.sim.ir.program import Program, While, contains

# A loop that other warps steer can only be run. It counts as endless once it is past both of these.
MAX_LOOP_SPANS = 200_000  # for each cluster's SMs
SPARE_TRIPS = 200  # beyond one for each cluster whose work it could take


def loops_end(program: Program, branches: Branches) -> bool:
    """Run the arithmetic that steers the loops, in the first and the last cluster.

    Raises KernelFault for an endless loop. False means that the warps steer each other.
    """
    if not contains(program.body, While):
        return True
    steering, decided = DryRun(program, Handlers(), keep_whiles=True), True
    for cluster in sorted({0, program.clusters - 1}):
        blocks = blocks_of_cluster(program, cluster)
        for rank, index in warps_of_cluster(program):
            try:
                steering.run(LoneWarp(program, blocks[rank], rank, index, branches))
            except NeedsData:
                decided = False
    return decided
