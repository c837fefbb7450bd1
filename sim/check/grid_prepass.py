"""A quick pass over the whole grid that lists its accesses to the tensors that it writes.

It runs each warp by itself, and only the part of the Program that leads to those accesses.
"""

from typing import NamedTuple

from warpsight.sim.check.global_accesses import MAX_STRETCHES, TOUCHES, AccessList
from warpsight.sim.engine.context import blocks_of_cluster, never
from warpsight.sim.engine.dry_run import DryRun, LoneWarp
from warpsight.sim.engine.faults import KernelFault, NeedsData
from warpsight.sim.engine.lanes import Opaque, Value
from warpsight.sim.ir.ops import Op
from warpsight.sim.ir.passes.pointers import Pointers
from warpsight.sim.ir.program import Program

MAX_STEPS = 150_000  # warps and accesses; about two seconds
MIN_CLUSTERS = 16


class GridAccesses(NamedTuple):
    accesses: AccessList  # their makers are clusters
    clusters: int  # that were listed, from the first on


class _Accessor(LoneWarp):
    """Every cluster does its own tile: a CLC query finds nothing to take."""

    def shared_integer(self, address: int, size: int) -> Value:
        return Opaque()

    def cancelled(self, mask: int, answer: Value, field: int) -> int:
        return 0

    def decide(self, site: int, condition: Value) -> bool:
        return bool(self.known(site, condition))


def list_accesses(program: Program, budget: float = MAX_STEPS) -> GridAccesses:
    """It stops at its budget, or where data or other warps steer the accesses."""
    pointers = Pointers(program.body, list(program.tensors))
    listed = AccessList(pointers.written(program.maps))

    def is_wanted(op: Op) -> bool:
        return bool(pointers.touched_by(op, program.maps) & listed.tensors)

    dry_run, steps = DryRun(program, TOUCHES, is_wanted), 0
    for cluster in range(program.clusters if dry_run.busy_warps else 0):
        blocks = blocks_of_cluster(program, cluster)
        try:
            for rank, index in dry_run.busy_warps:
                warp, steps = _Accessor(program, blocks[rank], rank, index, never), steps + 1
                for touched in dry_run.steps(warp):
                    listed.add(cluster, warp.site, warp.lanes, touched)
                    steps += len(touched[1])
                    if steps > budget or listed.is_full:
                        return GridAccesses(listed, cluster)
        except (NeedsData, KernelFault):
            return GridAccesses(listed, cluster)
        # If it plainly cannot finish, a few clusters still show most races between them.
        too_many = max(steps / budget, listed.stretches / MAX_STRETCHES) * program.clusters
        if cluster >= MIN_CLUSTERS and too_many > 1.5 * (cluster + 1):
            return GridAccesses(listed, cluster + 1)
    return GridAccesses(listed, program.clusters)
