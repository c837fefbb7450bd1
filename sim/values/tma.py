"""The values of TMA's copies: boxes, swizzles, clipping at a tensor's edge, and reductions."""

import math
import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from warpsight.sim.dtypes import bits_of
from warpsight.sim.engine.faults import KernelFault
from warpsight.sim.engine.lanes import active
from warpsight.sim.ir import ops
from warpsight.sim.ir.expr import OFFSET_MASK, RANK_SHIFT
from warpsight.sim.launch import Swizzle, TensorMap
from warpsight.sim.values.accesses import note_store
from warpsight.sim.values.arithmetic.formats import combine
from warpsight.sim.values.arithmetic.rounding import rounded
from warpsight.sim.values.faults import no_rule
from warpsight.sim.values.handlers import deliver, handles
from warpsight.sim.values.machine import ValueWarp
from warpsight.sim.values.memory import CHUNK, Bytes, Ints, Region, Shared, swizzled
from warpsight.sim.values.provenance import Tile

Coordinates = tuple[int, ...]
_TYPES = {"f": "float", "bf": "bfloat", "s": "int", "u": "uint", "b": "uint"}
_FLIPPED = 5  # the swizzle whose pattern the PTX ISA gives only in a picture


class MappedTensor:
    """A tensor as a map describes it: outermost dimension first, and the innermost in bytes.

    `cells` has an entry for each of the tensor's bytes.
    """

    def __init__(self, described: TensorMap, cells: NDArray[Any], stores: bool = False) -> None:
        self.described, self.bits = described, bits_of(described.dtype)
        if described.swizzle == _FLIPPED:
            raise self._no_rule("the swizzle that flips 8 bytes")
        if not described.is_dense:
            raise self._no_rule("element strides or interleaving")
        self.box, self.dims = self._in_bytes(described.box), self._in_bytes(described.dims)
        if stores:  # an H100 writes the whole of the 16 bytes in which a row ends
            self.dims = *self.dims[:-1], self.dims[-1] + -self.dims[-1] % CHUNK
        self.size, self.cells = math.prod(self.box), cells
        self.strides = (*described.strides[::-1], 1)
        steps = [stride * cells.itemsize for stride in self.strides]
        self.view = as_strided(cells[described.offset :], self.dims, steps)
        self.fits = self._reach(self.dims) <= len(cells)
        # Narrow types can be spread out in shared memory, 16 of them to 16 bytes.
        self.used = 2 * self.bits if described.dtype.endswith("padded") else CHUNK

    def _no_rule(self, what: str) -> Exception:
        return no_rule(what, f"the tensor map of {self.described.tensor}")

    def _in_bytes(self, sizes: Coordinates) -> Coordinates:
        return *sizes[:0:-1], sizes[0] * self.bits // 8

    def _reach(self, ends: Sequence[int]) -> int:
        last = sum((end - 1) * stride for end, stride in zip(ends, self.strides, strict=True))
        return self.described.offset + last + 1

    def clipped(self, coordinates: Coordinates) -> tuple[NDArray[Any], tuple[slice, ...]]:
        """The part of a box that is inside the map, and where in the box it lies."""
        inside, within = [], []
        for start, size, end in zip(self._in_bytes(coordinates), self.box, self.dims, strict=True):
            low = min(max(start, 0), end)
            high = max(min(start + size, end), low)
            inside.append(slice(low, high))
            within.append(slice(low - start, high - start) if high > low else slice(0))
        part = self.view[tuple(inside)]
        if not self.fits and part.size and self._reach([s.stop for s in inside]) > len(self.cells):
            name = self.described.tensor
            raise KernelFault(
                "out-of-bounds", f"The tensor map of {name} reaches past the end of {name}."
            )
        return part, tuple(within)

    def read(self, coordinates: Coordinates) -> Bytes:
        """A box. What is outside the tensor reads as zero."""
        box, within = self.clipped(coordinates)
        if box.size < self.size:
            if self.described.fills_with_nan:
                raise self._no_rule("a box that is filled up with NaN")
            part, box = box, np.zeros(self.box, np.uint8)
            box[within] = part
        if self.described.rounds_to_tf32:
            singles = np.ascontiguousarray(box).view(np.float32)
            return rounded(singles, "tf32").astype(np.uint32).view(np.uint8)
        return box

    def chunks(self, shared: Shared, offset: int, boxes: int) -> Ints:
        """Where each 16 bytes of a copy lie. TMA pads rows to the swizzle's width, and swizzles."""
        rows, row = boxes * self.size // self.box[-1], self.box[-1] // self.used * CHUNK
        swizzle = self.described.swizzle_pattern
        shared.require(offset, offset + rows * max(row, swizzle.width))
        return _chunks(offset, rows, row, swizzle)


@cache
def _chunks(offset: int, rows: int, row: int, swizzle: Swizzle) -> Ints:
    starts = offset + max(row, swizzle.width) * np.arange(rows)[:, None]
    return swizzled(starts + np.arange(0, row, CHUNK), swizzle).ravel() // CHUNK


