"""The bytes of global memory that an operation touches, and long lists of them."""

from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from itertools import product
from typing import NamedTuple, Protocol

import numpy as np

from warpsight.sim.dtypes import bits_of
from warpsight.sim.engine.handlers import Handlers
from warpsight.sim.engine.lanes import Pattern, Value, active, first_lane, parts_of
from warpsight.sim.ir import ops
from warpsight.sim.ir.expr import MAP_BYTES, TENSOR_SHIFT
from warpsight.sim.ir.program import Program
from warpsight.sim.launch import TensorMap
from warpsight.sim.tables import Table

MAX_STRETCHES = 4_000_000  # of adjacent bytes; about a second
Shape = tuple[tuple[int, ...], int]  # an operation touches this many bytes at each of these offsets
TOUCHES = Handlers()  # each gives the operation's use, and its shapes with their addresses


class Use(IntEnum):
    READS = 0
    WRITES = 1
    REDUCES = 2  # an atomic, or a copy that adds


class Issuer(Protocol):
    program: Program
    lanes: int


Touched = tuple[Use, list[tuple[int, Shape]]]


@TOUCHES.of(ops.TmaLoad)
def _tma_load(
    warp: Issuer, tensor_map: int, coordinates: tuple[int, ...], four_rows: bool
) -> Touched:
    return Use.READS, _boxes(warp.program, tensor_map, coordinates, four_rows)


@TOUCHES.of(ops.TmaStore)
def _tma_store(
    warp: Issuer, tensor_map: int, coordinates: tuple[int, ...], reduction: str, four_rows: bool
) -> Touched:
    use = Use.REDUCES if reduction else Use.WRITES
    return use, _boxes(warp.program, tensor_map, coordinates, four_rows)


@TOUCHES.of(ops.BulkLoad)
def _bulk_load(warp: Issuer, source: int, size: int) -> Touched:
    return Use.READS, [(source, _adjacent(size))]


@TOUCHES.of(ops.BulkStore)
def _bulk_store(warp: Issuer, to: int, size: int, reduction: str) -> Touched:
    return Use.REDUCES if reduction else Use.WRITES, [(to, _adjacent(size))]


@TOUCHES.of(ops.TensorMapReplace, ops.TensorMapCpFenceProxy)
def _map_write(warp: Issuer, address: int) -> Touched:
    return Use.WRITES, [(address, _adjacent(MAP_BYTES))]


def _by_each_lane(use: Use, *kinds: type) -> None:
    @TOUCHES.of(*kinds)
    def access(warp: Issuer, width: int, addresses: tuple[Value, ...]) -> Touched:
        lane = first_lane(warp.lanes)
        return use, [
            (base + pattern.offsets[lane], _lanes(pattern, warp.lanes, width))
            for base, pattern in map(parts_of, addresses)
        ]


_by_each_lane(Use.READS, ops.Load, ops.CpAsync)
_by_each_lane(Use.WRITES, ops.Store)
_by_each_lane(Use.REDUCES, ops.Atomic)


def _boxes(
    program: Program, tensor_map: int, coordinates: tuple[int, ...], four_rows: bool
) -> list[tuple[int, Shape]]:
    corners = ops.corners_of(coordinates, four_rows)
    return [part for corner in corners for part in _clipped_box(program, tensor_map, corner)]


def _clipped_box(
    program: Program, tensor_map: int, coordinates: tuple[int, ...]
) -> list[tuple[int, Shape]]:
    described = program.maps[tensor_map]
    low = [max(c, 0) for c in coordinates]
    high = map(min, map(int.__add__, coordinates, described.box), described.dims)
    extents = tuple(map(int.__sub__, high, low))
    if min(extents) <= 0 or len(extents) != len(described.box):
        return []
    base = list(program.tensors).index(described.tensor) + 1 << TENSOR_SHIFT
    base += described.offset + low[0] * bits_of(described.dtype) // 8
    return [(base + sum(map(int.__mul__, low[1:], described.strides)), _box(described, extents))]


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


@lru_cache(1 << 10)
def _adjacent(size: int) -> Shape:
    return (0,), size


class Series(NamedTuple):
    """Accesses that differ only in where they start, and in who makes them."""

    tensor: int
    site: int
    use: Use
    lanes: int
    shape: Shape
    addresses: list[int]
    makers: list[int]

    def starts(self) -> Table:
        """A row of stretches for each access."""
        return np.add.outer(self.addresses, self.shape[0])


class AccessList:
    """It keeps the accesses to some tensors, given as a mask."""

    def __init__(self, tensors: int) -> None:
        self.tensors, self.stretches = tensors, 0
        self._series: dict[tuple[int, int, Use, int, int], Series] = {}

    @property
    def is_full(self) -> bool:
        return self.stretches > MAX_STRETCHES

    def add(self, maker: int, site: int, lanes: int, touched: Touched) -> None:
        use, parts = touched
        for address, shape in parts:
            tensor = (address >> TENSOR_SHIFT) - 1
            if tensor >= 0 and self.tensors >> tensor & 1:
                key = tensor, site, use, lanes, id(shape)
                if key not in self._series:
                    self._series[key] = Series(tensor, site, use, lanes, shape, [], [])
                self._series[key].addresses.append(address)
                self._series[key].makers.append(maker)
                self.stretches += len(shape[0])

    def __iter__(self) -> Iterator[Series]:
        return iter(self._series.values())
