"""Finding a `while` that never ends, without doing the work in its body."""

import math

from warpsight.sim.engine.codegen import compile_block
from warpsight.sim.engine.context import MAX_LOOP_TRIPS, Branches, Context, blocks_of_cluster
from warpsight.sim.engine.faults import NeedsData
from warpsight.sim.engine.lanes import Value
from warpsight.sim.ir.program import Program, While, walk
from warpsight.sim.ir.slicing import slice_block
from warpsight.sim.tables import NONE

# A loop that other warps steer can only be run. It counts as endless once it is past both of these.
MAX_LOOP_SPANS = 200_000  # for each cluster's SMs
SPARE_TRIPS = 200  # beyond one for each cluster whose work it could take


class LoneWarp(Context):
    """A warp that runs with no others. It raises NeedsData where it would need their word."""

    def shared_integer(self, address: int, size: int) -> Value:
        raise NeedsData(NONE)

    def phase_done(self, mask: int, address: Value, parity: Value) -> bool:
        raise NeedsData(NONE)


def loops_end(program: Program, branches: Branches) -> bool:
    """Run the arithmetic that steers the loops, in the first and the last cluster.

    Raises KernelFault for an endless loop. False means that the warps steer each other.
    """
    if not any(isinstance(s, While) for s in walk(program.body)):
        return True
    steering = slice_block(program.body, lambda _: False, keep_whiles=True)
    code = compile_block(steering, program.array_sizes, {})
    decided = True
    for cluster in sorted({0, math.prod(program.grid) // math.prod(program.cluster) - 1}):
        for rank, block in enumerate(blocks_of_cluster(program, cluster)):
            for index in range(math.ceil(program.threads / 32)):
                try:
                    next(code(LoneWarp(program, block, rank, index, branches)), None)
                except NeedsData:
                    decided = False
    return decided


def most_trips(program: Program, branches: Branches, clusters: int) -> int:
    """How often a heavy loop may go round, on a machine that runs this many clusters."""
    return MAX_LOOP_TRIPS if loops_end(program, branches) else clusters + SPARE_TRIPS
