"""Where a tile of 8 rows of 128 bytes lies among shared memory's banks, under several layouts."""

from typing import NamedTuple

from warpsight.sim.engine.lanes import from_lanes, parts_of
from warpsight.sim.hardware.shared_memory import ROW_BYTES, wavefronts

CHUNK_BYTES = 16  # what a lane reads at once, and what a swizzle moves: four banks' worth
SIDE = ROW_BYTES // CHUNK_BYTES  # rows, chunks in a row, and lanes that are served together
SWIZZLES = {f"swizzle-{width}": width for width in (32, 64, 128)}
LAYOUTS = ("row-major", "padded", *SWIZZLES)
WAYS = ("column", "row")


class Reading(NamedTuple):
    chunks: list[tuple[int, int]]  # the row and the chunk that each lane reads
    passes: int


def address(layout: str, row: int, chunk: int) -> int:
    if layout not in SWIZZLES:
        pitch = {"row-major": ROW_BYTES, "padded": ROW_BYTES + CHUNK_BYTES}[layout]
        return row * pitch + chunk * CHUNK_BYTES
    # The tile is cut into strips as wide as the swizzle, which follow each other in memory.
    width = SWIZZLES[layout]
    strip, across = chunk * CHUNK_BYTES // width, chunk * CHUNK_BYTES % width
    plain = (strip * SIDE + row) * width + across
    return plain ^ plain // ROW_BYTES * CHUNK_BYTES % width


def tile_bytes(layout: str) -> int:
    return max(address(layout, SIDE - 1, chunk) for chunk in range(SIDE)) + CHUNK_BYTES


def bank_group(layout: str, row: int, chunk: int) -> int:
    return address(layout, row, chunk) % ROW_BYTES // CHUNK_BYTES


def read(layout: str, down_a_column: bool, index: int) -> Reading:
    """Eight lanes read one row or one column of chunks."""
    chunks = [(i, index) if down_a_column else (index, i) for i in range(SIDE)]
    addresses = [address(layout, *chunks[lane % SIDE]) for lane in range(32)]
    start, pattern = parts_of(from_lanes(addresses))
    return Reading(chunks, wavefronts(start, pattern, (1 << SIDE) - 1, CHUNK_BYTES)[0])
