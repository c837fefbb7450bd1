"""The bytes of global and shared memory, and the cells of TMEM.

What nobody has written is all ones, which is a NaN in every float type that has one.
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from warpsight.sim.engine.faults import KernelFault
from warpsight.sim.engine.lanes import Lanes, Pattern, Value
from warpsight.sim.ir.array_operators import as_int64
from warpsight.sim.ir.expr import OFFSET_MASK, RANK_SHIFT, TENSOR_SHIFT
from warpsight.sim.ir.program import Program
from warpsight.sim.launch import Swizzle

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int64]
POISON = 0xFF
CHUNK = 16  # bytes that TMA and the tensor core move together, and that a swizzle keeps together
TMEM_SHAPE = 128, 512
_ZEROS = np.zeros(32, np.int64)


@lru_cache(1 << 12)
def _offsets(pattern: Pattern) -> Ints:
    return np.array([as_int64(offset) for offset in pattern.offsets], np.int64)


def lane_array(value: Value) -> Ints:
    if isinstance(value, Lanes):
        return _offsets(value.pattern) + as_int64(value.base)
    return _ZEROS + as_int64(value)


@lru_cache(1 << 12)
def lane_flags(mask: int) -> NDArray[np.bool_]:
    return mask >> np.arange(32) & 1 == 1


def swizzled(address: Ints, swizzle: Swizzle) -> Ints:
    """It acts on the absolute shared address, for TMA and for the tensor core alike."""
    width, piece = swizzle
    return address ^ (address >> 7 & width // piece - 1) * piece


class Region:
    """A tensor, or one CTA's shared memory."""

    def __init__(self, name: str, data: Bytes) -> None:
        self.name, self.data = name, data

    def require(self, low: int, high: int) -> None:
        if low < 0 or high > len(self.data):
            byte = low if low < 0 else high - 1
            message = (
                f"An access reaches byte {byte:,} of {self.name}, which has {len(self.data):,}."
            )
            raise KernelFault("out-of-bounds", message)

    def stretch(self, offset: int, size: int) -> Bytes:
        self.require(offset, offset + size)
        return self.data[offset : offset + size]

    def indices(self, offsets: Ints, width: int) -> Ints:
        """Of the `width` bytes at each offset."""
        self.require(int(offsets.min()), int(offsets.max()) + width)
        return offsets[:, None] + np.arange(width)


class Shared(Region):
    def __init__(self, size: int) -> None:
        super().__init__("shared memory", np.full(size + -size % 1024, POISON, np.uint8))
        self.written = np.zeros(len(self.data), bool)
        self.chunks = self.data.view(f"V{CHUNK}")
        self.written_chunks = self.written.reshape(-1, CHUNK)
        # For each 128 bytes, the tile that TMA last put there: its tensor map and coordinates.
        self.tiles = np.full(len(self.data) >> 7, None, object)

    def write(self, offset: int, data: Bytes) -> None:
        self.stretch(offset, len(data))[:] = data
        self.written[offset : offset + len(data)] = True


class Tmem:
    def __init__(self) -> None:
        self.cells = np.full(TMEM_SHAPE, 0xFFFFFFFF, np.uint32)
        self.written = np.zeros(TMEM_SHAPE, bool)
        self.allocated: dict[int, int] = {}  # columns, by the first

    def require(self, column: int, count: int) -> slice:
        if column + count > TMEM_SHAPE[1]:
            message = f"An access reaches TMEM column {column + count - 1}, of {TMEM_SHAPE[1]}."
            raise KernelFault("out-of-bounds", message)
        return slice(column, column + count)


class AddressSpace:
    """All that one cluster can reach."""

    def __init__(self, tensors: list[Region], shared: list[Shared]) -> None:
        self.tensors, self.shared = tensors, shared

    def resolve(self, address: int) -> tuple[Region, int]:
        number = address + (1 << TENSOR_SHIFT - 1) >> TENSOR_SHIFT  # an offset may be negative
        if not number:
            return self.in_shared(address)
        if not 0 < number <= len(self.tensors):
            raise KernelFault("out-of-bounds", "An access reaches outside every tensor.")
        return self.tensors[number - 1], address - (number << TENSOR_SHIFT)

    def in_shared(self, address: int) -> tuple[Shared, int]:
        rank, count = address >> RANK_SHIFT, len(self.shared)
        if not 0 <= rank < count:
            raise KernelFault(
                "out-of-bounds", f"An address is in CTA {rank} of a cluster of {count}."
            )
        return self.shared[rank], address & OFFSET_MASK

    def regions(self, addresses: Ints) -> Iterator[tuple[Region, Ints, slice | NDArray[np.bool_]]]:
        """The regions that some addresses lie in, each with their offsets and which they are."""
        (region, offset), first = self.resolve(int(addresses[0])), addresses[0]
        offsets = addresses + (offset - first)
        if offsets.min() >= 0 and offsets.max() < len(region.data):
            yield region, offsets, slice(None)
            return
        found = [self.resolve(address) for address in addresses.tolist()]
        for region in dict.fromkeys(region for region, _ in found):
            chosen = np.array([each is region for each, _ in found])
            yield region, np.array([offset for _, offset in found])[chosen], chosen


def global_memory(program: Program, memory: Mapping[str, Bytes]) -> list[Region]:
    return [Region(name, memory[name]) for name in program.tensors]
