"""A quick pass over the whole grid that counts each cluster's work and lists the tiles it loads.

It runs only the part of the Program that leads to MMAs and global memory, each warp by itself with
no waiting, and every cluster as if it were launched: a CLC query finds nothing to take.
"""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple, TypeGuard

import numpy as np
from numpy.typing import NDArray

from warpsight.sim.engine.context import Branches, blocks_of_cluster, blocks_of_clusters
from warpsight.sim.engine.dry_run import DryRun, warps_of_cluster
from warpsight.sim.engine.handlers import Handlers
from warpsight.sim.engine.lanes import Value, in_lane
from warpsight.sim.errors import InputError
from warpsight.sim.hardware.descriptors import K_BYTES, shape_of
from warpsight.sim.hardware.tensor_core import math_cycles
from warpsight.sim.hardware.tma import NO_TILE, BoxesByMap
from warpsight.sim.ir import ops
from warpsight.sim.ir.expr import TENSOR_SHIFT
from warpsight.sim.ir.ops import Op
from warpsight.sim.ir.program import Program
from warpsight.sim.launch import TensorMap
from warpsight.sim.sampling.gathers import GatheredTensors, Gathers, estimate_gathers
from warpsight.sim.sampling.mailbox import POSTS, Listener, Mailbox

MAX_BLOCKS = 1 << 20
MAX_STORES = 20_000  # listed, for pictures of the tiling; more would slow the prepass
_HANDLERS = Handlers()


class StridedLoads(NamedTuple):
    """Evenly spaced loads."""

    address: int
    stride: int
    length: int
    size: int
    by_tma: bool
    position: int  # the bytes that the warp loads before the first
    step: int  # and from each to the next


@dataclass
class Prepass:
    flops: NDArray[np.int64]  # of each block
    first_tile: NDArray[np.int64]  # that each block stores: map and coordinates
    stores: list[tuple[int, ...]]  # rows of the Run's table of that name
    math: NDArray[np.float64]  # each cluster's MMAs, in fp16 FLOPs of the same duration
    loaded: NDArray[np.float64]  # each cluster's bytes
    # Evenly spaced loads: cluster, address, stride, count, size. `times` has the moment of the
    # first and the step to the next, as fractions of the cluster's time.
    streams: NDArray[np.int64]
    times: NDArray[np.float64]
    tma_bytes: int
    maps: list[TensorMap]  # as they are numbered here, with those that the kernel makes
    gathers: Gathers | None = None  # what `streams` leaves out

    @property
    def operations(self) -> int:
        """A number that the operations of the whole grid cannot be below: its loads."""
        return int(self.streams[:, 3].sum())

    @cached_property
    def all_alike(self) -> bool:
        """Whether every cluster computes and loads as much as any other."""
        return not (np.ptp(self.math) or np.ptp(self.loaded))


@cache
def _math_of(m: int, n: int, k_bytes: int) -> int:
    return round(math_cycles(m, n, 1, k_bytes))


