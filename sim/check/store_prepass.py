"""A quick pass over the whole grid that lists what it writes to global memory.

It runs each warp by itself, and only the part of the Program that leads to those stores.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product

from warpsight.sim.dtypes import bits_of
from warpsight.sim.engine.context import blocks_of_cluster, never
from warpsight.sim.engine.dry_run import DryRun, LoneWarp
from warpsight.sim.engine.faults import KernelFault, NeedsData
from warpsight.sim.engine.handlers import Handlers
from warpsight.sim.engine.lanes import Opaque, Pattern, Value, active, first_lane, parts_of
from warpsight.sim.ir import ops
from warpsight.sim.ir.expr import TENSOR_SHIFT, Expr, Ref
from warpsight.sim.ir.ops import Op
from warpsight.sim.ir.program import Program
from warpsight.sim.ir.slicing import spread
from warpsight.sim.launch import TensorMap

MAX_STEPS = 150_000  # warps and stores; about two seconds
MAX_STRETCHES = 10_000_000  # of adjacent bytes; about a second
Shape = tuple[tuple[int, ...], int]  # a store writes this many bytes at each of these offsets
_HANDLERS = Handlers()


@dataclass
class Stores:
    """By the number of the tensor."""

    starts: dict[int, dict[Shape, list[int]]] = field(default_factory=dict)  # in bytes
    sites: dict[int, set[int]] = field(default_factory=dict)
    busiest: int = 0  # the cluster with the most stores
    furthest: int = 0  # the one with the store that starts last in its tensor


class _Storer(LoneWarp):
    """Every cluster does its own tile: a CLC query finds nothing to take."""

    def shared_integer(self, address: int, size: int) -> Value:
        return Opaque()

    def cancelled(self, mask: int, answer: Value, field: int) -> int:
        return 0

    def decide(self, site: int, condition: Value) -> bool:
        return bool(self.known(site, condition))

    @_HANDLERS.of(ops.TmaStore)
    def tma_store(self, tensor_map: int, coordinates: tuple[int, ...]) -> list[tuple[int, Shape]]:
        described = self.program.maps[tensor_map]
        low = [max(c, 0) for c in coordinates]
        high = map(min, map(int.__add__, coordinates, described.box), described.dims)
        extents = tuple(map(int.__sub__, high, low))
        if min(extents) <= 0:
            return []
        base = list(self.program.tensors).index(described.tensor) + 1 << TENSOR_SHIFT
        base += described.offset + low[0] * bits_of(described.dtype) // 8
        return [
            (base + sum(map(int.__mul__, low[1:], described.strides)), _box(described, extents))
        ]

    @_HANDLERS.of(ops.BulkStore)
    def bulk_store(self, to: int, size: int) -> list[tuple[int, Shape]]:
        return [(to, ((0,), size))]

    @_HANDLERS.of(ops.Store)
    def store(self, width: int, addresses: tuple[Value, ...]) -> list[tuple[int, Shape]]:
        lane = first_lane(self.lanes)
        return [
            (base + pattern.offsets[lane], _lanes(pattern, self.lanes, width))
            for base, pattern in map(parts_of, addresses)
        ]


@lru_cache(1 << 10)
def _box(described: TensorMap, extents: tuple[int, ...]) -> Shape:
    steps = (
        range(0, n * s or 1, s or 1) for n, s in zip(extents[1:], described.strides, strict=True)
    )
    return tuple(map(sum, product(*steps))), extents[0] * bits_of(described.dtype) // 8


@lru_cache(1 << 10)
def _lanes(pattern: Pattern, lanes: int, width: int) -> Shape:
    offsets = [pattern.offsets[lane] for lane in active(lanes)]
    return tuple(offset - offsets[0] for offset in offsets), width


def _may_be_global(expr: Expr, pointers: set[int]) -> bool:
    if isinstance(expr, int):
        return expr >> TENSOR_SHIFT - 1 > 0
    if isinstance(expr, Ref):
        return expr.var in pointers
    return any(_may_be_global(arg, pointers) for arg in expr.args)


def list_stores(program: Program) -> Stores | None:
    """None if the grid is too large for that, or if data or other warps steer its stores."""
    pointers = spread(program.body, lambda s, known: _may_be_global(s.value, known))

    def is_global(op: Op) -> bool:
        return not op.per_lane or any(
            _may_be_global(a, pointers) for a in op.operand(op.writes.gmem)
        )

    try:
        return _walk_grid(program, DryRun(program, _HANDLERS, is_global))
    except (NeedsData, KernelFault):
        return None


def _walk_grid(program: Program, dry_run: DryRun) -> Stores | None:
    storers, clusters = dry_run.busy_warps, program.clusters
    starts: dict[tuple[int, int, int], tuple[Shape, list[int]]] = {}
    counts: Counter[int] = Counter()
    furthest, steps, stretches = (0, 0), clusters * len(storers), 0
    for cluster in range(clusters if storers else 0):
        blocks = blocks_of_cluster(program, cluster)
        for rank, warp in storers:
            storer = _Storer(program, blocks[rank], rank, warp, never)
            for written in dry_run.steps(storer):
                for address, shape in written:
                    tensor, offset = divmod(address, 1 << TENSOR_SHIFT)
                    if tensor:
                        key = tensor - 1, storer.site, id(shape)
                        starts.setdefault(key, (shape, []))[1].append(offset)
                        furthest = max(furthest, (offset, cluster))
                        stretches += len(shape[0])
                    counts[cluster] += 1
                    steps += 1
                if steps > MAX_STEPS or stretches > MAX_STRETCHES:
                    return None

    stores = Stores(busiest=max(counts, key=counts.__getitem__, default=0), furthest=furthest[1])
    for (tensor, site, _), (shape, offsets) in starts.items():
        stores.starts.setdefault(tensor, defaultdict(list))[shape] += offsets
        stores.sites.setdefault(tensor, set()).add(site)
    return stores
