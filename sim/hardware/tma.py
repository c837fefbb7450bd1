"""The Tensor Memory Accelerator: an SM's engine for copies between global and shared memory."""

from __future__ import annotations

import math
from operator import mul
from typing import TYPE_CHECKING, NamedTuple

from warpsight.sim.dtypes import bits_of
from warpsight.sim.engine.lanes import active
from warpsight.sim.engine.recorder import Range
from warpsight.sim.engine.warp import Completion, Warp
from warpsight.sim.ir.expr import OFFSET_MASK, RANK_SHIFT, TENSOR_SHIFT
from warpsight.sim.ir.program import Program
from warpsight.sim.tables import NONE, Action, Cause, Space

if TYPE_CHECKING:
    from warpsight.sim.hardware.machine import Machine
    from warpsight.sim.hardware.mbarrier import Mbarrier

NO_TILE: tuple[int, ...] = (NONE,) * 6  # a map and five coordinates
GATHERED_ROWS = 4  # by tile::gather4, or scattered by tile::scatter4
_OFFSET = (1 << TENSOR_SHIFT) - 1


class GlobalPart(NamedTuple):
    """The side of a copy that is in global memory."""

    address: int
    size: int
    tile: tuple[int, ...] = NO_TILE
    rows: list[int] | None = None  # the addresses of a gather's or a scatter's
    outside: int = 0  # its bytes that lie beyond the tensor, and so cause no traffic


class Boxes:
    """Where the boxes of one tensor map lie in global memory."""

    def __init__(self, program: Program, number: int) -> None:
        described = program.maps[number]
        bits = bits_of(described.dtype)
        self.size = math.prod(described.box) * bits // 8
        # In shared memory, narrow types may be spread out, and a row is as wide as its swizzle.
        row = (
            described.box[0] if described.dtype.endswith("padded") else described.box[0] * bits // 8
        )
        self.extent = math.prod(described.box[1:]) * max(row, described.swizzle_bytes)
        self.unused = NO_TILE[1 + len(described.box) :]
        self._number, self._rows = number, range(described.dims[-1])
        self._base = list(program.tensors).index(described.tensor) + 1 << TENSOR_SHIFT
        self._base += described.offset
        self._edges = [  # along the axes on which a box can stick out
            (axis, box, length)
            for axis, (box, length) in enumerate(zip(described.box, described.dims, strict=True))
            if box > 1 and length % box
        ]
        self._bits = (bits, *(8 * stride for stride in described.strides))

    def address(self, coordinates: tuple[int, ...]) -> int:
        offset = sum(map(mul, self._bits, coordinates)) // 8
        # A box may start before its tensor; the hardware fills that part with zeros.
        return self._base + offset if offset > 0 else self._base

    def addresses(self, coordinates: tuple[int, ...], four_rows: bool) -> list[int]:
        """Of a copy's box, or of its four rows. A row outside the tensor causes no traffic."""
        if not four_rows:
            return [self.address(coordinates)]
        column, *rows = coordinates
        return [self.address((column, row)) for row in rows if row in self._rows]

    def copy_at(self, coordinates: tuple[int, ...], four_rows: bool) -> GlobalPart:
        if not four_rows:
            tile = self._number, *coordinates, *self.unused
            inside = self.size
            for axis, box, length in self._edges:
                inside = inside * min(max(length - coordinates[axis], 0), box) // box
            return GlobalPart(self.address(coordinates), self.size, tile, None, self.size - inside)
        rows, tile = self.addresses(coordinates, True), (self._number, *coordinates)
        return GlobalPart(rows[0] if rows else self._base, GATHERED_ROWS * self.size, tile, rows)


class BoxesByMap(dict[int, Boxes]):
    """They are worked out on first use, because a kernel can make more maps as it runs."""

    def __init__(self, program: Program) -> None:
        self.program = program

    def __missing__(self, number: int) -> Boxes:
        return self.setdefault(number, Boxes(self.program, number))


def _shared_ranges(address: int, multicast: int, size: int, writes: bool) -> list[Range]:
    ranks, offset = active(multicast) or [address >> RANK_SHIFT], address & OFFSET_MASK
    return [Range(rank, Space.SHARED, writes, offset, offset + size) for rank in ranks]


def _peer_ranges(to: int, source: int, size: int) -> list[Range]:
    return _shared_ranges(to, 0, size, True) + _shared_ranges(source, 0, size, False)