class _Counter(Listener):
    """A warp that only counts."""

    boxes: BoxesByMap
    streams: list[StridedLoads]
    flops = math = loaded = 0
    stored: list[tuple[int, ...]]
    lists_stores: bool  # all of them, and not only the first

    def regular_trips(self, trips: range) -> Iterable[int]:
        return trips if len(trips) < 4 else self._summed(trips)

    def _summed(self, trips: range) -> Iterator[int]:
        """Run the first two trips and the last. If they lie on a line, so do those between."""
        outer, totals = self.streams, (self.flops, self.math, self.loaded)
        seen, stored = [], len(self.stored)
        for index in (trips[0], trips[1], trips[-1]):
            self.streams, self.flops, self.math, self.loaded = [], 0, 0, 0
            yield index
            seen.append((self.streams, self.flops, self.math, self.loaded))
        self.streams, (self.flops, self.math, self.loaded) = outer, totals

        (first, *sums), (second, *same), (last, *also) = seen
        count, aligned = len(trips), list(zip(first, second, last, strict=False))
        straight = all(
            a.length == 1 and c.address - a.address == (b.address - a.address) * (count - 1)
            for a, b, c in aligned
        )
        if self.lists_stores and len(self.stored) > stored:
            del self.stored[stored:]
            straight = False
        if not (straight and sums == same == also and len(first) == len(second) == len(last)):
            yield from trips
            return
        flops, work, loaded = sums
        for a, b, _ in aligned:
            stride, position = b.address - a.address, self.loaded + a.position
            outer.append(StridedLoads(a.address, stride, count, a.size, a.by_tma, position, loaded))
        self.flops += flops * count
        self.math += work * count
        self.loaded += loaded * count

    @_HANDLERS.of(ops.Tcgen05Mma)
    def tcgen05_mma(self, k: int, instruction: int, count: int) -> None:
        shape = shape_of(instruction)
        self._add_mma(shape.m, shape.n, k, count * self.lanes.bit_count())

    @_HANDLERS.of(ops.Wgmma)
    def wgmma(self, n: int, k: int, count: int) -> None:
        self._add_mma(16, n, k, count)

    @_HANDLERS.of(ops.MmaSync)
    def mma_sync(self, n: int, k: int, bits: int, count: int) -> None:
        self._add_mma(16, n, k, count, k * bits // 8)

    def _add_mma(self, m: int, n: int, k: int, count: int, k_bytes: int = K_BYTES) -> None:
        self.flops += 2 * m * n * k * count
        self.math += _math_of(m, n, k_bytes) * count

    @_HANDLERS.of(ops.TmaLoad, ops.TmaPrefetch)
    def tma_load(self, tensor_map: int, coordinates: tuple[int, ...]) -> None:
        boxes = self.boxes[tensor_map]
        self.bulk_load(boxes.address(coordinates), boxes.size)

    @_HANDLERS.of(ops.BulkLoad)
    def bulk_load(self, source: int, size: int) -> None:
        self.streams.append(StridedLoads(source, 0, 1, size, True, self.loaded, 0))
        self.loaded += size * self.lanes.bit_count()

    @_HANDLERS.of(ops.Load, ops.CpAsync)
    def load(self, width: int, addresses: tuple[Value, ...]) -> None:
        """Threads' own loads. The first of each tensor stands for a tile of the whole CTA."""
        firsts: dict[int, list[int]] = {}
        for address in addresses:
            first = in_lane(address, 0)
            firsts.setdefault(first >> TENSOR_SHIFT, []).append(first)
        for own in firsts.values():
            size = width * len(own) * self.program.threads
            self.streams.append(StridedLoads(own[0], 0, 1, size, False, self.loaded, 0))
            self.loaded += size

    @_HANDLERS.of(ops.TmaStore)
    def tma_store(self, tensor_map: int, coordinates: tuple[int, ...], four_rows: bool) -> None:
        if not four_rows:  # scattered rows make no tile
            self.stored.append((tensor_map, *coordinates, *self.boxes[tensor_map].unused))


def _jobs(
    program: Program,
    gathered: GatheredTensors,
    leaders: Collection[tuple[int, int]],
    with_mmas: bool,
) -> Iterator[tuple[int, int, DryRun, bool]]:
    """The warps worth running: rank, index, code, and whether storing tiles is all that it does."""

    @cache
    def dry_run_of(own_loads: bool, leads: bool) -> DryRun:
        def is_listed(op: Op) -> bool:
            is_wanted = not _is_own(op) or (own_loads and op.space == "global")
            return is_wanted and not gathered.are_loaded_by(op) and (with_mmas or not op.is_mma)

        return DryRun(program, Handlers(_HANDLERS | POSTS) if leads else _HANDLERS, is_listed)

    @cache
    def storing() -> DryRun:
        return DryRun(program, _HANDLERS, lambda op: bool(op.writes.gmem))

    loads_seen: set[int] = set()  # one warp's loads stand for those of its CTA
    for rank, index in warps_of_cluster(program):
        leads = (rank, index) in leaders
        dry_run = dry_run_of(rank not in loads_seen, leads)
        if reached := dry_run.operations_of(rank, index):
            loads_seen.update([rank] if any(map(_is_own, reached)) else [])
            only_stores = all(op.writes.gmem for op in reached)
            yield rank, index, storing() if only_stores and not leads else dry_run, only_stores


def _common_mmas(program: Program, branches: Branches) -> tuple[list[int], int] | None:
    """The FLOPs of each rank and the work of a cluster, if they are the same in every cluster."""
    mmas = DryRun(program, _HANDLERS, lambda op: op.is_mma)
    if not mmas.is_same_in_every_cluster:
        return None
    flops, work, blocks = [0] * program.cluster_size, 0, blocks_of_cluster(program, 0)
    for rank, index in mmas.busy_warps:
        counter = _Counter(program, blocks[rank], rank, index, branches)
        counter.streams, counter.stored, counter.lists_stores = [], [], False
        mmas.run(counter)
        flops[rank] += counter.flops
        work += counter.math
    return flops, work


def _is_own(op: Op) -> TypeGuard[ops.Access]:
    return isinstance(op, ops.Access)


def require_grid_in_limit(program: Program) -> None:
    if (blocks := math.prod(program.grid)) > MAX_BLOCKS:
        raise InputError(f"The grid has {blocks:,} CTAs; the limit is {MAX_BLOCKS:,}. Shrink it.")


def run_prepass(program: Program, branches: Branches, has_leaders: bool = False) -> Prepass:
    """Raises NeedsData if warps tell each other what to do in a way that depends on timing.

    `has_leaders` says that some warps draw the work and tell the others. They run their stores
    too, so as to read their own lists back.
    """
    blocks, size = math.prod(program.grid), program.cluster_size
    require_grid_in_limit(program)
    boxes, gathered = BoxesByMap(program), GatheredTensors(program)
    mailbox = Mailbox(program, branches, has_leaders)
    common = _common_mmas(program, branches)
    jobs = list(_jobs(program, gathered, mailbox.leaders() if has_leaders else (), not common))

    flops_by_rank, common_work = common or ([0] * size, 0)
    flops, tiles = np.zeros(blocks, np.int64), [NO_TILE] * blocks
    flops[blocks_of_clusters(program)] = flops_by_rank
    work, loaded = [common_work] * (blocks // size), [0] * (blocks // size)
    streams: list[int] = []
    stores: list[tuple[int, ...]] = []
    listing = True
    for cluster in range(blocks // size if jobs else 0):
        members = blocks_of_cluster(program, cluster)
        for rank, warp, dry_run, only_stores in jobs:
            block = members[rank]
            if only_stores and not listing and tiles[block] is not NO_TILE:
                continue
            counter = _Counter(program, block, rank, warp, branches)
            counter.boxes, counter.streams = boxes, []
            counter.mailbox, counter.cluster = mailbox, cluster
            counter.stored, counter.lists_stores = [], listing
            for _ in dry_run.steps(counter):
                if only_stores and (not listing or len(counter.stored) > MAX_STORES):
                    break
            else:
                counter.confirm_reads()
            if counter.flops:
                flops[block] += counter.flops
                work[cluster] += counter.math
            loaded[cluster] += counter.loaded
            if counter.stored and tiles[block] is NO_TILE:
                tiles[block] = counter.stored[0]
            if listing:
                stores += ((block, warp, *tile) for tile in counter.stored)
                listing = len(stores) <= MAX_STORES
            for stream in counter.streams:
                streams += (cluster, *stream, counter.loaded)
        if cluster == 0 and len(stores) * len(work) > 2 * MAX_STORES:  # plainly too many
            listing = False

    table = np.array(streams, np.int64).reshape(-1, 9)
    gathers = estimate_gathers(gathered, branches, np.array(work, float))
    return Prepass(
        flops,
        np.array(tiles, np.int64),
        stores if listing else [],
        np.array(work, float),
        np.array(loaded, float) + (gathers.loaded if gathers else 0),
        table[:, :5],
        table[:, 6:8] / np.maximum(table[:, 8:], 1),
        int(table[:, 3] * table[:, 4] @ table[:, 5]) + (round(gathers.by_tma) if gathers else 0),
        list(program.maps),
        gathers,
    )