def _mapped(warp: ValueWarp, tensor_map: int, stores: bool = False) -> tuple[MappedTensor, Region]:
    gpu = warp.gpu
    if (tensor_map, stores) not in gpu.boxes:
        described = gpu.program.maps[tensor_map]
        tensor = gpu.tensors[list(gpu.program.tensors).index(described.tensor)]
        gpu.boxes[tensor_map, stores] = MappedTensor(described, tensor.data, stores), tensor
    return gpu.boxes[tensor_map, stores]


def _receivers(warp: ValueWarp, to: int, multicast: int) -> list[Shared]:
    addresses = [rank << RANK_SHIFT for rank in active(multicast)] if multicast else [to]
    return [warp.memory.in_shared(address)[0] for address in addresses]


@handles(ops.TmaLoad)
def tma_load(
    warp: ValueWarp,
    to: int,
    barrier: int,
    multicast: int,
    cta_group: int,
    tensor_map: int,
    coordinates: Coordinates,
    four_rows: bool,
) -> None:
    (mapped, _), offset = _mapped(warp, tensor_map), to & OFFSET_MASK
    boxes = [mapped.read(corner) for corner in ops.corners_of(coordinates, four_rows)]
    rows = np.concatenate(boxes).reshape(-1, mapped.used)
    if mapped.used < CHUNK:
        rows = np.pad(rows, ((0, 0), (0, CHUNK - mapped.used)))
    data, end = np.ascontiguousarray(rows).view(f"V{CHUNK}")[:, 0], offset + len(rows) * CHUNK
    for shared in _receivers(warp, to, multicast):
        chunks = mapped.chunks(shared, offset, len(boxes))
        shared.chunks[chunks] = data
        shared.written.view(f"V{CHUNK}")[chunks] = np.void(b"\1" * CHUNK)
        if warp.gpu.traces:
            tile = None if four_rows else Tile(tensor_map, coordinates, warp.site)
            shared.tiles[offset >> 7 : end >> 7].fill(tile)
    deliver(warp, barrier, len(boxes) * mapped.size * warp.lanes.bit_count(), multicast, cta_group)


@handles(ops.TmaStore)
def tma_store(
    warp: ValueWarp,
    source: int,
    tensor_map: int,
    coordinates: Coordinates,
    reduction: str,
    four_rows: bool,
) -> None:
    mapped, tensor = _mapped(warp, tensor_map, stores=True)
    shared, offset = warp.memory.in_shared(source)
    corners = ops.corners_of(coordinates, four_rows)
    chunks = mapped.chunks(shared, offset, len(corners))
    rows = shared.chunks[chunks].view(np.uint8).reshape(-1, CHUNK)
    if warp.gpu.traces and not (written := shared.written_chunks[chunks].all(axis=1)).all():
        warp.note_poison("shared memory", int(chunks[~written][0]) * CHUNK)
    for corner, box in zip(corners, rows[:, : mapped.used].reshape(-1, *mapped.box), strict=True):
        part, within = mapped.clipped(corner)
        _write(warp, part, box[within], reduction, mapped.described.dtype)
        note_store(warp, tensor, Tile(tensor_map, corner, warp.site))


def _write(warp: ValueWarp, to: Bytes, data: Bytes, reduction: str, dtype: str) -> None:
    """Every active lane issues a copy of its own, which shows if they add up."""
    if not reduction:
        to[...] = data
        return
    word = f"<u{bits_of(dtype) // 8}"
    total, value = (np.ascontiguousarray(x).view(word).astype(np.int64) for x in (to, data))
    for _ in range(warp.lanes.bit_count()):
        total = combine(reduction, dtype, total, value)
    to[...] = total.astype(word).view(np.uint8)


def _dtype_in(spelling: str) -> str:
    found = re.search(r"\.(bf|[fsub])(\d+)$", spelling)
    return _TYPES[found[1]] + found[2] if found else ""


def _stretch(warp: ValueWarp, address: int, size: int) -> Bytes:
    region, offset = warp.memory.resolve(address)
    if isinstance(region, Shared) and not (written := region.written[offset : offset + size]).all():
        warp.note_poison("shared memory", offset + int(written.argmin()))
    return region.stretch(offset, size)


@handles(ops.BulkLoad)
def bulk_load(
    warp: ValueWarp, to: int, barrier: int, multicast: int, source: int, size: int
) -> None:
    for shared in _receivers(warp, to, multicast):
        shared.write(to & OFFSET_MASK, _stretch(warp, source, size))
    deliver(warp, barrier, size * warp.lanes.bit_count(), multicast)


@handles(ops.BulkStore)
def bulk_store(
    warp: ValueWarp, spelling: str, source: int, to: int, size: int, reduction: str
) -> None:
    region, offset = warp.memory.resolve(to)
    data = _stretch(warp, source, size)
    _write(warp, region.stretch(offset, size), data, reduction, _dtype_in(spelling))
    if isinstance(region, Shared):
        region.written[offset : offset + size] = True
    elif warp.gpu.traces:
        note_store(warp, region, np.arange(offset, offset + size))


@handles(ops.BulkCopyToPeer)
def bulk_copy_to_peer(
    warp: ValueWarp, spelling: str, to: int, barrier: int, source: int, size: int, reduction: str
) -> None:
    bulk_store(warp, spelling, source, to, size, reduction)
    deliver(warp, barrier, size * warp.lanes.bit_count())