class Tma:
    """It works through its copies in order, and does not wait for one to land to start the next."""

    def __init__(self, machine: Machine, sm: int) -> None:
        self.machine, self.sm, self.record = machine, sm, machine.record
        gpu = machine.gpu
        self.issue = gpu.whole("tma_issue")
        self.load_rate, self.store_rate = gpu["tma_rate"], gpu["store_rate"]
        self.map_latency = gpu.whole("tma_map_miss")
        self.free_at, self.last_op = 0, NONE
        self.maps_at = {NONE: 0}  # when each tensor map is in the descriptor cache

    def prefetch_map(self, number: int, now: int) -> None:
        self.maps_at.setdefault(number, now + self.map_latency)

    def copy_to_peer(self, warp: Warp, to: int, barrier: Mbarrier, source: int, size: int) -> None:
        """From this CTA's shared memory to that of another in its cluster."""
        machine, span = self.machine, self.record.next_span
        place = self.record.footprint(_peer_ranges, to, source, size)
        issued, start, after = self._begin(warp.now, 0, NONE)
        self.free_at += math.ceil(size / machine.gpu["cluster_rate"])
        end = self.free_at + machine.barrier_costs.remote
        self.last_op = op = self.record.ops.add(
            span, Action.TMA_LOAD, self.sm, issued, start, self.free_at, end, after, place,
            barrier.row, size, 0, 0, 0, NONE, NONE, *NO_TILE,
        )  # fmt: skip
        machine.queue.at(end, barrier.deliver, size, end, span, op, Cause.TMA_LOAD)
        warp.spend(Action.TMA_LOAD, self.issue, barrier.row, NONE, op)

    def load(
        self, warp: Warp, destination: int, multicast: int, barriers: list[Mbarrier], of: GlobalPart
    ) -> None:
        """Copy to `destination`, or to its offset in every CTA of the mask `multicast`.

        A gather is assumed to cost the warp and the engine what a box of its size does.
        """
        address, size, tile, rows, outside = of
        machine, record, extent = self.machine, self.record, self._extent(size, tile)
        place = record.footprint(_shared_ranges, destination, multicast, extent, True)
        span, row = record.spans.count, barriers[0].row
        issued, start, after = self._begin(warp.now, size / self.load_rate, tile[0])
        if rows is None:
            inside = size - outside
            arrival, from_hbm = machine.memory.read(self.sm, address, inside, start, inside)
            missed = inside * from_hbm
        else:
            arrival, missed = self._gather(rows, size, start)
        end = arrival + self.free_at - start
        self.last_op = op = record.ops.add(
            span, Action.TMA_LOAD, self.sm, issued, start, self.free_at, end, after, place,
            row, size, missed, 0, 0, (address >> TENSOR_SHIFT) - 1, address & _OFFSET, *tile,
        )  # fmt: skip
        for barrier in barriers:
            machine.queue.at(end, barrier.deliver, size, end, span, op, Cause.TMA_LOAD)
        warp.spend(Action.TMA_LOAD, self.issue, row, NONE, op)

    def _gather(self, rows: list[int], size: int, start: int) -> tuple[int, int]:
        """When the last row arrives, and the bytes that come from HBM. Each row hits or misses."""
        memory, each = self.machine.memory, size // GATHERED_ROWS
        arrival, missed = start + memory.l2_latency, 0
        for address in rows:
            arrives, from_hbm = memory.read(self.sm, address, each, start, size)
            arrival, missed = max(arrival, arrives), missed + each * from_hbm
        return arrival, missed

    def store(self, warp: Warp, source: int, to: GlobalPart) -> Completion:
        address, size, tile, rows, outside = to
        place = self.record.footprint(_shared_ranges, source, 0, self._extent(size, tile), False)
        issued, start, after = self._begin(warp.now, size / self.store_rate, tile[0])
        memory = self.machine.memory
        parts = [(a, size // GATHERED_ROWS) for a in rows or ()]
        if rows is None and outside < size:
            parts = [(address, size - outside)]
        written = [memory.write(*part, start) for part in parts]
        end = max(written, default=start + memory.l2_latency) + self.free_at - start
        self.last_op = op = self.record.ops.add(
            self.record.next_span, Action.TMA_STORE, self.sm, issued, start, self.free_at, end,
            after, place, NONE, size, 0, 0, 0, (address >> TENSOR_SHIFT) - 1, address & _OFFSET,
            *tile,
        )  # fmt: skip
        warp.spend(Action.TMA_STORE, self.issue, op=op)
        return end, op

    def _extent(self, size: int, tile: tuple[int, ...]) -> int:
        if tile is NO_TILE:
            return size
        boxes = self.machine.boxes[tile[0]]
        return boxes.extent * (size // boxes.size)

    def _begin(self, now: int, cycles: float, tensor_map: int) -> tuple[int, int, int]:
        """Take the engine. Returns the cycles of issue and start, and the copy that was ahead."""
        start = issued = now + self.issue
        after = NONE
        if self.free_at > start:
            start, after = self.free_at, self.last_op
        described = self.maps_at.setdefault(tensor_map, start + self.map_latency)
        if described > start:
            start = described
        self.free_at = start + math.ceil(cycles)
        return issued, start, after
