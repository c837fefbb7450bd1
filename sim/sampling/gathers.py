"""What a grid loads from the tensors whose rows it gathers, estimated from a few of its clusters.

A grid gathers millions of rows, which is too many to list as the prepass lists tiles. So they are
taken to be drawn at random from a pool. The more rows that two clusters have in common, the smaller
the pool is, and the more of it L2 can hold.
"""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpsight.sim.engine.context import Branches, blocks_of_cluster
from warpsight.sim.engine.dry_run import DryRun
from warpsight.sim.engine.handlers import Handlers
from warpsight.sim.engine.lanes import Value, active, in_lane
from warpsight.sim.hardware.tma import BoxesByMap
from warpsight.sim.ir import ops
from warpsight.sim.ir.passes.pointers import Pointers
from warpsight.sim.ir.program import Program, operations
from warpsight.sim.sampling.mailbox import Listener, Mailbox

MAX_ROWS = 100_000  # no further cluster is followed after these; a second or two
_HANDLERS = Handlers()


class Gathers(NamedTuple):
    tensors: int  # a mask
    followed: int  # clusters
    loaded: NDArray[np.float64]  # the bytes of each cluster of the grid
    by_tma: float  # the grid's bytes that TMA copies
    distinct: float  # the grid's bytes, without those that a cluster has loaded before
    pool: float  # bytes. It is infinite if clusters have no rows in common

    def seen(self, drawn: float) -> float:
        """How many different bytes there are among so many draws from the pool."""
        return drawn if math.isinf(self.pool) else -self.pool * math.expm1(-drawn / self.pool)


class GatheredTensors:
    """Those that a Program gathers from, and its operations that load from them."""

    def __init__(self, program: Program) -> None:
        self.program, self.mask = program, 0
        loads = operations(program.body, ops.Copy)
        if gathers := [op for op in loads if op.reads.gmem and getattr(op, "four_rows", False)]:
            self.pointers = Pointers(program.body, list(program.tensors))
            for op in gathers:
                self.mask |= self.pointers.touched_by(op, program.maps)
            # A gather that chooses its map as it runs can only choose one whose box is a row.
            self.mask &= self.pointers.mask_of([m.tensor for m in program.maps if m.box[-1] == 1])

    def are_loaded_by(self, op: ops.Op) -> bool:
        if not self.mask or not op.reads.gmem:
            return False
        touched = self.pointers.touched_by(op, self.program.maps)
        return getattr(op, "four_rows", False) or bool(touched and not touched & ~self.mask)


class _Gatherer(Listener):
    """Its handlers give the addresses that they load, the size of each, and whether TMA does."""

    boxes: BoxesByMap

    @_HANDLERS.of(ops.TmaLoad, ops.TmaPrefetch)
    def tma_load(
        self, tensor_map: int, coordinates: tuple[int, ...], four_rows: bool
    ) -> tuple[list[int], int, bool]:
        boxes = self.boxes[tensor_map]
        addresses = boxes.addresses(coordinates, four_rows)
        return addresses * self.lanes.bit_count(), boxes.size, True

    @_HANDLERS.of(ops.BulkLoad)
    def bulk_load(self, source: int, size: int) -> tuple[list[int], int, bool]:
        return [source] * self.lanes.bit_count(), size, True

    @_HANDLERS.of(ops.Load, ops.CpAsync)
    def load(self, width: int, addresses: tuple[Value, ...]) -> tuple[list[int], int, bool]:
        return [in_lane(a, lane) for a in addresses for lane in active(self.lanes)], width, False


def estimate_gathers(
    tensors: GatheredTensors, branches: Branches, mmas: NDArray[np.float64]
) -> Gathers | None:
    """The clusters that are not followed load in proportion to their `mmas`, or else all alike."""
    if not tensors.mask:
        return None
    program = tensors.program
    dry_run, mailbox = DryRun(program, _HANDLERS, tensors.are_loaded_by), Mailbox(program, branches)
    boxes = BoxesByMap(program)
    loaded: dict[int, int] = {}  # by cluster
    clusters_at: Counter[tuple[int, int]] = Counter()  # that load so many bytes at an address
    distinct, by_tma, rows = [], 0, 0
    # Neighbours run at the same time, so their rows meet in L2. The first ones often have few.
    for cluster in np.roll(range(program.clusters), program.clusters // 2).tolist():
        if rows > MAX_ROWS and len(loaded) > 1:
            break
        blocks, loaded[cluster] = blocks_of_cluster(program, cluster), 0
        own: set[tuple[int, int]] = set()
        for rank, index in dry_run.busy_warps:
            warp = _Gatherer(program, blocks[rank], rank, index, branches)
            warp.boxes, warp.mailbox, warp.cluster = boxes, mailbox, cluster
            for addresses, size, is_tma in dry_run.steps(warp):
                own.update((address, size) for address in addresses)
                loaded[cluster] += size * len(addresses)
                by_tma += size * len(addresses) * is_tma
                rows += len(addresses)
            warp.confirm_reads()
        clusters_at.update(own)
        distinct.append(sum(size for _, size in own))

    followed, total = list(loaded), sum(loaded.values())
    weights = mmas if mmas[followed].any() else np.ones(program.clusters)
    of_grid = weights * total / weights[followed].sum()
    of_grid[followed] = list(loaded.values())
    scale = float(of_grid.sum()) / max(total, 1)
    # Two clusters that draw a and b bytes from the pool have a * b / pool in common.
    pairs = sum(distinct) ** 2 - sum(each**2 for each in distinct)
    common = sum(size * n * (n - 1) for (_, size), n in clusters_at.items())
    pool = pairs / common if common else math.inf
    return Gathers(tensors.mask, len(loaded), of_grid, by_tma * scale, sum(distinct) * scale, pool)
