"""Tensor memory: 128 rows by 512 columns of 32 bits in each Blackwell SM, given out by the column.

An address has the row in its upper 16 bits and the column in its lower 16.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

from warpsight.sim.engine.faults import KernelFault
from warpsight.sim.engine.recorder import Range
from warpsight.sim.engine.warp import Completion, Warp
from warpsight.sim.hardware.tma import NO_TILE
from warpsight.sim.ir.expr import OFFSET_MASK
from warpsight.sim.tables import NONE, Action, Cause, Space

if TYPE_CHECKING:
    from warpsight.sim.hardware.cta import Cta
    from warpsight.sim.hardware.machine import Machine


def _tile_ranges(
    rank: int, quarter: int, writes: bool, rows: int, columns: int, addresses: tuple[int, ...]
) -> list[Range]:
    # A warp reaches only its own quarter of the rows, whatever the address says of the others.
    corners = ((32 * quarter + (address >> 16) % 32, address & 0xFFFF) for address in addresses)
    return [Range(rank, Space.TMEM, writes, c, c + columns, r, r + rows) for r, c in corners]


def _columns(rank: int, first: int, count: int) -> list[Range]:
    return [Range(rank, Space.TMEM, True, first, first + count, 0, 128)]


def _allocation(rank: int, first: int, count: int, result: int) -> list[Range]:
    return [*_columns(rank, first, count), Range(rank, Space.SHARED, True, result, result + 4)]


def first_fit(allocated: dict[int, int], count: int, columns: int) -> int | None:
    """The first column of a gap between the allocations that holds `count` more."""
    first = 0
    for taken, size in sorted(allocated.items()):
        if taken - first >= count:
            break
        first = taken + size
    return first if first + count <= columns else None


class Request(NamedTuple):
    warp: Warp
    cta: Cta
    result_at: int
    columns: int


class Tmem:
    def __init__(self, machine: Machine, sm: int) -> None:
        self.machine, self.sm, self.record = machine, sm, machine.record
        gpu = machine.gpu
        self.columns, self.latency = gpu.whole("tmem_columns"), gpu.whole("tmem_latency")
        self.alloc_latency = gpu.whole("tmem_alloc_latency")
        # Each quarter of the rows has its own port.
        self.rates = {False: gpu["tmem_load_rate"] / 4, True: gpu["tmem_store_rate"] / 4}
        self.ports = [(0, NONE)] * 4  # when each is free, and its last operation
        self.allocated: dict[int, tuple[int, Cta]] = {}  # first column: (columns, owner)
        self.waiting: list[Request] = []

    def allocate(self, warp: Warp, cta: Cta, result_at: int, count: int) -> None:
        """Write the first column's address to `result_at`. Blocks until there is room."""
        if not 0 < count <= self.columns:
            message = f"tcgen05.alloc asks for {count} columns, and TMEM has {self.columns}."
            raise KernelFault("tmem-alloc", message)
        request = Request(warp, cta, result_at & OFFSET_MASK, count)
        if (first := self._first_fit(count)) is not None:
            self._grant(request, first)
        else:
            self.waiting.append(request)
            warp.block(Action.TMEM_ALLOC)

    def _first_fit(self, count: int) -> int | None:
        return first_fit(
            {at: size for at, (size, _) in self.allocated.items()}, count, self.columns
        )

    def _grant(self, request: Request, first: int) -> None:
        warp, cta, result_at, count = request
        self.allocated[first] = count, cta
        cta.shared.write(result_at, 4, first)
        place = self.record.footprint(_allocation, cta.rank, first, count, result_at)
        warp.spend(Action.TMEM_ALLOC, self.alloc_latency, footprint=place)

    def free(self, warp: Warp, cta: Cta, address: int, count: int) -> None:
        place = self.record.footprint(_columns, cta.rank, address & 0xFFFF, count)
        warp.spend(Action.TMEM_FREE, self.machine.issue, footprint=place)
        self.machine.queue.at(warp.now, self.release, cta, address & 0xFFFF)

    def release(self, cta: Cta, first: int | None = None) -> None:
        """Take back one allocation of a CTA, or all of them."""
        for column, (_, owner) in list(self.allocated.items()):
            if owner is cta and first in (None, column):
                del self.allocated[column]
        for request in list(self.waiting):
            if (room := self._first_fit(request.columns)) is not None:
                self.waiting.remove(request)
                request.warp.wake(self.machine.queue.now, Cause.TMEM)
                self._grant(request, room)

    def access(
        self, warp: Warp, writes: bool, rows: int, columns: int, addresses: tuple[int, ...]
    ) -> Completion:
        """tcgen05.ld or tcgen05.st. The warp goes on; it waits when it needs the result."""
        quarter, action = warp.index % 4, Action.TMEM_STORE if writes else Action.TMEM_LOAD
        size = rows * columns * 4 * len(addresses)
        free_at, last_op = self.ports[quarter]
        start = max(warp.now, free_at)
        free = start + math.ceil(size / self.rates[writes])
        end = free + self.latency
        place = self.record.footprint(
            _tile_ranges, warp.rank, quarter, writes, rows, columns, addresses
        )
        op = self.record.ops.add(
            self.record.next_span, action, self.sm, warp.now, start, free, end,
            last_op if start > warp.now else NONE, place, NONE, size, 0, 0, 0, NONE, NONE, *NO_TILE,
        )  # fmt: skip
        self.ports[quarter] = free, op
        warp.spend(action, self.machine.issue * len(addresses), op=op)
        return end, op
