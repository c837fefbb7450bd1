"""What one warp's load of a float a lane fetches from global memory."""

from typing import NamedTuple

from warpsight.sim.engine.lanes import ALL_LANES, active, from_lanes, parts_of
from warpsight.sim.hardware.load_store import LINE_BYTES, SECTOR_BYTES, coalesce

STRIDES, OFFSETS = (0, 1, 2, 3, 4, 8, 16), tuple(range(32))  # in floats
FLOAT_BYTES = 4
BURST_BYTES = 64  # what HBM delivers at the least


class Fetch(NamedTuple):
    addresses: list[int]  # by lane
    sectors: list[int]  # the address of each
    sectors_needed: int  # had the same bytes been adjacent and aligned

    def touched(self, size: int) -> list[int]:
        """The addresses of the bursts, or the lines, that hold the sectors."""
        return sorted({sector - sector % size for sector in self.sectors})

    @property
    def used(self) -> float:
        return len(set(self.addresses)) * FLOAT_BYTES / (len(self.sectors) * SECTOR_BYTES)


def fetch(stride: int, offset: int) -> Fetch:
    """Lane i reads x[offset + stride × i], where x starts on a line."""
    addresses = [(offset + stride * lane) * FLOAT_BYTES for lane in range(32)]
    start, pattern = parts_of(from_lanes(addresses))
    lines, _, needed, _ = coalesce(start % LINE_BYTES, pattern, ALL_LANES, FLOAT_BYTES)
    first = start - start % LINE_BYTES
    sectors = [first + line + SECTOR_BYTES * i for line, mask in lines for i in active(mask)]
    return Fetch(addresses, sorted(sectors), needed)
